//! What the first process becomes after an upgrade. A container, a shell or a service manager takes
//! its end for the server's, so it stays, passes signals on, and ends as the server does.
//!
//! Its link to the server is a socket, which each build passes to the next. Signals go down it as
//! one byte each, and each new server's process id comes up it. No release may change that.

use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use signal_hook::iterator::Signals;

use muster_engine::set_signals_blocked;

/// Set in the environment of a supervisor, whose standard input is the link.
const VARIABLE: &str = "MUSTER_SUPERVISING";
pub const FORWARDED: [i32; 4] = [SIGHUP, SIGINT, SIGTERM, SIGUSR2];

pub fn is_wanted() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

/// Tells the supervisor which process serves. Do so before the last one exits.
pub fn name_server(mut link: &UnixStream, pid: u32) {
    // A supervisor that has been killed needs to know nothing.
    let _ = link.write_all(&pid.to_le_bytes());
}

/// Runs this program afresh, which frees all that the server held. Signals must be blocked, so that
/// they wait for it. It returns only if that fails.
pub fn become_supervisor(link: UnixStream) -> std::io::Error {
    // Later servers are the children of servers that exit.
    if let Err(error) = set_child_subreaper(Some(getpid())) {
        return error.into();
    }
    let (mut arguments, mut command) = (std::env::args_os(), Command::new("/proc/self/exe"));
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    command.env(VARIABLE, "1").stdin(OwnedFd::from(link)).exec()
}

pub fn run() -> anyhow::Result<ExitCode> {
    let mut signals = Signals::new(FORWARDED.into_iter().chain([SIGCHLD]))?;
    set_signals_blocked(&FORWARDED, false);
    rustix::thread::set_name(c"muster-super")?;
    let mut link = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    link.set_nonblocking(true)?;
    let (mut server, mut pid) = (0, [0; 4]);
    loop {
        while let Some((child, status)) = wait(WaitOptions::NOHANG)? {
            while link.read_exact(&mut pid).is_ok() {
                server = i32::from_le_bytes(pid);
            }
            if child.as_raw_pid() == server {
                // As a shell reports a death by a signal.
                let code =
                    status.exit_status().or(status.terminating_signal().map(|one| 128 + one));
                return Ok(ExitCode::from(code.unwrap_or(1) as u8));
            }
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            // If the server has ended, the next look at the children shows it.
            let _ = link.write_all(&[signal as u8]);
        }
    }
}
