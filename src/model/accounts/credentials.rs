//! Passwords, tokens and room keys. None of them shows in `Debug` output.

use std::fmt;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::refusal::Problem;

/// A password as base64 of its MD5. Some clients send nothing else, so the slow hash is taken of
/// this form, and one account works on every protocol.
#[derive(Clone, Serialize, Deserialize)]
pub struct Password {
    digest: String,
    problem: Option<Problem>,
}

impl Password {
    const CHARACTERS_MIN: usize = 6;

    pub fn from_plain(text: &str) -> Self {
        let is_short = text.chars().count() < Self::CHARACTERS_MIN;
        let problem =
            Problem::of_text(text, usize::MAX).or(is_short.then_some(Problem::ShortPassword));
        Self { digest: STANDARD.encode(Md5::digest(text)), problem }
    }

    pub fn from_digest(digest: &str) -> Self {
        Self { digest: digest.to_owned(), problem: None }
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Why this is unfit as a new password. A password that came as a digest cannot be checked.
    pub fn problem(&self) -> Option<Problem> {
        self.problem
    }
}

/// Text that must stay out of logs: a token, a password's hash, a lobby's password.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

/// SHA-256, the stored form of a token.
pub type CodeHash = [u8; 32];

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn hash(&self) -> CodeHash {
        <sha2::Sha256 as sha2::Digest>::digest(&self.0).into()
    }
}

/// Slow work for a hashing thread: Argon2id with 19 MiB and two passes.
#[derive(Serialize, Deserialize)]
pub enum HashJob {
    Hash { password: Password, salt: [u8; 16] },
    Verify { password: Password, hash: Secret },
}

/// A job's result: the new hash, or the old one if the password fits it.
#[derive(Serialize, Deserialize)]
pub struct HashResult(pub Option<Secret>);

impl Secret {
    /// A hash that no password fits, and that takes as long to check as a real one.
    pub fn decoy_hash() -> Self {
        let (salt, output) = ("A".repeat(22), "A".repeat(43));
        Self(format!("$argon2id$v=19$m=19456,t=2,p=1${salt}${output}"))
    }

    /// Whether this is an Argon2 hash that is cheap enough to verify without delaying other logins.
    pub fn is_usable_hash(&self) -> bool {
        let hash = PasswordHash::new(&self.0)
            .ok()
            .filter(|hash| hash.hash.is_some() && hash.algorithm.as_str().starts_with("argon2"));
        let cost = hash.and_then(|hash| argon2::Params::try_from(&hash).ok());
        cost.is_some_and(|cost| cost.m_cost() <= 256 << 10 && cost.t_cost() <= 16)
    }
}

impl HashJob {
    pub fn run(self) -> HashResult {
        let argon2 = Argon2::default();
        HashResult(match self {
            Self::Hash { password, salt } => {
                let hash = argon2.hash_password_with_salt(password.digest.as_bytes(), &salt);
                hash.ok().map(|hash| Secret(hash.to_string()))
            }
            Self::Verify { password, hash } => PasswordHash::new(&hash.0)
                .is_ok_and(|parsed| {
                    argon2.verify_password(password.digest.as_bytes(), &parsed).is_ok()
                })
                .then_some(hash),
        })
    }
}

/// A single-use key to one seat of one room. As text it is 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RoomKey(pub [u8; 16]);

impl RoomKey {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut key = [0; 16];
        hex::decode_to_slice(text, &mut key).ok().map(|()| Self(key))
    }

    pub fn text(self) -> String {
        hex::encode(self.0)
    }
}

macro_rules! hidden_in_debug {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

hidden_in_debug!(Password, Secret, HashJob, HashResult, RoomKey);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_password_and_its_digest_open_the_same_argon2id_hash() {
        let password = Password::from_plain("password");
        let hash = HashJob::Hash { password, salt: [7; 16] }.run().0.unwrap();
        let decoy = Secret::decoy_hash();
        assert!(decoy.is_usable_hash());
        for hash in [&hash, &decoy] {
            assert!(hash.0.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"));
        }
        for (digest, fits) in [("X03MO1qnZdYdgyfeuILPmQ==", true), ("password", false)] {
            let job =
                HashJob::Verify { password: Password::from_digest(digest), hash: hash.clone() };
            assert_eq!(job.run().0.is_some(), fits);
        }
    }
}
