//! One-time codes that reset a password or confirm an email address, and the emails that carry them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CodeHash, Password, Secret};
use crate::timestamp::Timestamp;

/// What a login answers after `Refusal::NeedsConsent`. It accepts the terms of use.
#[derive(Debug, Serialize, Deserialize)]
pub struct Consent {
    pub email_code: Option<Secret>,
}

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum CodePurpose {
    VerifyEmail = 0,
    ResetByEmail = 1,
    ResetByStaff = 2,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct StoredCode {
    pub purpose: CodePurpose,
    pub hash: CodeHash,
    pub issued_at: Timestamp,
}

/// How far a new account's email address is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum EmailTrust {
    /// It counts at once, unless another account has it. For a server that cannot send email.
    AsGiven,
    /// It counts once it is verified.
    Unverified,
    /// The account cannot log in until it is verified.
    MustVerify,
}

impl CodePurpose {
    pub fn life(self) -> Duration {
        Duration::from_hours(if self == Self::ResetByEmail { 1 } else { 24 })
    }
}

impl StoredCode {
    /// Has no characters that are easy to misread.
    pub const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    /// 59 bits cannot be guessed within a code's life, so no count of attempts is needed, with which
    /// a stranger could spoil someone's code.
    pub const CHARACTERS: usize = 12;
    /// For each account and purpose.
    pub const PER_HOUR_MAX: i64 = 3;
    /// Higher, so that one stranger cannot use up the codes of the address's owner.
    pub const PER_ADDRESS_AND_HOUR_MAX: i64 = 12;

    pub fn hash_of(typed: &Secret) -> CodeHash {
        Self::hash_of_password(&Password::from_plain(&typed.text().trim().to_ascii_lowercase()))
    }

    /// A code may be typed in place of a password, which some clients send only as a digest.
    pub fn hash_of_password(typed: &Password) -> CodeHash {
        Secret::new(typed.digest()).hash()
    }

    pub fn expires_at(&self) -> Timestamp {
        self.issued_at + self.purpose.life()
    }
}

#[derive(Debug)]
pub struct Email {
    pub to: String,
    /// The name of the account that it is about.
    pub name: String,
    pub content: EmailContent,
}

#[derive(Debug)]
pub enum EmailContent {
    Verification(Secret),
    /// Someone has asked to verify an address that the named account has.
    AddressInUse,
    ResetCode(Secret),
    NewPassword(Secret),
}

impl Email {
    pub fn subject(&self) -> &'static str {
        match self.content {
            EmailContent::Verification(_) => "Confirm your email address",
            EmailContent::AddressInUse => "You already have an account",
            EmailContent::ResetCode(_) => "Reset your password",
            EmailContent::NewPassword(_) => "Your new password",
        }
    }

    pub fn body(&self) -> String {
        const UNASKED: &str = "If you did not ask for this, you need do nothing.";
        let name = &self.name;
        match &self.content {
            EmailContent::Verification(code) => format!(
                "Use this code within a day to confirm this address for the account {name}:\n\n{}\n\n{UNASKED}\n",
                code.text()
            ),
            EmailContent::AddressInUse => format!(
                "Someone tried to use this address for an account, but it already belongs to the \
                 account {name}. If you have forgotten its password, ask for a reset.\n\n{UNASKED}\n"
            ),
            EmailContent::ResetCode(code) => format!(
                "Use this code within an hour to reset the password of the account {name}:\n\n{}\n\n\
                 If your game does not ask for a code, log in with it as your password, and then \
                 change your password.\n\n{UNASKED}\n",
                code.text()
            ),
            EmailContent::NewPassword(password) => format!(
                "The account {name} has this new password:\n\n{}\n\nPlease log in and change it.\n",
                password.text()
            ),
        }
    }
}
