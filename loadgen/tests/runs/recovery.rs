//! `--persevere`, behind a proxy that gets a seated player queued again.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Mutex;

use serde_json::Value;

use crate::support::{Server, run};

const JOIN: &str = "c.matchmaking.join_queue 1";
/// The two players meet again at once.
const QUEUE: &str = "[[queues]]\nid = 1\nname = 'duel'\npairing.avoid_rematch_seconds = 0";

fn lines(stream: &TcpStream) -> impl Iterator<Item = String> {
    BufReader::new(stream).lines().map_while(Result::ok)
}

/// Cuts a player's first connection as they join the queue. On their second, it repeats the join
/// when the ticket comes, and delivers the ticket with the ready check that follows. If `holds_ping`,
/// the player cannot know that their join was answered before then.
fn proxy(client: &TcpStream, server: &str, holds_ping: bool) {
    let server = &TcpStream::connect(server).unwrap();
    let writing = Mutex::new(());
    let send = |mut to: &TcpStream, line: &str| {
        let _turn = writing.lock();
        _ = to.write_all(format!("{line}\n").as_bytes());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut is_first, mut drops_ping) = (false, holds_ping);
            for line in lines(client) {
                is_first |= line.starts_with("REGISTER");
                if is_first && line == JOIN {
                    break;
                } else if line != "PING" || !std::mem::take(&mut drops_ping) {
                    send(server, &line);
                }
            }
            [client, server].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        });
        let (mut ticket, mut has_pong) = (None, holds_ping);
        let (mut has_repeated, mut first_check) = (false, None);
        for line in lines(server) {
            let is_check = line.starts_with("s.matchmaking.ready_check");
            has_pong |= line == "PONG";
            if line.starts_with("s.matchmaking.match_room") && !has_repeated {
                (ticket, has_repeated) = (Some(line), true);
                send(server, JOIN);
            } else if let Some(ticket) = ticket.take_if(|_| is_check) {
                send(client, &format!("{ticket}\n{line}"));
                if holds_ping {
                    send(server, "PING");
                }
            } else if is_check && !has_pong {
                first_check = Some(line);
            } else {
                send(client, &line);
                first_check.take_if(|_| has_pong).iter().for_each(|check| send(client, check));
            }
        }
    });
}

fn journey(holds_ping: bool) -> Value {
    let (server, listener) = (Server::start(QUEUE), TcpListener::bind("127.0.0.2:0").unwrap());
    let spring = server.listener("spring").to_owned();
    let file = server.edited_ready_file(&spring, &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for client in listener.incoming() {
            let spring = spring.clone();
            std::thread::spawn(move || proxy(&client.unwrap(), &spring, holds_ping));
        }
    });
    run(&format!("journey --players 2 --seconds 1 --persevere --ready-file {}", file.display())).1
}

#[test]
fn a_join_that_crosses_the_ticket_is_no_violation() {
    let report = journey(true);
    assert!(report["completed"] == 2 && report["violations"] == 0, "{report}");
    assert!(report["retries"].as_u64() >= Some(2), "{report}");
}

#[test]
fn a_ready_check_that_the_player_did_not_cause_is_one() {
    let report = journey(false);
    assert_eq!(report["violations_by_kind"]["two_matches"], 2, "{report}");
}
