//! `muster migrate`: moves a server's data from SQLite to PostgreSQL.

use std::path::PathBuf;

use anyhow::Context;

use crate::server::Config;
use muster_model::Secret;

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's data directory, which stays as it is
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR)]
    data_dir: PathBuf,
    /// postgres://USER:PASSWORD@HOST/DATABASE [default: MUSTER_STORE_URL, which `ps` does not show]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
}

pub fn run(Arguments { data_dir, to }: Arguments) -> anyhow::Result<()> {
    let url = match to {
        Some(url) => Secret::new(url),
        None => Config::load(None)?.store.url.context("pass --to, or set MUSTER_STORE_URL")?,
    };
    let counts = crate::store::migrate(&data_dir, &url)?;
    let lines = counts.iter().map(|(table, count)| format!("{count:>10} {table}\n"));
    super::print(&format!(
        "{}moved and verified {} rows; set store.url, and start the server with the same data directory",
        String::from_iter(lines),
        counts.iter().map(|(_, count)| count).sum::<u64>()
    ))
}
