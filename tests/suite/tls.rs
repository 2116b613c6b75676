//! TLS on both drivers, against a client that checks the certificate.

use std::io::Read;
use std::net::Shutdown;
use std::process::Command;

use muster::server::{Config, self_signed};
use rustix::process::Signal;
use rustls::StreamOwned;
use rustls::version::{TLS12, TLS13};

use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};
use crate::support::skips;
use crate::support::tls::Secure;

#[test]
fn stls_upgrades_discards_injected_text_and_allows_tokens() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let server =
            Process::start(Command::new(MUSTER), directory.path(), &[&format!("--io={io}")])
                .unwrap();
        let certificate = directory.path().join("data/certificate.pem");
        let mut plain = LiveLobby::connect(server.listener("spring"));
        plain.send("REGISTER ada X03MO1qnZdYdgyfeuILPmQ== ada@example\nc.user.get_token_by_name ada\tpassword\nSTLS\n#1 PING");
        assert!(plain.wait_for("NO").ends_with("\tcannot get token over insecure connection"));
        assert_eq!(plain.wait_for("OK"), "OK cmd=STLS");

        let mut secure = Secure::over(plain, &certificate, &TLS13);
        secure.send("c.user.get_token_by_name ada\nc.user.get_token_by_name ada\twrong\nc.user.get_token_by_email ada@example\tpassword");
        assert!(secure.line().starts_with("TASSERVER"));
        assert!(
            secure.line().ends_with("\tbad format")
                && secure.line().ends_with("\tinvalid credentials")
        );
        let token =
            secure.line().strip_prefix("s.user.user_token ada@example\t").unwrap().to_owned();

        let mut direct =
            Secure::over(LiveLobby::connect(server.listener("spring_tls")), &certificate, &TLS12);
        direct.send(&format!("c.user.login wrong\ttest\nc.user.login {token}\ttest\nEXIT"));
        // This fails unless the server ends with a close_notify.
        let mut rest = String::new();
        direct.0.read_to_string(&mut rest).unwrap();
        assert!(
            rest.contains("\nDENIED token_login_failed\nACCEPTED ada\n")
                && rest.ends_with("LOGININFOEND\n"),
            "{rest}"
        );
    }
}

#[test]
fn a_line_that_comes_with_the_end_of_the_handshake_and_a_hang_up_is_answered() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let server =
            Process::start(Command::new(MUSTER), directory.path(), &[&format!("--io={io}")])
                .unwrap();
        let plain = LiveLobby::connect(server.listener("spring_tls"));
        let mut secure =
            Secure::over(plain, &directory.path().join("data/certificate.pem"), &TLS13);
        let StreamOwned { conn: connection, sock: socket } = secure.0.get_mut();
        connection.write_tls(socket).unwrap();
        while connection.is_handshaking() {
            assert!(connection.read_tls(socket).unwrap() > 0);
            connection.process_new_packets().unwrap();
        }

        server.signal(Signal::STOP);
        secure.send("PING");
        secure.0.get_ref().sock.shutdown(Shutdown::Write).unwrap();
        server.signal(Signal::CONT);
        let mut rest = String::new();
        secure.0.read_to_string(&mut rest).unwrap();
        assert!(rest.ends_with("\nPONG\n"), "{rest}");
    }
}

#[test]
fn an_operators_certificate_is_served_and_large_frames_pass() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let (chain, key) = self_signed(&Config::default()).unwrap();
        for (name, text) in [
            ("own.pem", &*chain),
            ("own.key", &format!("\u{FEFF}{key}")),
            ("muster.toml", "[tls]\ncertificate = 'own.pem'\nkey = 'own.key'"),
        ] {
            std::fs::write(directory.path().join(name), text).unwrap();
        }
        let options = [&format!("--io={io}"), "--config=muster.toml"];
        let server = Process::start(Command::new(MUSTER), directory.path(), &options).unwrap();

        let mut clear = LiveLobby::connect(server.listener("angen"));
        clear.send(r#"{"name":"system/ping","command":{}}"#);
        let mut answer = Vec::new();
        clear.0.read_to_end(&mut answer).unwrap();
        assert_eq!(answer[0], 21, "an alert record");

        let mut secure = Secure::over(
            LiveLobby::connect(server.listener("angen")),
            &directory.path().join("own.pem"),
            &TLS13,
        );
        let id = "x".repeat(60_000);
        (0..20).for_each(|_| {
            secure.send(&format!(r#"{{"name":"system/ping","command":{{}},"message_id":"{id}"}}"#))
        });
        assert!((0..20).all(|_| secure.line()
            == format!(r#"{{"name":"system/pong","message":{{}},"message_id":"{id}"}}"#)));

        drop(server);
        std::fs::write(
            directory.path().join("own.key"),
            self_signed(&Config::default()).unwrap().1,
        )
        .unwrap();
        let log = Process::start(Command::new(MUSTER), directory.path(), &options).err().unwrap();
        assert!(log.contains("cannot use own.pem with own.key"), "{log}");
    }
}
