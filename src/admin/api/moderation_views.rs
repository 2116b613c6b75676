//! The JSON of what moderators read: reports, a player's history, bans, channels and the audit log.

use serde_json::{Value, json};

use super::views::{join, person, until};
use muster_model::{
    AuditEntry, Complaint, FiledComplaint, OriginBan, Person, PlayerHistory, QuotedLine,
    RegisteredRoom, Sighting,
};

pub fn audit_entry(AuditEntry { id, record, by, subject }: &AuditEntry) -> Value {
    json!({
        "number": id, "at": record.at.to_string(), "by": by.as_deref().map(person), "action": record.action,
        "subject": subject.as_deref().map(person), "details": record.details, "reason": record.reason,
    })
}

pub fn complaint(filed: &FiledComplaint) -> Value {
    let Complaint { by, about, reason, comment, at } = &filed.complaint;
    json!({
        "number": filed.number, "at": at.to_string(), "by": person(by), "about": person(about),
        "reason": reason, "comment": comment, "closed": filed.is_closed, "chat_lines": filed.line_count,
    })
}

pub fn complaint_with_chat(filed: &FiledComplaint, chat: &[QuotedLine<Person>]) -> Value {
    let line = |QuotedLine { sender, place, text, at }: &QuotedLine<Person>| json!({ "at": at.to_string(), "place": place, "sender": person(sender), "text": text });
    join(complaint(filed), json!({ "chat": Value::from_iter(chat.iter().map(line)) }))
}

pub fn history(own: &PlayerHistory) -> Value {
    let names =
        own.former_names.iter().map(|(name, at)| json!({ "name": name, "until": at.to_string() }));
    let incidents = (own.incidents.iter())
        .map(|(number, kind, at)| json!({ "match": number, "kind": kind, "at": at.to_string() }));
    json!({
        "former_names": Value::from_iter(names),
        "logins": Value::from_iter(own.sightings.iter().map(sighting)),
        "sanctions": Value::from_iter(own.sanctions.iter().map(audit_entry)),
        "reports": Value::from_iter(own.complaints.iter().map(complaint)),
        "incidents": Value::from_iter(incidents),
    })
}

fn sighting(own: &Sighting) -> Value {
    let others = (own.shared_with.iter())
        .map(|(other, end)| join(person(other), json!({ "banned_until": until(*end) })));
    json!({
        "origin": own.origin.to_string(), "first_at": own.first_at.to_string(), "last_at": own.last_at.to_string(),
        "banned_until": until(own.banned_until), "shared_with": Value::from_iter(others),
    })
}

pub fn origin_ban(own: &OriginBan) -> Value {
    json!({
        "origin": own.origin.to_string(), "banned_until": until(own.until), "at": own.at.to_string(),
        "by": own.by.as_deref().map(person), "reason": own.reason,
    })
}

pub fn channel(own: &RegisteredRoom<Person>) -> Value {
    let operators = Value::from_iter(own.operators.iter().map(|one| person(one)));
    json!({ "channel": own.name, "topic": own.topic, "operators": operators })
}
