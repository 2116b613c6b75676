//! The calls that import uploaded tables and recordings.

use std::io::Read;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::{ApiCaller, Failure, views};
use crate::admin::import_tables::{Fault, Import, read_accounts, read_ratings};
use crate::store::recorder::ImportError;
use muster_engine::random_bytes;
use muster_model::{HashJob, OperatorCommand, Refusal, Reply};
use muster_wire::text::Encoding;

/// Each password takes tens of milliseconds to hash.
const PLAIN_PASSWORDS_MAX: usize = 5000;

pub fn accounts(
    caller: &ApiCaller,
    file: &[u8],
    encoding: Option<String>,
    keeps_lookalikes: bool,
) -> Result<Value, Failure> {
    Refusal::NotAdmin.unless(caller.by.is_admin())?;
    let (Import { mut rows, unused_columns }, passwords) =
        read_accounts(file, read_label(encoding)?, keeps_lookalikes)?;
    if passwords.iter().flatten().count() > PLAIN_PASSWORDS_MAX {
        return Err(Failure::bad_request(format!(
            "A file can have at most {PLAIN_PASSWORDS_MAX} passwords that need hashing"
        )));
    }
    let random =
        || random_bytes().map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error));
    for ((_, account), password) in rows.iter_mut().zip(passwords) {
        account.uuid = uuid::Builder::from_random_bytes(random()?).into_uuid();
        if let Some(password) = password {
            account.password_hash = HashJob::Hash { password, salt: random()? }.run().0;
        }
    }
    Ok(describe(caller.ask(OperatorCommand::ImportAccounts(rows))?, unused_columns))
}

pub fn ratings(
    caller: &ApiCaller,
    file: &[u8],
    encoding: Option<String>,
) -> Result<Value, Failure> {
    Refusal::NotAdmin.unless(caller.by.is_admin())?;
    let Import { rows, unused_columns } = read_ratings(file, read_label(encoding)?)?;
    Ok(describe(caller.ask(OperatorCommand::ImportRatings(rows))?, unused_columns))
}

fn read_label(label: Option<String>) -> Result<Encoding, Failure> {
    label.map_or(Ok(Encoding::UTF_8), |label| label.parse().map_err(Failure::bad_request))
}

fn describe(reply: Reply, unused_columns: Vec<String>) -> Value {
    let mut answer = views::of(reply);
    if !unused_columns.is_empty() {
        answer["unused_columns"] = unused_columns.into();
    }
    answer
}

pub fn recording(caller: &ApiCaller, file: impl Read) -> Result<Value, Failure> {
    Refusal::NotAdmin.unless(caller.by.is_admin())?;
    let recording = caller.admin.server.importer().ok_or(Refusal::Storage)?.import(file)?;
    let id = recording.id;
    let reply = caller.ask(OperatorCommand::ImportRecording(Box::new(recording)))?;
    Ok(json!({ "id": id, "added": matches!(reply, Reply::Count(1)) }))
}

impl From<ImportError> for Failure {
    fn from(error: ImportError) -> Self {
        let status = match error {
            ImportError::BadFile(_) | ImportError::Upload(_) => StatusCode::BAD_REQUEST,
            ImportError::OverQuota | ImportError::InUse(_) => StatusCode::CONFLICT,
            ImportError::Disk(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::File(text) => Self::bad_request(text),
            Fault::Rows(problems) => Refusal::BadRows(problems).into(),
        }
    }
}
