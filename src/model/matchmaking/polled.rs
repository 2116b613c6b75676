//! Searches for clients that state all their queues again with each poll.

use std::sync::Arc;

use super::preferences::PreferenceEdit;
use super::searches::Leaving;
use crate::adverts::Automatch;
use crate::ids::{QueueId, UserId};
use crate::input::QueueKey;
use crate::output::QueueExit;
use crate::refusal::Refusal;
use crate::world::World;

impl World {
    pub(crate) fn reservation_of(&self, user: UserId) -> Option<&Arc<Automatch>> {
        self.matchmaking.checks[&self.check_of(user).ok()?].reservation.as_ref()
    }

    /// Any member speaks for the party. It is refused only if no queue could take it, now or once a
    /// penalty is over.
    pub(crate) fn keep_searching(
        &mut self,
        user: UserId,
        members: &[UserId],
        wanted: &[QueueId],
        mut preferences: PreferenceEdit,
    ) -> Result<(), Refusal> {
        let (leader, version) = (members[0], preferences.version.take());
        self.set_preferences(user, preferences)?;
        for &member in members {
            let edit = || PreferenceEdit { version: version.clone(), ..PreferenceEdit::default() };
            if self.set_preferences(member, edit()).is_err() {
                self.drop_search(member);
                self.set_preferences(member, edit())?;
            }
        }
        let queues = Vec::from_iter(
            wanted.iter().filter_map(|&id| self.matchmaking.find_queue(&QueueKey::Id(id)).ok()),
        );
        self.leave_entries(
            leader,
            |queue| !queues.contains(&queue),
            Leaving::Early(QueueExit::Withdrawn),
        );
        let mut outcome = Err(Refusal::NoQueue);
        for queue in queues {
            match self.join_queue(leader, queue, false) {
                Ok(_) | Err(Refusal::Penalised { .. }) => outcome = Ok(()),
                Err(refusal) => outcome = outcome.or(Err(refusal)),
            }
        }
        outcome
    }
}
