//! The calls that import uploaded tables and recordings.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::call::TableUpload;
use super::{ApiCaller, Failure, views};
use crate::admin::import_tables::{
    Fault, ValidTable, read_accounts, read_bans, read_ratings, read_relationships,
};
use crate::store::recorder::ImportError;
use muster_engine::random_bytes;
use muster_model::{
    HashJob, Import, ImportedAccount, ImportedRows, OperatorCommand, Password, Refusal, Reply, Rows,
};
use muster_wire::text::Encoding;

/// Each takes 19 MiB while it hashes.
const HASH_THREADS_MAX: usize = 16;
const HASHES_PER_LOG_LINE: usize = 5000;

pub fn accounts(
    caller: &ApiCaller,
    file: &[u8],
    upload: TableUpload,
    keeps_lookalikes: bool,
) -> Result<Value, Failure> {
    let (ValidTable { mut rows, unused_columns }, passwords) =
        read_accounts(file, prepare(caller, &upload)?, keeps_lookalikes)?;
    let summary = summarise(&rows, passwords.iter().flatten().count());
    // Hashing may take minutes, so the store's objections are heard first.
    if upload.dry_run || passwords.iter().any(Option::is_some) {
        let rows = ImportedRows::Accounts(rows.clone());
        let mut answer = submit(caller, rows, true, &unused_columns)?;
        if upload.dry_run {
            answer["summary"] = summary;
            return Ok(answer);
        }
    }
    fill_in(&mut rows, &passwords)
        .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    submit(caller, ImportedRows::Accounts(rows), false, &unused_columns)
}

pub fn relationships(
    caller: &ApiCaller,
    file: &[u8],
    upload: TableUpload,
) -> Result<Value, Failure> {
    let ValidTable { rows, unused_columns } = read_relationships(file, prepare(caller, &upload)?)?;
    submit(caller, ImportedRows::Relationships(rows), upload.dry_run, &unused_columns)
}

pub fn ratings(caller: &ApiCaller, file: &[u8], upload: TableUpload) -> Result<Value, Failure> {
    let ValidTable { rows, unused_columns } = read_ratings(file, prepare(caller, &upload)?)?;
    submit(caller, ImportedRows::Ratings(rows), upload.dry_run, &unused_columns)
}

pub fn bans(caller: &ApiCaller, file: &[u8], upload: TableUpload) -> Result<Value, Failure> {
    let ValidTable { rows, unused_columns } = read_bans(file, prepare(caller, &upload)?)?;
    submit(caller, ImportedRows::Bans(rows), upload.dry_run, &unused_columns)
}

/// Refuses a caller who may not import, before their file is read.
fn prepare(caller: &ApiCaller, upload: &TableUpload) -> Result<Encoding, Failure> {
    Refusal::NotAdmin.unless(caller.by.is_admin())?;
    let parse = |label: &String| label.parse().map_err(Failure::bad_request);
    upload.encoding.as_ref().map_or(Ok(Encoding::UTF_8), parse)
}

fn submit(
    caller: &ApiCaller,
    rows: ImportedRows,
    is_dry_run: bool,
    unused_columns: &[String],
) -> Result<Value, Failure> {
    let mut answer = views::of(caller.ask(OperatorCommand::Import(Import { rows, is_dry_run }))?);
    if is_dry_run {
        answer["dry_run"] = true.into();
    }
    if !unused_columns.is_empty() {
        answer["unused_columns"] = unused_columns.into();
    }
    Ok(answer)
}

fn summarise(rows: &Rows<ImportedAccount>, to_hash: usize) -> Value {
    let now = views::now();
    let count = |fits: &dyn Fn(&ImportedAccount) -> bool| {
        rows.iter().filter(|(_, account)| fits(account)).count()
    };
    json!({
        "ids_kept": count(&|own| own.id.is_some()),
        "passwords_to_hash": to_hash,
        "without_password": count(&|own| own.password_hash.is_none()),
        "staff": count(&|own| own.roles.is_staff()),
        "banned": count(&|own| own.ban.until > now),
        "muted": count(&|own| own.mute.until > now),
    })
}

/// Gives each account its UUID and its password's hash. The threads inherit the handler's low
/// priority.
fn fill_in(rows: &mut Rows<ImportedAccount>, passwords: &[Option<Password>]) -> io::Result<()> {
    let (total, done) = (passwords.iter().flatten().count(), AtomicUsize::new(0));
    let fill = |account: &mut ImportedAccount, password: Option<Password>| {
        account.uuid = uuid::Builder::from_random_bytes(random_bytes()?).into_uuid();
        if let Some(password) = password {
            account.password_hash = HashJob::Hash { password, salt: random_bytes()? }.run().0;
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            if count.is_multiple_of(HASHES_PER_LOG_LINE) {
                tracing::info!("an import has hashed {count} of {total} passwords");
            }
        }
        io::Result::Ok(())
    };
    let threads = thread::available_parallelism()?.get().min(HASH_THREADS_MAX);
    let share = rows.len().div_ceil(threads).max(1);
    thread::scope(|scope| {
        let workers =
            rows.chunks_mut(share).zip(passwords.chunks(share)).map(|(rows, passwords)| {
                thread::Builder::new().spawn_scoped(scope, move || {
                    let mut pairs = rows.iter_mut().zip(passwords);
                    pairs.try_for_each(|((_, account), password)| fill(account, password.clone()))
                })
            });
        let workers = workers.collect::<io::Result<Vec<_>>>()?;
        workers.into_iter().try_for_each(|worker| worker.join().expect("hashing does not panic"))
    })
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
