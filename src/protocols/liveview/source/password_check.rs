//! Who gets into a private lobby. Only the game knows its password, so a password is proven when
//! a producer has got in with it. One is tried at a time, since a result does not say whose it is.

use std::time::{Duration, Instant};

use crate::protocols::liveview::mail::Applicant;
use muster_model::{CodeHash, Secret};

const ATTEMPT_TIME: Duration = Duration::from_mins(1);

pub const NEEDS_PASSWORD: &str = "This lobby is private, and needs its password";
pub const WRONG_PASSWORD: &str = "That password cannot be confirmed for this lobby";
const OCCUPIED: &str = "Someone else is joining this lobby; try again shortly";

#[derive(Debug, Default)]
pub struct Door {
    proven: Option<CodeHash>,
    /// The password under trial, if it has one, and when it is given up on.
    attempt: Option<(Option<CodeHash>, Instant)>,
    /// A success counts as being inside until then, since the lobby's info may say so only later.
    inside_until: Option<Instant>,
}

impl Door {
    pub fn admits(&self, applicant: &Applicant) -> bool {
        let password = applicant.password.as_ref().map(Secret::hash);
        applicant.sees_private || password.is_some() && password == self.proven
    }

    /// For a private lobby. Returns whether producers are to be asked.
    pub fn knock(
        &mut self,
        applicant: &Applicant,
        is_connected: bool,
        now: Instant,
    ) -> Result<bool, &'static str> {
        let password = applicant.password.as_ref().map(Secret::hash);
        self.attempt.take_if(|&mut (_, deadline)| deadline <= now);
        let is_inside = is_connected || self.inside_until.is_some_and(|time| now < time);
        match self.attempt {
            _ if password.is_none() && !applicant.sees_private => Err(NEEDS_PASSWORD),
            Some((tried, _)) if tried == password => Ok(false),
            // A producer that is inside already would succeed with any password.
            None if is_inside => self.admits(applicant).then_some(true).ok_or(WRONG_PASSWORD),
            None => {
                self.attempt = Some((password, now + ATTEMPT_TIME));
                Ok(true)
            }
            Some(_) => Err(OCCUPIED),
        }
    }

    pub fn hear_result(&mut self, is_success: bool, now: Instant) {
        self.inside_until = is_success.then_some(now + ATTEMPT_TIME).or(self.inside_until);
        if let Some((password, deadline)) = self.attempt.take()
            && is_success
            && now < deadline
        {
            self.proven = password;
        }
    }

    /// The password may change while no producer is inside.
    pub fn forget(&mut self) {
        (self.proven, self.inside_until) = (None, None);
    }
}
