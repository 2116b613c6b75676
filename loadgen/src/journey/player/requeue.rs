//! Tells a second search that the player asked for from one that the server made up.
//!
//! After a fault, a player joins the queue again. If that request crosses a room ticket on the wire,
//! the server rightly queues a seated player. The player then leaves the queue, and a ready check is
//! no violation until the server has answered that. A ping after each request shows when it has.

#[derive(Debug, Default)]
pub struct Requeue {
    unanswered: Option<Unanswered>,
    /// The pings on this connection that have had no pong.
    open_pings: usize,
    /// Whether one of them follows the unanswered request.
    is_ping_behind: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unanswered {
    Join,
    Leave,
}

impl Requeue {
    /// The caller must follow the request with a ping.
    pub fn note_join(&mut self) {
        (self.unanswered, self.is_ping_behind) = (Some(Unanswered::Join), true);
    }

    /// For a player who has a ticket. If it returns true, the caller must leave the queue and ping.
    pub fn begin_leaving(&mut self) -> bool {
        if self.unanswered.is_some() {
            (self.unanswered, self.is_ping_behind) = (Some(Unanswered::Leave), true);
        }
        self.unanswered.is_some()
    }

    pub fn note_ping(&mut self) {
        self.open_pings += 1;
    }

    pub fn note_pong(&mut self) {
        self.open_pings = self.open_pings.saturating_sub(1);
        if self.open_pings == 0 && std::mem::take(&mut self.is_ping_behind) {
            self.unanswered = None;
        }
    }

    /// A request on the old connection may or may not have been carried out.
    pub fn note_new_connection(&mut self) {
        (self.open_pings, self.is_ping_behind) = (0, false);
    }

    pub fn explains_ready_check(&self) -> bool {
        self.unanswered == Some(Unanswered::Leave)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a ready check is excused after these events.
    fn is_excused(events: &str) -> bool {
        let mut requeue = Requeue::default();
        for event in events.split(' ') {
            match event {
                "join" => {
                    requeue.note_join();
                    requeue.note_ping();
                }
                "ticket" if requeue.begin_leaving() => requeue.note_ping(),
                "ticket" => {}
                "ping" => requeue.note_ping(),
                "pong" => requeue.note_pong(),
                "reconnect" => requeue.note_new_connection(),
                _ => unreachable!(),
            }
        }
        requeue.explains_ready_check()
    }

    #[test]
    fn a_join_that_crossed_the_ticket_excuses_a_ready_check_until_the_player_has_left() {
        assert!(is_excused("join ticket"));
        assert!(is_excused("join ticket pong"));
        assert!(is_excused("ping join pong ticket"));
        assert!(is_excused("join reconnect ping pong ticket"));
        assert!(is_excused("join ticket reconnect"));
        assert!(!is_excused("join ticket pong pong"));
        assert!(!is_excused("join ticket reconnect ticket pong"));
    }

    #[test]
    fn nothing_else_does() {
        assert!(!is_excused("ticket"));
        assert!(!is_excused("reconnect ticket"));
        assert!(!is_excused("join pong ticket"));
    }
}
