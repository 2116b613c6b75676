//! `muster admin`: each subcommand is one call of the admin API.

mod output;

use std::fs::File;
use std::io::{self, BufRead, Cursor, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use crate::admin::{self, Call, TableUpload, Upload};

#[derive(clap::Args)]
pub struct Arguments {
    /// The running server's data directory
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR, global = true)]
    data_dir: PathBuf,
    /// Print the API's JSON, for an error too
    #[arg(long, global = true)]
    json: bool,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT", default_value_t, hide_default_value = true, global = true)]
    reason: String,
    #[command(subcommand)]
    call: Call,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<()> {
    if let Call::AddAccount { password, .. } | Call::SetPassword { password, .. } =
        &mut arguments.call
    {
        *password = read_password()?;
    }
    match &arguments.call {
        Call::ImportAccounts { file, .. }
        | Call::ImportRelationships(TableUpload { file, .. })
        | Call::ImportBans(TableUpload { file, .. })
        | Call::ImportRatings(TableUpload { file, .. }) => {
            let table =
                std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            call(&arguments, Some((table.len() as u64, Box::new(Cursor::new(table)))))
        }
        Call::ImportRecordings(own) => import_recordings(&arguments, &own.files),
        _ => call(&arguments, None),
    }
}

/// A file that fails does not stop the others.
fn import_recordings(arguments: &Arguments, paths: &[PathBuf]) -> anyhow::Result<()> {
    let import = |path: &PathBuf| {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "not a regular file");
        call(arguments, Some((metadata.len(), Box::new(File::open(path)?))))
    };
    let failures = Vec::from_iter(paths.iter().filter_map(|path| {
        import(path).err().map(|error| format!("{}: {error:#}", path.display()))
    }));
    let (count, total) = (failures.len(), paths.len());
    ensure!(count == 0, "{count} of {total} files were not imported:\n{}", failures.join("\n"));
    Ok(())
}

/// Makes the call, and prints its answer.
fn call(arguments: &Arguments, upload: Option<Upload>) -> anyhow::Result<()> {
    let Arguments { data_dir, json, reason, call } = arguments;
    let unreachable =
        || format!("no running server answers in {} (see --data-dir)", data_dir.display());
    let mut response =
        admin::send(data_dir, call, reason, upload, *json).with_context(unreachable)?;
    if response.is_streamed {
        return super::ignore_closed_pipe(response.copy_body(&mut io::stdout()));
    }
    let mut body = Vec::new();
    response.copy_body(&mut body).with_context(unreachable)?;
    let answer: Value = serde_json::from_slice(&body).with_context(unreachable)?;
    let text = match response.is_success {
        _ if *json => answer.to_string(),
        true => output::describe(call, &answer),
        false => String::new(),
    };
    if !text.is_empty() {
        super::print(&text)?;
    }
    if !response.is_success {
        bail!(output::describe_error(&answer));
    }
    Ok(())
}

/// A password is never an argument, because other users can see the command line.
fn read_password() -> anyhow::Result<String> {
    if !io::stdin().is_terminal() {
        let line =
            io::stdin().lock().lines().next().context("standard input holds no password")??;
        return Ok(line.trim_start_matches('\u{FEFF}').to_owned());
    }
    let password = rpassword::prompt_password("Password: ")?;
    ensure!(password == rpassword::prompt_password("Again: ")?, "the passwords differ");
    Ok(password)
}
