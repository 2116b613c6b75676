//! Clients behind `limits.trusted_proxies`.

use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use socket2::{Domain, Socket, Type};

use crate::admin::Operated;
use crate::rlink::client::{login_request, post, read_response, start_tls};
use crate::support::listeners::{ANGEN_HTTP, SPRING};
use crate::support::live::{LiveLobby, PATIENCE};
use crate::support::simulated::Simulated;
use crate::support::tls::Secure;
use crate::support::{free_port, seconds, skips, until};

const TRUSTING: &str = "limits.trusted_proxies = ['10.0.0.0/8']\n";
const PROXY: [u8; 4] = [10, 1, 1, 1];
const HAPROXY_CONFIG: &str = include_str!("../../docs/deploy/haproxy.cfg");

fn header(client: u8) -> String {
    format!("PROXY TCP4 203.0.113.{client} 198.51.100.7 1000 8200\r\n")
}

/// The line that accepts or refuses Ada's login.
fn log_in(simulated: &mut Simulated, from: [u8; 4], header: &str, password: &str) -> String {
    let line = simulated.connect_from(from.into(), SPRING);
    let text = format!("{header}LOGIN ada {password} 0 * test\n");
    text.as_bytes().chunks(7).for_each(|piece| simulated.write(line, piece));
    let is_verdict = |own: &String| own.starts_with("ACCEPTED") || own.starts_with("DENIED");
    let verdict = simulated.read(line).into_iter().rfind(is_verdict).unwrap();
    simulated.server.reset(line);
    verdict
}

#[test]
fn wrong_passwords_lock_out_their_sender_and_only_a_proxy_can_name_another() {
    let mut simulated = Simulated::seeded(TRUSTING, &["ada"]);
    for (from, guilty) in [(PROXY, header(1)), ([192, 0, 2, 9], header(2))] {
        let verdicts = [(); 20].map(|()| log_in(&mut simulated, from, &guilty, "wrong"));
        assert_ne!(verdicts[0], verdicts[19]);
        assert_eq!(log_in(&mut simulated, from, &guilty, "secret"), verdicts[19]);
    }
    assert!(log_in(&mut simulated, [192, 0, 2, 9], &header(3), "secret").starts_with("DENIED"));
    assert_eq!(log_in(&mut simulated, PROXY, &header(2), "secret"), "ACCEPTED ada");
}

#[test]
fn a_program_on_the_proxys_host_needs_no_header_and_a_broken_header_is_refused() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    assert!(simulated.reload(TRUSTING).is_empty());
    assert_eq!(log_in(&mut simulated, PROXY, "", "secret"), "ACCEPTED ada");
    let [silent, slow, broken, late] =
        [(); 4].map(|()| simulated.connect_from(PROXY.into(), SPRING));
    simulated.write(slow, b"PROXY TCP4 ");
    simulated.write(broken, b"PROXY TCP4 a b c d\r\n");
    assert!(simulated.read(silent).is_empty());
    simulated.wait(seconds(3));
    assert!(simulated.read_one(silent).starts_with("TASSERVER"));
    simulated.send(silent, "PING");
    simulated.write(late, header(1).as_bytes());
    assert_eq!(
        [silent, slow, broken, late].map(|line| simulated.server.is_closed(line)),
        [false, true, true, true]
    );
    assert_eq!(simulated.server.counters().get("proxy_headers_refused"), 3);
}

#[test]
fn clients_who_share_an_http_connection_have_limits_of_their_own() {
    for limit in ["http_requests_per_address_per_minute = 3", "allowance_percent = 1"] {
        let mut simulated = Simulated::new(&format!("{TRUSTING}limits.{limit}"));
        let shared = simulated.connect_from(PROXY.into(), ANGEN_HTTP);
        let mut status = |forwarded: &str| {
            let request = format!(
                "POST /api/enfys/start HTTP/1.1\r\nHost: x\r\nX-Forwarded-For: {forwarded}\r\n\r\n"
            );
            simulated.write(shared, request.as_bytes());
            String::from_utf8(simulated.server.read(shared)[9..12].to_vec()).unwrap()
        };
        let forged = |number| format!("192.0.2.{number}, 203.0.113.1");
        assert_eq!(status(&forged(0)), "201");
        assert!((1..250).any(|number| status(&forged(number)) == "429"), "{limit}");
        assert_eq!(status("203.0.113.2"), "201");
    }
}

#[test]
fn unfinished_requests_count_as_their_clients_connections() {
    let mut simulated = Simulated::new(&format!("{TRUSTING}limits.connections_per_address = 2"));
    let begin = |simulated: &mut Simulated, client| {
        let line = simulated.connect_from(PROXY.into(), ANGEN_HTTP);
        let head = "POST /api/ping HTTP/1.1\r\nHost: x\r\nContent-Length: 1";
        simulated.write(
            line,
            format!("{head}\r\nX-Forwarded-For: 203.0.113.{client}\r\n\r\n").as_bytes(),
        );
        line
    };
    let lines = [1, 1, 1, 2].map(|client| begin(&mut simulated, client));
    assert_eq!(lines.map(|line| simulated.server.is_closed(line)), [false, false, true, false]);
    simulated.write(lines[0], b"x");
    let next = begin(&mut simulated, 1);
    assert!(!simulated.server.is_closed(next));
}

#[test]
fn one_client_of_a_proxy_cannot_fill_the_admin_port() {
    let own = Operated::start("limits.trusted_proxies = ['127.0.0.1']");
    let health_for = |client| own.request("GET", "/livez", &[("X-Forwarded-For", client)], &[]).0;
    let _unfinished = [(); 100].map(|()| {
        let mut slow = LiveLobby::connect(own.server.listener("admin"));
        slow.send(
            "POST /api/sign-in HTTP/1.0\r\nX-Forwarded-For: 192.0.2.1\r\nContent-Length: 9\r\n\r",
        );
        slow
    });
    until(|| health_for("192.0.2.1") == 429);
    assert_eq!(health_for("192.0.2.2"), 200);
}

struct HaProxy(Child);

impl HaProxy {
    /// Returns once it listens on `port`.
    fn start(config: &str, port: u16) -> Option<Self> {
        let mut command = Command::new("haproxy");
        command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin");
        let Ok(mut child) = command.args(["-f", "/dev/stdin"]).stdin(Stdio::piped()).spawn() else {
            skips::skip("haproxy");
            return None;
        };
        child.stdin.take().unwrap().write_all(config.as_bytes()).unwrap();
        let own = Self(child);
        until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
        Some(own)
    }
}

impl Drop for HaProxy {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn connect_from(host: u8, port: u16) -> LiveLobby {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, host], 0)).into()).unwrap();
    socket.connect(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    LiveLobby(BufReader::new(socket.into()))
}

#[test]
fn behind_haproxy_with_the_documented_configuration_the_server_sees_each_client() {
    let own = Operated::start("limits.trusted_proxies = ['127.0.0.1']\nports.rlink = 443");
    let defaults = muster::server::Config::default().ports.0;
    let mut hosts = 2..;
    for (way, sections) in
        [("send-proxy-v2", ""), ("send-proxy", ""), ("", "mode http\noption forwardfor\n")]
    {
        let listeners =
            ["spring", "spring_tls", "angen", "angen_http", "liveview", "admin", "rlink"];
        let ports = listeners.map(|_| free_port());
        let admin = "\nlisten admin\nbind :::8080 v4v6\nserver muster 192.0.2.10:8080\n";
        let config = HAPROXY_CONFIG.replace("send-proxy-v2", way) + admin + sections;
        let config = listeners.iter().zip(ports).fold(config, |config, (&name, port)| {
            let bind = format!(":::{} v4v6", defaults[name]);
            let server = format!("192.0.2.10:{}", defaults[name]);
            assert!(config.contains(&bind) && config.contains(&server), "{name}");
            let config = config.replace(&bind, &format!("127.0.0.1:{port}"));
            config.replace(&server, &own.server.listener(name).to_string())
        });
        let Some(_haproxy) = HaProxy::start(&config, ports[5]) else { return };
        let mut is_logged_from_its_host = |act: &dyn Fn(u8)| {
            let host = hosts.next().unwrap();
            act(host);
            own.server.wait_for_log(&format!("address=\"127.0.0.{host}\""));
        };
        let secure = |host, port| {
            let certificate = own.path("data/certificate.pem");
            Secure::over(connect_from(host, port), &certificate, &rustls::version::TLS13)
        };

        is_logged_from_its_host(&|host| {
            let mut client = connect_from(host, ports[5]);
            client.send(
                "POST /api/sign-in?name=x&password=y HTTP/1.0\r\nX-Forwarded-For: 192.0.2.1\r\n\r",
            );
            client.wait_for("HTTP/1.0 401");
        });
        if way.is_empty() {
            continue;
        }
        is_logged_from_its_host(&|host| {
            let mut client = connect_from(host, ports[0]);
            client.wait_for("TASSERVER");
            client.send("LOGIN x y 0 * test");
            client.wait_for("DENIED");
        });
        is_logged_from_its_host(&|host| {
            let mut client = secure(host, ports[1]);
            client.send("LOGIN x y 0 * test");
            while !client.line().starts_with("DENIED") {}
        });
        is_logged_from_its_host(&|host| {
            let mut client = secure(host, ports[2]);
            let command = json!({ "name": "x", "password": "y", "user_agent": "test" });
            client.send(
                &json!({ "name": "auth/get_token", "command": command, "message_id": "1" })
                    .to_string(),
            );
            while !client.line().contains("system/failure") {}
        });
        is_logged_from_its_host(&|host| {
            let mut client = connect_from(host, ports[3]);
            let form = "email=x@example.org&password=y&user_agent=test";
            client.send(&post("/api/request_token", form));
            client.wait_for("HTTP/1.1 ");
        });
        is_logged_from_its_host(&|host| {
            let socket = connect_from(host, ports[6]).0.into_inner();
            let mut client = start_tls(socket, &own.path("data/rlink-root.pem"));
            client.write_all(login_request(host.into(), "").as_bytes()).unwrap();
            assert_eq!(read_response(BufReader::new(client)).unwrap().0, 200);
        });
        is_logged_from_its_host(&|host| {
            let mut client = connect_from(host, ports[4]);
            client.send(
                "POST /api/auth/token HTTP/1.0\r\nContent-Length: 17\r\n\r\nname=x&password=y",
            );
            client.wait_for("HTTP/1.1 401");
        });
    }
}

#[test]
fn a_header_may_share_a_segment_with_the_start_of_tls() {
    let own = Operated::start("limits.trusted_proxies = ['127.0.0.1']");
    let plain = LiveLobby::connect(own.server.listener("spring_tls"));
    let mut client =
        Secure::over(plain, &own.path("data/certificate.pem"), &rustls::version::TLS13);
    let (mut first, stream) = (header(1).into_bytes(), client.0.get_mut());
    stream.conn.write_tls(&mut first).unwrap();
    stream.sock.write_all(&first).unwrap();
    let mut greeting = [0; 9];
    client.0.read_exact(&mut greeting).unwrap();
    assert_eq!(&greeting, b"TASSERVER");
}
