//! What the operator may ask, with no account.

use serde::{Deserialize, Serialize};

use super::accounts::Moderation;
use super::input::{Caller, QueueKey, UserKey};
use super::output::Reply;
use super::ratings::RatingCommand;
use super::records::Request;
use super::refusal::Refusal;
use super::results::JudgeCommand;
use super::world::{DONE, Outcome, World};

#[derive(Debug, Serialize, Deserialize)]
pub enum OperatorCommand {
    Moderate {
        name: String,
        action: Moderation,
    },
    Judge(JudgeCommand),
    Rating(RatingCommand),
    BeginSeason {
        ladder: String,
    },
    ExplainWait(UserKey),
    ResetDevice {
        name: String,
    },
    ListComplaints,
    /// One page of those that came after the given one.
    ListArrivals {
        queue: QueueKey,
        after: Option<(i64, i64)>,
    },
}

impl World {
    pub(super) fn operate(&mut self, from: Caller, command: OperatorCommand) -> Outcome {
        match command {
            OperatorCommand::Moderate { name, action } => self.moderate(from, name, action),
            OperatorCommand::Judge(command) => self.judge(from, None, command),
            OperatorCommand::Rating(command) => self.run_rating(from, command),
            OperatorCommand::BeginSeason { ladder } => self.begin_season(from, &ladder),
            OperatorCommand::ExplainWait(key) => {
                self.find_person(from, key, move |world, person| {
                    world.explain_wait(from, person.id)
                })
            }
            OperatorCommand::ResetDevice { name } => {
                self.ask(from, Request::ResetDevice(name), |_, is_found| {
                    Refusal::NoUser.unless(is_found).and(DONE)
                })
            }
            OperatorCommand::ListComplaints => {
                self.ask(from, Request::Complaints, |_, all| Ok(Reply::Complaints(all).into()))
            }
            OperatorCommand::ListArrivals { queue, after } => {
                self.list_arrivals(from, &queue, after)
            }
        }
    }
}
