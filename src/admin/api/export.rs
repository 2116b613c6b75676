//! Exports tables of any length, page by page, as CSV or as a JSON array.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::views::until;
use super::{ApiCaller, Failure};
use crate::admin::http::Answer;
use muster_model::{
    Account, Arrival, Ignore, IgnoreLevel, Json, LadderView, OperatorCommand, QueueId, QueueKey,
    Ranked, Refusal, RelationshipKind, Reply, Secret,
};
use muster_wire::table::escape_formula;

/// Without it, Excel takes UTF-8 for another encoding.
const BYTE_ORDER_MARK: &str = "\u{FEFF}";

type Page = Vec<Vec<Value>>;

struct Table {
    columns: Vec<&'static str>,
    /// The table holds players' text and may be opened in a spreadsheet, so it is quoted and marked
    /// as UTF-8.
    is_for_people: bool,
}

pub fn accounts(caller: ApiCaller, has_hashes: bool, wants_json: bool) -> Result<Answer, Failure> {
    let mut columns = vec!["id", "name", "email", "roles", "clan", "banned_until", "created_at"];
    columns.extend(has_hashes.then_some("password_hash"));
    columns.extend(["muted_until", "minutes_played", "external_id"]);
    let contents = if has_hashes { "accounts, with password hashes" } else { "accounts" };
    let pages = account_pages(caller, contents, move |account, _| {
        let Account { person, email, roles, clan, password_hash, external_id, .. } = account;
        // An import would trust the address, and refuse a second account that has it.
        let email = email.as_ref().filter(|_| account.owns_email);
        let mut row = vec![
            json!(person.id),
            json!(person.name),
            json!(email),
            json!(roles.names().join(" ")),
            json!(clan),
            until(account.banned_until),
            json!(account.created_at.to_string()),
        ];
        row.extend(has_hashes.then(|| json!(password_hash.as_ref().map(Secret::text))));
        let minutes = account.played.as_secs() / 60;
        row.extend([until(account.muted_until), json!(minutes), json!(external_id)]);
        vec![row]
    });
    Table { columns, is_for_people: true }.send(pages, wants_json)
}

pub fn relationships(caller: ApiCaller, wants_json: bool) -> Result<Answer, Failure> {
    let mut after = (0, 0);
    let pages = move || {
        let Reply::RelationshipPage(page) =
            caller.ask(OperatorCommand::ExportRelationships { after })?
        else {
            return Ok(None);
        };
        let Some((user, other, _)) = page.last() else { return Ok(None) };
        after = (user.id.0, other.id.0);
        let rows = page.iter().flat_map(|(user, other, kinds)| {
            kinds.iter().map(|kind| {
                let (word, reason) = describe(kind);
                vec![json!(user.name), json!(word), json!(other.name), json!(reason)]
            })
        });
        Ok(Some(rows.collect()))
    };
    Table { columns: vec!["name", "relation", "other", "reason"], is_for_people: true }
        .send(pages, wants_json)
}

fn describe(kind: &RelationshipKind) -> (&'static str, Option<&str>) {
    let RelationshipKind::Ignore(Ignore { level, reason }) = kind else { return ("friend", None) };
    let word = match level {
        IgnoreLevel::Ignore => "ignore",
        IgnoreLevel::Avoid => "avoid",
        IgnoreLevel::Block => "block",
    };
    (word, reason.as_deref())
}

pub fn ratings(caller: ApiCaller, wants_json: bool) -> Result<Answer, Failure> {
    let columns = vec!["name", "ladder", "rating", "uncertainty", "wins", "losses", "draws"];
    let pages = account_pages(caller, "ratings", |account, ratings| {
        let row = |(ladder, Ranked { standing: own, .. }): (LadderView, _)| {
            vec![
                json!(account.person.name),
                json!(ladder.name),
                json!(own.rating),
                json!(own.uncertainty),
                json!(own.wins),
                json!(own.losses),
                json!(own.draws),
            ]
        };
        ratings.into_iter().map(row).collect()
    });
    Table { columns, is_for_people: true }.send(pages, wants_json)
}

/// Exports a queue's arrivals in the form that `muster simulate --arrivals` reads.
pub fn arrivals(caller: ApiCaller, queue: String, wants_json: bool) -> Result<Answer, Failure> {
    let queue = queue.parse().map_or(QueueKey::Name(queue), |id| QueueKey::Id(QueueId(id)));
    let (mut after, mut start) = (None, None);
    let pages = move || {
        let Reply::Arrivals(page) =
            caller.ask(OperatorCommand::ListArrivals { queue: queue.clone(), after })?
        else {
            return Ok(None);
        };
        after = page.last().map(|(number, last)| (last.unix_millis, *number));
        let row = |(_, Arrival { unix_millis, points, gave_up_after, .. })| {
            let seconds = (unix_millis - *start.get_or_insert(unix_millis)) as f64 / 1000.0;
            vec![json!(seconds), json!(points), json!(gave_up_after.map(|time| time.as_secs_f64()))]
        };
        Ok(after.map(|_| page.into_iter().map(row).collect()))
    };
    Table { columns: vec!["seconds", "points", "gave_up_after"], is_for_people: false }
        .send(pages, wants_json)
}

fn account_pages(
    caller: ApiCaller,
    contents: &'static str,
    rows: impl Fn(Account, Vec<(LadderView, Ranked)>) -> Page,
) -> impl FnMut() -> Result<Option<Page>, Refusal> {
    let mut after = 0;
    move || {
        let Reply::Accounts(page) =
            caller.ask(OperatorCommand::ExportAccounts { after, contents: contents.to_owned() })?
        else {
            return Ok(None);
        };
        let Some((last, _)) = page.last() else { return Ok(None) };
        after = last.person.id.0;
        Ok(Some(page.into_iter().flat_map(|(account, ratings)| rows(account, ratings)).collect()))
    }
}

impl Table {
    fn send<'a>(
        self,
        mut next_page: impl FnMut() -> Result<Option<Page>, Refusal> + 'a,
        wants_json: bool,
    ) -> Result<Answer<'a>, Failure> {
        // The first page is fetched before the head is sent, so that a refusal gets its own status.
        let first = next_page()?.map(Ok);
        let pages = std::iter::successors(first, move |_| {
            next_page().map_err(io::Error::other).transpose()
        });
        let write = move |out: &mut dyn Write| {
            if wants_json { self.write_json(pages, out) } else { self.write_csv(pages, out) }
        };
        let content_type = if wants_json { Answer::JSON } else { "text/csv; charset=utf-8" };
        Ok(Answer::streamed(content_type, Box::new(write)))
    }

    fn write_json(
        &self,
        pages: impl Iterator<Item = io::Result<Page>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut separator = "";
        out.write_all(b"[")?;
        for page in pages {
            for row in page? {
                let object =
                    Json::from_iter(self.columns.iter().map(|&name| name.to_owned()).zip(row));
                write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), Value::from(object))?;
            }
        }
        out.write_all(b"]\n")
    }

    fn write_csv(
        &self,
        pages: impl Iterator<Item = io::Result<Page>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut builder = csv::WriterBuilder::new();
        if self.is_for_people {
            out.write_all(BYTE_ORDER_MARK.as_bytes())?;
            builder.quote_style(csv::QuoteStyle::NonNumeric);
        }
        let mut writer = builder.from_writer(out);
        writer.write_record(&self.columns)?;
        for page in pages {
            page?.iter().try_for_each(|row| {
                writer.write_record(row.iter().map(|value| self.cell(value)))
            })?;
        }
        writer.flush()
    }

    fn cell(&self, value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => escape_formula(text),
            Value::Array(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(" "),
            Value::Number(seconds) if seconds.is_f64() && !self.is_for_people => {
                format!("{:.3}", seconds.as_f64().unwrap_or_default())
            }
            other => other.to_string(),
        }
    }
}
