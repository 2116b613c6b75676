//! The `muster` command, and its smaller subcommands.

mod admin;
mod backup;
pub mod capture;
mod decode;
mod decoded;
mod doctor;
mod logging;
mod migrate;
mod notify;
mod serve;
mod signals;
mod simulate;
mod supervisor;
mod upgrade;
pub mod vtgr;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

use crate::protocols::angen;
use crate::protocols::rlink::export_relay_certificate;
use crate::server::{Config, preflight};

const DATA_DIR: &str = "muster-data";

/// A server for the online side of games: accounts, queues, matches and their relay.
#[derive(Parser)]
#[command(name = "muster", version)]
enum Command {
    /// Run the server
    Serve(serve::Arguments),
    /// Check a configuration file, and print it with every default filled in
    CheckConfig { file: PathBuf },
    /// Look at and manage a running server
    Admin(admin::Arguments),
    /// Print an OpenAPI description of the admin API
    Openapi,
    /// Check this host, and print a remedy for whatever holds a server back
    Doctor(doctor::Arguments),
    /// Copy the database, keys and recordings, even while a server runs
    Backup(backup::BackupArguments),
    /// Check a backup and put it in a data directory
    Restore(backup::RestoreArguments),
    /// Move the SQLite database of a stopped server into an empty PostgreSQL database
    Migrate(migrate::Arguments),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Run the matchmaker in virtual time, beside other policies
    Simulate(simulate::Arguments),
    /// Tools for the Angen protocol
    #[command(subcommand)]
    Angen(AngenCommand),
    /// Tools for Age of Empires II
    #[command(subcommand)]
    Rlink(RlinkCommand),
    /// Tools for the Matrix protocol
    #[command(subcommand)]
    Matrix(MatrixCommand),
    /// Tools for recordings
    #[command(subcommand)]
    Vtgr(vtgr::Command),
}

#[derive(Debug, Subcommand)]
enum AngenCommand {
    /// Print a JSON Schema for every command and message
    Schema,
}

#[derive(Debug, Subcommand)]
enum RlinkCommand {
    /// Write a certificate and key for BattleServer.exe, good for a year
    ExportCertificate {
        directory: PathBuf,
        #[arg(long, value_name = "DIR", default_value = DATA_DIR)]
        data_dir: PathBuf,
        /// The server has rlink.single_certificate set
        #[arg(long)]
        single: bool,
    },
}

#[derive(Debug, Subcommand)]
enum MatrixCommand {
    /// Summarise a captured connection as JSON
    Decode {
        /// JSON lines, pcap or pcapng, optionally gzipped
        file: PathBuf,
        /// Which of several connections, counted from 1 in the order of their handshakes
        #[arg(long, value_name = "N")]
        connection: Option<std::num::NonZeroUsize>,
    },
}

/// `arguments` starts with the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let outcome = match Command::parse_from(arguments) {
        Command::Serve(_) if supervisor::is_wanted() => match supervisor::run() {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Backup(arguments) => backup::back_up(&arguments),
        Command::Restore(arguments) => backup::restore(&arguments),
        Command::Migrate(arguments) => migrate::run(arguments),
        Command::Completions { shell } => completions(shell),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Admin(arguments) => admin::run(arguments),
        Command::Openapi => print(&format!("{:#}", crate::admin::openapi())),
        Command::Angen(AngenCommand::Schema) => print(&format!("{:#}", angen::schema())),
        Command::Rlink(RlinkCommand::ExportCertificate { directory, data_dir, single }) => {
            let paths = export_relay_certificate(&data_dir, single, &directory);
            paths.and_then(|[certificate, key]| {
                print(&format!("-sslCert {} -sslKey {}", certificate.display(), key.display()))
            })
        }
        Command::Vtgr(command) => vtgr::run(command),
        Command::CheckConfig { file } => check_config(&file),
        Command::Matrix(MatrixCommand::Decode { file, connection }) => {
            decode::run(&file, connection)
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("muster: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn check_config(file: &std::path::Path) -> anyhow::Result<()> {
    let text = Config::effective_text(file)?;
    let warning =
        preflight(&Config::load(Some(file))?).with_context(|| file.display().to_string())?;
    warning.into_iter().for_each(|warning| eprintln!("muster: warning: {warning:#}"));
    print(&text)
}

fn print(text: &str) -> anyhow::Result<()> {
    ignore_closed_pipe(writeln!(std::io::stdout(), "{}", text.trim_end()))
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "muster", &mut script);
    print(&String::from_utf8(script)?)
}

/// A reader that stops early, as `head` does, is no error.
fn ignore_closed_pipe(written: std::io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
