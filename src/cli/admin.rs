//! `muster admin`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};

use super::admin_output::{arrivals_csv, describe};
use crate::domain::{
    JudgeCommand, MatchKey, MatchOutcome, Moderation, OperatorCommand, QueueId, QueueKey,
    RatingCommand, Refusal, Reply, Role, Timestamp, UserKey,
};
use crate::server::send_order;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The running server's data directory
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR, global = true)]
    data_dir: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Give an account a role: bot, service, moderator or admin
    Grant {
        name: String,
        #[arg(value_parser = role)]
        role: Role,
    },
    /// Take a role away
    Revoke {
        name: String,
        #[arg(value_parser = role)]
        role: Role,
    },
    /// Disconnect an account and refuse its logins
    Ban(Sentence),
    /// Lift a ban
    Unban { name: String },
    /// Refuse an account's messages
    Mute(Sentence),
    /// Lift a mute
    Unmute { name: String },
    /// Set an account's clan tag, or with no tag clear it
    Clan { name: String, tag: Option<String> },
    /// Let an RLink account, such as /steam/7656..., bind to the next device that uses it
    ResetDevice { name: String },
    /// List the newest 100 reports that players have made about each other
    Reports,
    /// Show what keeps a player waiting in each of their queues
    Why { name: String },
    /// Print a queue's recorded arrivals as CSV, for `muster simulate --arrivals`
    Arrivals { queue: String },
    /// List the ladders
    Ladders,
    /// Print a page of a ladder
    Ladder {
        ladder: String,
        /// The first rank to show
        #[arg(long, value_name = "RANK", default_value_t = 1)]
        start: usize,
        /// How many rows, up to 200
        #[arg(long, value_name = "N", default_value_t = 50)]
        count: usize,
        /// [default: the current one]
        #[arg(long, value_name = "N")]
        season: Option<u32>,
    },
    /// Print a player's ratings
    Ratings { name: String },
    /// End a ladder's season and begin the next
    NewSeason { ladder: String },
    /// List the oldest 50 matches whose reports conflict
    Disputes {
        /// Only those with a higher number
        #[arg(long, value_name = "MATCH", default_value_t)]
        after: u32,
    },
    /// Decide a match for good, and re-rate its ladder
    Rule {
        #[arg(value_name = "MATCH")]
        number: u32,
        /// The winning team, teams from best to worst (2,0,1), draw, or none to void the match
        outcome: MatchOutcome,
    },
    /// Void every match that an account has played, and re-rate the ladders
    VoidPlayer { name: String },
}

#[derive(Debug, clap::Args)]
struct Sentence {
    name: String,
    /// For how long [default: until it is lifted]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    minutes: Option<u32>,
}

impl Sentence {
    fn end(&self) -> Timestamp {
        let now = Timestamp(jiff::Timestamp::now().as_second());
        self.minutes.map_or(Timestamp::NEVER, |minutes| now + Duration::from_mins(minutes.into()))
    }
}

fn role(text: &str) -> Result<Role, &'static str> {
    serde_json::from_value(text.into()).or(Err("expected bot, service, moderator or admin"))
}

pub fn run(Arguments { data_dir, action }: Arguments) -> anyhow::Result<()> {
    let moderate = |name, action| OperatorCommand::Moderate { name, action };
    let order = match action {
        Action::Grant { name, role } => moderate(name, Moderation::Grant(role)),
        Action::Revoke { name, role } => moderate(name, Moderation::Revoke(role)),
        Action::Ban(ban) => moderate(ban.name.clone(), Moderation::BanUntil(ban.end())),
        Action::Unban { name } => moderate(name, Moderation::BanUntil(Timestamp::default())),
        Action::Mute(mute) => moderate(mute.name.clone(), Moderation::MuteUntil(mute.end())),
        Action::Unmute { name } => moderate(name, Moderation::MuteUntil(Timestamp::default())),
        Action::Clan { name, tag } => moderate(name, Moderation::SetClan(tag)),
        Action::ResetDevice { name } => OperatorCommand::ResetDevice { name },
        Action::Reports => OperatorCommand::ListComplaints,
        Action::Why { name } => OperatorCommand::ExplainWait(UserKey::Name(name)),
        Action::Arrivals { queue } => return export_arrivals(&data_dir, queue),
        Action::Ladders => OperatorCommand::Rating(RatingCommand::ListLadders),
        Action::Ladder { ladder, start, count, season } => {
            let skipped = start.saturating_sub(1);
            OperatorCommand::Rating(RatingCommand::Page { ladder, season, skipped, count })
        }
        Action::Ratings { name } => {
            OperatorCommand::Rating(RatingCommand::Ratings(UserKey::Name(name)))
        }
        Action::NewSeason { ladder } => OperatorCommand::BeginSeason { ladder },
        Action::Disputes { after } => OperatorCommand::Judge(JudgeCommand::ListDisputes { after }),
        Action::Rule { number, outcome } => {
            OperatorCommand::Judge(JudgeCommand::Rule(MatchKey::Number(number), outcome))
        }
        Action::VoidPlayer { name } => {
            OperatorCommand::Judge(JudgeCommand::VoidMatchesOf(UserKey::Name(name)))
        }
    };
    let text = describe(&send(&data_dir, &order)?);
    if text.is_empty() { Ok(()) } else { super::print(&text) }
}

fn export_arrivals(data_dir: &Path, queue: String) -> anyhow::Result<()> {
    let queue = queue.parse().map_or(QueueKey::Name(queue), |id| QueueKey::Id(QueueId(id)));
    let (mut arrivals, mut after) = (Vec::new(), None);
    while let Reply::Arrivals(page) =
        send(data_dir, &OperatorCommand::ListArrivals { queue: queue.clone(), after })?
        && let Some((number, last)) = page.last()
    {
        after = Some((last.unix_millis, *number));
        arrivals.extend(page.into_iter().map(|(_, arrival)| arrival));
    }
    super::print(&arrivals_csv(&arrivals))
}

fn send(data_dir: &Path, order: &OperatorCommand) -> anyhow::Result<Reply> {
    let unreachable =
        || format!("no running server answers in {} (see --data-dir)", data_dir.display());
    match (send_order(data_dir, order).with_context(unreachable)?, order) {
        (Err(Refusal::NoUser), OperatorCommand::Moderate { name, .. }) => {
            bail!("no account is named {name:?}")
        }
        (result, _) => Ok(result?),
    }
}
