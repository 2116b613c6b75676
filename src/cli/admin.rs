//! `muster admin`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};

use crate::domain::{Moderation, Refusal, Role, Timestamp};
use crate::server::Order;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The running server's data directory
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR, global = true)]
    data_dir: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Give an account a role: bot, service, moderator or admin
    Grant {
        name: String,
        #[arg(value_parser = role)]
        role: Role,
    },
    /// Take a role away
    Revoke {
        name: String,
        #[arg(value_parser = role)]
        role: Role,
    },
    /// Disconnect an account and refuse its logins
    Ban(Sentence),
    /// Lift a ban
    Unban { name: String },
    /// Refuse an account's messages
    Mute(Sentence),
    /// Lift a mute
    Unmute { name: String },
}

#[derive(Debug, clap::Args)]
struct Sentence {
    name: String,
    /// For how long [default: until it is lifted]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    minutes: Option<u32>,
}

impl Sentence {
    fn end(&self) -> Timestamp {
        let now = Timestamp(jiff::Timestamp::now().as_second());
        self.minutes.map_or(Timestamp::NEVER, |minutes| now + Duration::from_mins(minutes.into()))
    }
}

fn role(text: &str) -> Result<Role, &'static str> {
    serde_json::from_value(text.into()).or(Err("expected bot, service, moderator or admin"))
}

pub fn run(Arguments { data_dir, action }: Arguments) -> anyhow::Result<()> {
    let (action, name) = match action {
        Action::Grant { name, role } => (Moderation::Grant(role), name),
        Action::Revoke { name, role } => (Moderation::Revoke(role), name),
        Action::Ban(sentence) => (Moderation::BanUntil(sentence.end()), sentence.name),
        Action::Unban { name } => (Moderation::BanUntil(Timestamp::default()), name),
        Action::Mute(sentence) => (Moderation::MuteUntil(sentence.end()), sentence.name),
        Action::Unmute { name } => (Moderation::MuteUntil(Timestamp::default()), name),
    };
    send(&Order { name, action }, &data_dir)
}

fn send(order: &Order, data_dir: &Path) -> anyhow::Result<()> {
    let unreachable =
        || format!("no running server answers in {} (see --data-dir)", data_dir.display());
    match order.send_to(data_dir).with_context(unreachable)? {
        Ok(()) => Ok(()),
        Err(Refusal::NoUser) => bail!("no account is named {:?}", order.name),
        Err(other) => Err(other.into()),
    }
}
