//! Replaces this process's server with the program that is now at its path, and then gets out of
//! the way.

use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::Context;

use super::logging::Log;
use super::signals::Orders;
use super::supervisor::{become_supervisor, name_server};
use crate::server::{Server, UpgradeRequest};
use muster_model::Principal;

/// Returns only if the upgrade has failed, and the server serves on.
pub fn upgrade(
    server: Server,
    request: Option<UpgradeRequest>,
    supervisor: Option<&UnixStream>,
    orders: &mut Orders,
    log: &Log,
) -> Server {
    let by = request.as_ref().map_or_else(Principal::operator, |own| own.by.clone());
    // The operator may have stopped waiting.
    let answer = |outcome| _ = request.map(|own| own.outcome.try_send(outcome));
    let start = || {
        // The first process makes the link, and keeps its other end.
        let (link, supervisor_end) = match supervisor {
            Some(link) => (link.try_clone()?, None),
            None => UnixStream::pair().map(|(one, other)| (one, Some(other)))?,
        };
        let successor = server.hand_over_to(own_command(), by, &link, || orders.is_stopping())?;
        name_server(&link, successor.pid);
        anyhow::Ok((successor, supervisor_end))
    };
    tracing::info!("upgrading");
    let (successor, supervisor_end) = match start() {
        Ok(started) => started,
        Err(error) => {
            tracing::error!("nothing was upgraded: {error:#}");
            answer(Err(error.context("Nothing was upgraded")));
            return server;
        }
    };

    let outcome = successor.wait_until_serving();
    match &outcome {
        Ok(own) => tracing::info!(
            "upgraded: process {} serves, after a pause of {} ms",
            own.pid,
            own.pause_ms
        ),
        Err(error) => tracing::error!("the new build failed after it took over: {error:#}"),
    }
    answer(outcome.context("The new build failed after it took over, so the server has stopped"));
    server.retire();
    successor.pass_on(&orders.close());
    log.flush();
    let Some(supervisor_end) = supervisor_end else { std::process::exit(0) };
    eprintln!("muster: cannot stay as the supervisor: {}", become_supervisor(supervisor_end));
    std::process::exit(1)
}

/// The command that started this process. Its first word is looked up again, so a symbolic link
/// that has been moved meanwhile is followed.
fn own_command() -> Command {
    let mut words = std::env::args_os();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}
