//! The `[accounts]` table of the configuration file.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocols::config::{InvalidValue, table};
use crate::server::mailer::SmtpConfig;
use muster_model::{AccountRules, EmailTrust, NameRules};

const TERMS_BYTES_MAX: usize = 32 << 10;

table!(Accounts {
    registration: AccountCreation = AccountCreation::Open,
    reserved_names: Vec<String> = ["admin", "administrator", "moderator", "ChanServ"].map(String::from).into(),
    denied_words: Vec<String> = Vec::new(),
    terms: Option<String> = None,
    require_verified_email: bool = false,
    keep_addresses_days: u16 = 30,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccountCreation {
    Open,
    Closed,
}

impl Accounts {
    pub fn check(&self, smtp: &SmtpConfig) -> Result<(), InvalidValue> {
        let (key, problem) = if self.require_verified_email && smtp.url.is_none() {
            ("accounts.require_verified_email", "needs an smtp.url")
        } else if self.terms.as_ref().is_some_and(|text| text.len() > TERMS_BYTES_MAX) {
            ("accounts.terms", "may have at most 32 KiB")
        } else {
            return Ok(());
        };
        Err(InvalidValue::new(key, format!("{key} {problem}")))
    }

    pub fn rules(&self, smtp: &SmtpConfig) -> AccountRules {
        AccountRules {
            is_registration_open: self.registration == AccountCreation::Open,
            names: NameRules::new(&self.reserved_names, &self.denied_words),
            terms: self
                .terms
                .as_deref()
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(Into::into),
            email_trust: match (&smtp.url, self.require_verified_email) {
                (None, _) => EmailTrust::AsGiven,
                (Some(_), false) => EmailTrust::Unverified,
                (Some(_), true) => EmailTrust::MustVerify,
            },
            origin_memory: Duration::from_hours(24) * self.keep_addresses_days.into(),
        }
    }
}
