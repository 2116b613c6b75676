//! The result of a check, and how it is printed.

use std::fmt;

use serde::Serialize;

/// What a check concludes. `Err` says why it could not tell.
pub type CheckResult = Result<Advice, String>;

pub enum Advice {
    /// Nothing needs to change.
    Fine(String),
    /// The server runs, but worse than it could.
    Warn { found: String, remedy: String },
    /// The server would not start.
    Fail { found: String, remedy: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warn,
    Fail,
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub status: Status,
    pub found: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn new(name: &'static str, result: CheckResult) -> Self {
        let (status, found, remedy) = match result {
            Ok(Advice::Fine(found)) => (Status::Ok, found, None),
            Ok(Advice::Warn { found, remedy }) => (Status::Warn, found, Some(remedy)),
            Ok(Advice::Fail { found, remedy }) => (Status::Fail, found, Some(remedy)),
            Err(reason) => (Status::Unknown, reason, None),
        };
        Self { name, status, found, remedy }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let status = format!("{:?}", self.status).to_lowercase();
        writeln!(formatter, "{status:8}{:16}{}", self.name, self.found)?;
        self.remedy.iter().try_for_each(|remedy| writeln!(formatter, "{:24}remedy: {remedy}", ""))
    }
}
