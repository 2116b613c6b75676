//! Fills a throwaway server's database before it starts, which needs one password hash and not
//! thousands.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{anyhow, ensure};
use muster::store::Store;
use muster_model::{
    EmailTrust, HashJob, Password, Request, Secret, StoredToken, Timestamp, UserId, query,
};

use crate::net::Identity;

const ACCOUNTS_PER_COMMIT: usize = 50_000;

/// The accounts of one run. A second run against the same server gets new names.
#[derive(Clone, Debug)]
pub struct Accounts {
    run: u32,
    secret: u128,
}

impl Accounts {
    pub fn new() -> Self {
        Self { run: rand::random(), secret: rand::random() }
    }

    pub fn identity(&self, index: usize) -> Identity {
        Identity {
            name: format!("lg{:08x}_{index}", self.run),
            password: format!("{:x}", self.secret),
        }
    }

    /// A login token, which is valid only on a server that has been seeded.
    pub fn token(&self, index: usize) -> String {
        format!("{:x}{index}", self.secret)
    }

    pub fn seed(&self, data_dir: &Path, count: usize) -> anyhow::Result<()> {
        std::fs::create_dir_all(data_dir)?;
        let mut store = Store::open(data_dir)?;
        let password = Password::from_plain(&self.identity(0).password);
        let hash = HashJob::Hash { password, salt: self.secret.to_le_bytes() }.run().0;
        let hash = Some(hash.ok_or(anyhow!("cannot hash a password"))?);
        for first in (0..count).step_by(ACCOUNTS_PER_COMMIT) {
            let requests = (first..count.min(first + ACCOUNTS_PER_COMMIT))
                .flat_map(|index| self.requests(index, &hash));
            ensure!(
                store.answer_all(&Vec::from_iter(requests)).iter().all(Result::is_ok),
                "cannot seed the database"
            );
        }
        Ok(())
    }

    fn requests(&self, index: usize, hash: &Option<Secret>) -> [Request; 2] {
        let (name, code) = (self.identity(index).name, Secret::new(self.token(index)).hash());
        let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        let token = StoredToken {
            code,
            renewal: code,
            address: Ipv4Addr::LOCALHOST.into(),
            expires_at: Timestamp::NEVER,
        };
        let email = Some((format!("{name}@example.org"), EmailTrust::AsGiven));
        [
            query::CreateAccount {
                uuid,
                name,
                email,
                password_hash: hash.clone(),
                at: Timestamp(0),
            }
            .into(),
            query::CreateToken {
                user: UserId(index as u32 + 1),
                password_hash: hash.clone(),
                token,
                agent: String::new(),
            }
            .into(),
        ]
    }
}
