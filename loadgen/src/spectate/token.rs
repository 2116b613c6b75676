//! The one viewer token that all spectators share.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use crate::net::{Identity, LobbyClients, Notice, Protocol, Reactor, Request};
use crate::target::Target;

pub fn obtain(target: &Target, patience: Duration) -> anyhow::Result<String> {
    let identity = target.accounts.identity(0);
    register(target, &identity, patience).context("cannot register an account")?;
    fetch(target, &identity, patience).context(if target.is_throwaway() {
        "cannot get a viewer token"
    } else {
        "cannot get a viewer token (the generator needs `liveview.tls = false`)"
    })
}

fn register(target: &Target, identity: &Identity, patience: Duration) -> anyhow::Result<()> {
    let (mut reactor, mut lobbies) =
        (Reactor::new()?, LobbyClients::new(target.lobby_listeners()?, 1, 0));
    lobbies.connect(&reactor, 0, Protocol::Spring, 0)?;
    lobbies.send(0, Request::Register(identity));
    let (deadline, mut answer) = (Instant::now() + patience, None);
    while answer.is_none() && Instant::now() < deadline {
        for (_, has_hung_up) in reactor.wait(deadline)? {
            lobbies.serve(0, has_hung_up, |notice| _ = answer.get_or_insert(notice));
        }
    }
    match answer {
        Some(Notice::Registered) => Ok(()),
        Some(Notice::Refused(why) | Notice::Closed(why)) => bail!(why),
        _ => bail!("no answer"),
    }
}

fn fetch(target: &Target, identity: &Identity, patience: Duration) -> anyhow::Result<String> {
    let server = target.listener("liveview")?;
    let mut stream = TcpStream::connect_timeout(&server, patience)?;
    stream.set_read_timeout(Some(patience))?;
    let form = format!("name={}&password={}", identity.name, identity.password);
    // With HTTP/1.0 the body is never chunked, and ends with the connection.
    let request = format!(
        "POST /api/auth/token HTTP/1.0\r\nHost: {server}\r\n\
         Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n{form}",
        form.len()
    );
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").context("no answer")?;
    let status = head.lines().next().unwrap_or_default();
    ensure!(status.split(' ').nth(1) == Some("200"), "{status}");
    let body = serde_json::from_str::<Value>(body)?;
    Ok(body["token"].as_str().context("the answer holds none")?.to_owned())
}
