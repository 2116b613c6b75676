//! Words the pushes about queues and results as messages from Coordinator.

use muster_model::{
    Cancellation, Case, MatchOutcome, Push, QueueExit, QueueRef, ResultState, UserId,
};

pub fn word(push: &Push, reader: UserId) -> Option<String> {
    Some(match push {
        Push::MatchFound { queue, timeout } => format!(
            "A match is found in {}. Say \"ready\" within {} s, or \"decline\".",
            queue.name,
            timeout.as_secs()
        ),
        Push::MatchCancelled { queue, reason } => {
            let cause = match reason {
                Cancellation::Player => "another player did not take part",
                Cancellation::NoHost => "no host is free",
                Cancellation::HostFailed => "its host failed to start it",
                Cancellation::Server => "the server was interrupted",
            };
            format!("The match in {} is cancelled: {cause}. You keep your place.", queue.name)
        }
        Push::QueuesLeft { left, reason, .. } => {
            let cause = match reason {
                QueueExit::TimedOut => ": you or your party did not answer in time",
                QueueExit::PartyChanged => ": your party changed",
                QueueExit::NotSynced => {
                    ": you or your party lacked the map or the game, or were still in another game"
                }
                QueueExit::TurnedAway => {
                    ": no host can start a match with you or one of your party"
                }
                QueueExit::Withdrawn => "",
            };
            format!("You are no longer in {}{cause}.", names(left))
        }
        Push::Penalised(time) => {
            format!("Penalty: you missed a match, and cannot queue for {} s.", time.as_secs())
        }
        Push::Requeued(queue) => format!("You are back in the queue {}.", queue.name),
        Push::LobbyEntered { entry, .. } if entry.lobby.is_reserved() => {
            "Everyone is ready. Stay in this battle: the game starts when all have synced."
                .to_owned()
        }
        Push::RoomTicket(ticket) => format!(
            "Your match in {} begins, on {}. The ticket to its room was sent to your client.",
            ticket.queue.name, ticket.map
        ),
        Push::ServerTicket(own) => format!(
            "Your match in {} begins, on {}. Connect to {} with the ticket {}. {}",
            own.queue.name,
            own.map,
            own.server.address,
            own.ticket.text(),
            own.server.data
        )
        .trim_end()
        .to_owned(),
        Push::ResultChanged(case) => result(case, reader)?,
        _ => return None,
    })
}

fn names(queues: &[QueueRef]) -> String {
    Vec::from_iter(queues.iter().map(|queue| &*queue.name)).join(", ")
}

fn result(case: &Case, reader: UserId) -> Option<String> {
    let (player, number) = (case.player(reader)?, case.match_id);
    let verdict = case.outcome.as_ref().map(|outcome| match outcome {
        MatchOutcome::NoContest => "it does not count",
        MatchOutcome::Draw => "it is a draw",
        _ if player.team.and_then(|team| outcome.place_of(team)) == Some(0) => "you won",
        _ => "you lost",
    });
    let summary = match (case.state, verdict) {
        (ResultState::Claimed, Some(verdict)) => {
            format!(
                "Match {number}: a player reports that {verdict}. If not, say \"report\" and won, lost or draw."
            )
        }
        (ResultState::Ruled, Some(verdict)) => {
            format!("Match {number}: a moderator rules that {verdict}.")
        }
        (_, Some(verdict)) => format!("Match {number}: {verdict}."),
        (_, None) => format!("Match {number}: the result is disputed, and waits for a moderator."),
    };
    Some(match player.ratings().zip(case.ladder.as_ref()) {
        Some(((before, after), ladder)) => {
            format!("{summary} Your rating on {ladder} goes from {before:.2} to {after:.2}.")
        }
        None => summary,
    })
}
