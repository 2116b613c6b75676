//! What the world asks of its store. Requests are answered in order.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ids::Person;
use super::input::UserKey;
use super::refusal::Field;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answers `Conflicts`: which of the two another account has.
    FindConflicts { name: String, email: Option<String> },
    /// Answers `Created`.
    CreateAccount { uuid: Uuid, name: String, email: Option<String>, password_hash: String },
    /// Answers `Account`.
    FindAccount(UserKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub person: Person,
    pub password_hash: Option<String>,
}

/// The request changed nothing. The store has logged why.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StoreError;

macro_rules! responses {
    ($($variant:ident($payload:ty)),* $(,)?) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Response {
            $($variant($payload)),*
        }

        $(impl From<Response> for $payload {
            fn from(response: Response) -> Self {
                let Response::$variant(payload) = response else {
                    unreachable!("the store answered another request");
                };
                payload
            }
        })*
    };
}

responses! {
    Conflicts(Vec<Field>),
    Created(Result<Person, Vec<Field>>),
    Account(Option<Account>),
}
