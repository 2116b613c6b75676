//! Checks spectators' passwords for a private lobby, by letting a producer try them.
//!
//! Only the game knows the password, so one counts as proven once a producer has joined with it.
//! One is tried at a time, since a result does not say which attempt it belongs to.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use crate::protocols::liveview::mail::Requester;
use muster_model::{Age, CodeHash, Secret};

const ATTEMPT_TIME: Duration = Duration::from_mins(1);

pub const NEEDS_PASSWORD: &str = "This lobby is private, and needs its password";
pub const WRONG_PASSWORD: &str = "That password cannot be confirmed for this lobby";
const OCCUPIED: &str = "Someone else is joining this lobby; try again shortly";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PasswordCheck {
    proven: Option<CodeHash>,
    /// The password that a producer is trying, if any, and when the attempt expires.
    #[serde(with = "As::<Option<(Same, Age)>>")]
    attempt: Option<(Option<CodeHash>, Instant)>,
    /// After a success the producer counts as inside until then, since the lobby's info may lag.
    #[serde(with = "As::<Option<Age>>")]
    inside_until: Option<Instant>,
}

impl PasswordCheck {
    pub fn admits(&self, requester: &Requester) -> bool {
        let password = requester.password.as_ref().map(Secret::hash);
        requester.sees_private || password.is_some() && password == self.proven
    }

    /// Returns whether producers must be asked to join.
    pub fn attempt_join(
        &mut self,
        requester: &Requester,
        is_connected: bool,
        now: Instant,
    ) -> Result<bool, &'static str> {
        let password = requester.password.as_ref().map(Secret::hash);
        self.attempt.take_if(|&mut (_, deadline)| deadline <= now);
        let is_inside = is_connected || self.inside_until.is_some_and(|time| now < time);
        match self.attempt {
            _ if password.is_none() && !requester.sees_private => Err(NEEDS_PASSWORD),
            Some((tried, _)) if tried == password => Ok(false),
            // A producer that is inside already would succeed with any password.
            None if is_inside => self.admits(requester).then_some(true).ok_or(WRONG_PASSWORD),
            None => {
                self.attempt = Some((password, now + ATTEMPT_TIME));
                Ok(true)
            }
            Some(_) => Err(OCCUPIED),
        }
    }

    pub fn note_result(&mut self, is_success: bool, now: Instant) {
        self.inside_until = is_success.then_some(now + ATTEMPT_TIME).or(self.inside_until);
        if let Some((password, deadline)) = self.attempt.take()
            && is_success
            && now < deadline
        {
            self.proven = password;
        }
    }

    /// Forgets the proven password, which may change while no producer is inside.
    pub fn forget(&mut self) {
        (self.proven, self.inside_until) = (None, None);
    }
}
