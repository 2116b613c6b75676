//! TCP connections that an upgrade finds in the middle of something.

use std::io::{BufRead, Write};
use std::sync::Arc;

use muster_engine::crypto_provider;
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};

use super::upgrade;
use crate::admin::Operated;
use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};
use crate::support::skips;
use crate::support::tls::Secure;

const CONFIG: &str = "
    limits = { exempt_addresses = ['127.0.0.1'], login_seconds = 600, tcp_backlog_bytes = 100_000_000 }
    angen.commands_per_minute = 10_000_000
";

fn ping(number: usize, padding: usize) -> String {
    let id = format!("{number}{}", " ".repeat(padding));
    json!({ "name": "system/ping", "command": {}, "message_id": id }).to_string()
}

#[track_caller]
fn assert_pong(line: &str, number: usize) {
    let pong: Value = serde_json::from_str(line).unwrap();
    assert_eq!(pong["message_id"].as_str().map(str::trim), Some(&*number.to_string()), "{line}");
}

/// A client for each cipher suite, with TLS 1.3's three first.
fn connect_with_every_cipher(own: &Operated) -> Vec<Secure> {
    let suites = crypto_provider().cipher_suites.clone().into_iter();
    let usable = suites.filter(|suite| !format!("{suite:?}").contains("RSA"));
    let mut clients = Vec::from_iter(usable.map(|suite| {
        let provider =
            CryptoProvider { cipher_suites: vec![suite], ..(*crypto_provider()).clone() };
        let plain = LiveLobby::connect(own.server.listener("angen"));
        Secure::with(Arc::new(provider), plain, &own.path("data/certificate.pem"), suite.version())
    }));
    assert_eq!(clients.len(), 6);
    for client in &mut clients {
        client.send(&ping(0, 0));
        assert_pong(&client.line(), 0);
    }
    clients
}

#[test]
fn tls_goes_on_with_every_cipher_even_in_the_middle_of_a_record() {
    let own = Operated::start(CONFIG);
    let mut clients = connect_with_every_cipher(&own);
    // The cuts are in a record's header and in its body. The first upgrade starts from rustls.
    for (number, cut) in [(1, 3), (2, 20), (3, 3)] {
        let rests = Vec::from_iter(clients.iter_mut().map(|client| {
            let (stream, mut record) = (client.0.get_mut(), Vec::new());
            writeln!(stream.conn.writer(), "{}", ping(number, 0)).unwrap();
            while stream.conn.write_tls(&mut record).unwrap() > 0 {}
            stream.sock.write_all(&record[..cut]).unwrap();
            record.split_off(cut)
        }));
        upgrade(&own);
        for (client, rest) in clients.iter_mut().zip(rests) {
            client.0.get_mut().sock.write_all(&rest).unwrap();
            assert_pong(&client.line(), number);
        }
    }
    let (mut closing, mut forging) = (clients.split_off(3), clients);
    for client in &mut closing {
        // Many records in each direction, and then an orderly close.
        client.send(&Vec::from_iter((0..500).map(|number| ping(number, 50))).join("\n"));
        client.0.get_mut().conn.send_close_notify();
        (0..500).for_each(|number| assert_pong(&client.line(), number));
        assert_eq!(client.0.read_line(&mut String::new()).unwrap(), 0);
    }
    for client in &mut forging {
        client.0.get_mut().sock.write_all(&[&[23, 3, 3, 0, 40][..], &[7; 40]].concat()).unwrap();
        assert_eq!(client.0.read_line(&mut String::new()).unwrap(), 0);
    }
}

#[test]
fn a_client_may_change_its_keys_before_and_after_an_upgrade() {
    let own = Operated::start(CONFIG);
    let mut clients = connect_with_every_cipher(&own);
    clients.truncate(3);
    for _ in 0..3 {
        for client in &mut clients {
            // Several requests in a row get one answer, so the two sides' keys age differently.
            for (number, requests) in [(1, 1), (2, 3)] {
                (0..requests).for_each(|_| client.0.get_mut().conn.refresh_traffic_keys().unwrap());
                client.send(&ping(number, 0));
                assert_pong(&client.line(), number);
            }
            // This one's answer is still owed when the upgrade comes.
            client.0.get_mut().conn.refresh_traffic_keys().unwrap();
            client.0.get_mut().flush().unwrap();
        }
        upgrade(&own);
    }
}

#[test]
fn output_that_waits_for_a_slow_reader_and_half_a_line_are_kept() {
    const COUNT: usize = 100_000;
    for io in skips::drivers() {
        let command = Process::after_shell(&format!("set -- \"$@\" --io={io}"), MUSTER);
        let own = Operated::start_by(command, CONFIG);
        let mut client = LiveLobby::connect(own.server.listener("angen_plain"));
        // The answers are more than the kernel's buffers hold.
        client.send(&Vec::from_iter((0..COUNT).map(|number| ping(number, 50))).join("\n"));
        let last = ping(COUNT, 0);
        client.0.get_mut().write_all(&last.as_bytes()[..10]).unwrap();
        upgrade(&own);
        client.send(&last[10..]);
        for (number, line) in (0..=COUNT).zip(client.0.lines()) {
            assert_pong(&line.unwrap(), number);
        }
    }
}

#[test]
fn a_handshake_that_never_ends_is_cut_off_and_holds_nothing_up() {
    let own = Operated::start(CONFIG);
    let mut stalled = LiveLobby::connect(own.server.listener("spring"));
    stalled.send("STLS");
    stalled.wait_for("OK cmd=STLS");
    upgrade(&own);
    assert_eq!(stalled.0.read_line(&mut String::new()).unwrap(), 0);
}
