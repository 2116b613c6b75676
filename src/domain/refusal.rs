use serde::{Deserialize, Serialize};

use super::ids::Person;
use super::timestamp::Timestamp;

/// Why a command changed nothing. A protocol uses this text unless it has its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("Must be logged in")]
    NotLoggedIn,
    #[error("Already logged in")]
    AlreadyLoggedIn,
    #[error("The server is busy; try again shortly")]
    Busy,
    #[error("Too many attempts; try again later")]
    TooManyAttempts,
    #[error("The server could not store the change; try again later")]
    Storage,
    #[error("{}", list_problems(.0))]
    Invalid(Vec<(Field, Problem)>),
    #[error("No such user")]
    NoUser,
    #[error("Names are case sensitive")]
    NameCase(Person),
    #[error("Invalid password")]
    WrongPassword,
    #[error("No queue")]
    NoQueue,
    #[error("Party is too large")]
    PartyTooLarge,
    #[error("{} cannot queue until {until}", person.name)]
    Penalised { person: Person, until: Timestamp },
    #[error("No pending match")]
    NoReadyCheck,
    #[error("Not in a match")]
    NoMatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Field {
    #[error("name")]
    Name,
    #[error("email")]
    Email,
    #[error("password")]
    Password,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Problem {
    #[error("can't be blank")]
    Blank,
    #[error("should be at most {0} characters")]
    TooLong(usize),
    #[error("has invalid format")]
    Malformed,
    #[error("has already been taken")]
    Taken,
}

fn list_problems(problems: &[(Field, Problem)]) -> String {
    Vec::from_iter(problems.iter().map(|(field, problem)| format!("{field}: {problem}"))).join(", ")
}
