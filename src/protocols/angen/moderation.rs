//! The objects of a moderator's look-up.

use schemars::JsonSchema;
use serde::Serialize;

use super::types::User;
use muster_model::{PlayerHistory, Timestamp};

#[derive(Serialize, JsonSchema)]
pub struct Record {
    user: User,
    /// This and the next are a time, which may have passed, or `forever`.
    banned_until: Option<String>,
    muted_until: Option<String>,
    former_names: Vec<String>,
    logins: Vec<Login>,
    sanctions: Vec<Sanction>,
    /// How many reports there are about the user, up to 100.
    report_count: usize,
}

#[derive(Serialize, JsonSchema)]
struct Login {
    /// An address, an IPv6 range or `machine:ID`.
    origin: String,
    last_at: String,
    shared_with: Vec<User>,
}

#[derive(Serialize, JsonSchema)]
struct Sanction {
    at: String,
    action: String,
    details: String,
    reason: String,
}

impl From<PlayerHistory> for Record {
    fn from(
        PlayerHistory { account, former_names, sightings, sanctions, complaints, .. }: PlayerHistory,
    ) -> Self {
        let end = |until: Timestamp| match until {
            Timestamp::NEVER => Some("forever".to_owned()),
            until => (until > Timestamp::default()).then(|| until.to_string()),
        };
        let logins = sightings.into_iter().map(|own| Login {
            origin: own.origin.to_string(),
            last_at: own.last_at.to_string(),
            shared_with: own.shared_with.iter().map(|(other, _)| (&**other).into()).collect(),
        });
        let sanctions = sanctions.into_iter().map(|entry| entry.record).map(|own| Sanction {
            at: own.at.to_string(),
            action: own.action,
            details: own.details,
            reason: own.reason,
        });
        Self {
            user: (&*account.person).into(),
            banned_until: end(account.banned_until),
            muted_until: end(account.muted_until),
            former_names: former_names.into_iter().map(|(name, _)| name).collect(),
            logins: logins.collect(),
            sanctions: sanctions.collect(),
            report_count: complaints
                .iter()
                .filter(|own| own.complaint.about == account.person)
                .count(),
        }
    }
}
