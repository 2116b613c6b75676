//! A failed request, and its HTTP status.

use hyper::StatusCode;
use serde_json::json;

use crate::admin::http::WholeAnswer;
use muster_model::{Refusal, RowProblem};

const ROWS_SHOWN_MAX: usize = 1000;

/// Why a request failed. After a 503 it may still have taken effect.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    pub status: StatusCode,
    text: String,
    /// The faulty rows of an import.
    rows: Vec<RowProblem>,
    header: Option<(&'static str, &'static str)>,
}

impl Failure {
    pub fn new(status: StatusCode, text: impl ToString) -> Self {
        Self { status, text: text.to_string(), rows: Vec::new(), header: None }
    }

    pub fn unauthorized(text: &str) -> Self {
        let header = Some(muster_wire::http::Response::BEARER_CHALLENGE);
        Self { header, ..Self::new(StatusCode::UNAUTHORIZED, text) }
    }

    pub fn wrong_method(allowed: &'static str) -> Self {
        let text = format!("Use {}", allowed.replace(", ", " or "));
        Self { header: Some(("Allow", allowed)), ..Self::new(StatusCode::METHOD_NOT_ALLOWED, text) }
    }

    pub fn bad_request(text: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn into_answer(mut self) -> WholeAnswer {
        let count = self.rows.len();
        self.rows.sort_by_key(|one| one.row);
        self.rows.truncate(ROWS_SHOWN_MAX);
        let mut answer = match count {
            0 => WholeAnswer::json(self.status, &json!({ "error": self.text })),
            _ => WholeAnswer::json(
                self.status,
                &json!({ "error": self.text, "problem_count": count, "problems": self.rows }),
            ),
        };
        answer.extra_header = self.header;
        answer
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        use Refusal::*;
        let status = match refusal {
            NotAdmin | NotModerator | OwnMatch | HostedByService | Banned | BannedOrigin => {
                StatusCode::FORBIDDEN
            }
            NoUser | NoLadder | NoSeason | NoQueue | NoComplaint | UnknownMatch | NotRegistered
            | UnknownName(_) => StatusCode::NOT_FOUND,
            Invalid(_) | BadRows(_) | BadOutcome | TooLarge | WrongTeams(_) | NamedTwice(_) => {
                StatusCode::BAD_REQUEST
            }
            OutsideFeed { .. } => StatusCode::GONE,
            TooManyAttempts => StatusCode::TOO_MANY_REQUESTS,
            Busy | Storage | Stopping => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        let failure = Self::new(status, &refusal);
        if let BadRows(rows) = refusal { Self { rows, ..failure } } else { failure }
    }
}
