//! Floods a server whose memory and descriptors are capped, while others play.
//!
//! Each flooding client has its own address, so no per-address limit helps.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_wire::matrix::{Channel, Data, Handshake, Mark};
use muster_wire::websocket::{Opcode, masked};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use socket2::{Domain, Socket, Type};

use crate::process::{Muster, Process};
use crate::udp::{Connected, Crowd, address_of};
use crate::{scenarios, table};

const MEMORY_BYTES: u64 = 512 << 20;
const DESCRIPTORS: u64 = 4096;
const CONFIG: &str =
    "ports.angen_plain = 0\nangen.load_test_logins = true\nlimits.buffer_megabytes = 64";
const NO_FLOOD: &str = "None";
const CROWD: usize = 3000;
const PLAY: &str = "journey --players 20 --seconds 4 --protocol mixed";
/// Lets the players connect before a flood that takes all the remaining descriptors.
const HEAD_START: Duration = Duration::from_secs(2);
const UPGRADE: &[u8] = b"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";

/// A flood runs until `is_over`, and returns how many bytes it sent.
type Flood = fn(&Process, &dyn Fn() -> bool) -> Result<usize>;

const FLOODS: [(&str, Flood); 11] = [
    (NO_FLOOD, |_, _| Ok(0)),
    ("Junk datagrams", |server, is_over| {
        datagrams(server, is_over, |out| {
            out.extend(std::iter::repeat_with(rand::random::<u8>).take(rand::random_range(1..200)))
        })
    }),
    ("POKEs from 65,000 addresses", |server, is_over| {
        datagrams(server, is_over, |out| Handshake::Poke { version: [0; 4] }.write(out))
    }),
    ("Matrix packets beyond a gap that never closes", beyond_a_gap),
    ("TLS handshakes that stop half-way", |server, is_over| {
        streams(server, "angen", CROWD, is_over, |_| {
            [&b"\x16\x03\x01\x40\x00\x01\x00\x3F\xFC"[..], &[3; 16_000]].concat()
        })
    }),
    ("HTTP bodies that stop a byte short", |server, is_over| {
        streams(server, "angen_http", CROWD, is_over, |_| {
            [
                &b"POST /api/ping HTTP/1.1\r\nHost: h\r\nContent-Length: 262144\r\n\r\n"[..],
                &[b' '; 262_143],
            ]
            .concat()
        })
    }),
    ("Lines with no end", |server, is_over| {
        streams(server, "spring", CROWD, is_over, |_| vec![b'a'; 65_000])
    }),
    ("Lines of a megabyte, and JSON nested 30,000 deep", |server, is_over| {
        streams(server, "angen_plain", 400, is_over, |_| {
            [[&[b'['; 30_000][..], b"\n"].concat().repeat(9), vec![b'a'; 1 << 20]].concat()
        })
    }),
    ("WebSocket messages of a megabyte, and nested 4,000 deep", |server, is_over| {
        let frames = [4000, 30_000, 1 << 20]
            .map(|size| masked(Opcode::Text, &vec![b'['; size], [0; 4]))
            .concat();
        streams(server, "liveview", 400, is_over, |_| [UPGRADE, &frames].concat())
    }),
    ("Players who ask for 12 MB each and never read", |server, is_over| {
        streams(server, "angen_plain", 300, is_over, |index| {
            let login = format!(r#"{{"name":"enfys/login","command":{{"name":"deaf{index}"}}}}"#);
            let put = format!(
                r#"{{"name":"account/put_settings","command":{{"settings":{{"a":"{}"}}}}}}"#,
                "x".repeat(16_000)
            );
            format!(
                "{login}\n{put}\n{}",
                "{\"name\":\"account/get_settings\",\"command\":{}}\n".repeat(750)
            )
            .into()
        })
    }),
    ("More silent connections than it has descriptors", |server, is_over| {
        std::thread::sleep(HEAD_START);
        streams(server, "liveview", DESCRIPTORS as usize + 500, is_over, |_| b"G".into())
    }),
];

pub fn run() -> Result<()> {
    table::head("Flood | Driver | Sent, MiB | Peak memory, MiB | The players' relay p99, ms");
    for (name, flood) in FLOODS {
        for muster in Muster::all().iter().take(2) {
            let (server, is_over) =
                (muster.start_in(tempfile::tempdir()?, CONFIG)?, AtomicBool::new(false));
            for (resource, limit) in
                [(Resource::Data, MEMORY_BYTES), (Resource::Nofile, DESCRIPTORS)]
            {
                prlimit(
                    Some(Pid::from_child(&server.child)),
                    resource,
                    Rlimit { current: Some(limit), maximum: Some(limit) },
                )?;
            }
            let (report, sent) = std::thread::scope(|scope| {
                let flooding = scope.spawn(|| flood(&server, &|| is_over.load(Relaxed)));
                let report = scenarios::run(PLAY, Some(&server));
                is_over.store(true, Relaxed);
                (report, flooding.join().expect("a panic has been reported"))
            });
            let (p99, sent) =
                (report?["latency_us"]["p99"].as_f64().unwrap_or(f64::NAN) / 1e3, sent?);
            ensure!((sent > 0) == (name != NO_FLOOD), "{name}: nothing was sent");
            let peak = server.usage()?.peak_resident_bytes;
            ensure!(peak < MEMORY_BYTES * 2 / 3, "{name}: it came close to the cap");
            // New players must be able to log in afterwards.
            scenarios::run("presence --players 2 --seconds 1", Some(&server))?;
            println!("| {name} | {} | {} | {} | {p99:.1} |", muster.io, sent >> 20, peak >> 20);
        }
    }
    Ok(())
}

fn datagrams(
    server: &Process,
    is_over: &dyn Fn() -> bool,
    write: fn(&mut Vec<u8>),
) -> Result<usize> {
    let (mut crowd, mut sent) = (Crowd::new(server.listener("matrix")?)?, 0);
    while !is_over() {
        for _ in 0..64 {
            crowd.queue(rand::random_range(0..65_000), |out| {
                let start = out.len();
                write(out);
                sent += out.len() - start;
            });
        }
        crowd.exchange()?.for_each(drop);
    }
    Ok(sent)
}

fn beyond_a_gap(server: &Process, is_over: &dyn Fn() -> bool) -> Result<usize> {
    let (mut crowd, mut sent, payload) = (Crowd::new(server.listener("matrix")?)?, 0, &[0; 1380]);
    let clients = crowd.connect(&[""; CROWD])?;
    for distance in (2..100).cycle().take_while(|_| !is_over()) {
        for (index, Connected { client, start, .. }) in clients.iter().enumerate() {
            for channel in [Channel::Matrix, Channel::Reliable] {
                crowd.queue(index, |out| {
                    out.extend(client.connection().expect("it is welcomed").id().0.to_be_bytes());
                    Data {
                        channel,
                        sequence: start.plus(distance),
                        mark: Mark::ORIGINAL,
                        split: false,
                        payload,
                    }
                    .write(out);
                });
                sent += payload.len();
            }
            if index % 16 == 0 {
                crowd.exchange()?.for_each(drop);
            }
        }
    }
    Ok(sent)
}

/// Each connection sends its script as fast as the server takes it, reads nothing, and stays open.
fn streams(
    server: &Process,
    listener: &str,
    count: usize,
    is_over: &dyn Fn() -> bool,
    script: impl Fn(usize) -> Vec<u8>,
) -> Result<usize> {
    let (address, mut open, mut sent) = (server.listener(listener)?, Vec::new(), 0);
    let mut waiting = 0..count;
    while !is_over() {
        let next_at = Instant::now() + Duration::from_millis(10);
        for index in waiting.by_ref().take(50) {
            let socket = Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?;
            socket.set_recv_buffer_size(4096)?;
            socket.bind(&SocketAddr::new(address_of(address, index), 0).into())?;
            // The socket does not block, so this only starts connecting.
            let _ = socket.connect(&address.into());
            open.push((TcpStream::from(socket), script(index)));
        }
        for (socket, unsent) in open.iter_mut().filter(|(_, unsent)| !unsent.is_empty()) {
            let count = socket.write(unsent).unwrap_or(0);
            *unsent = if count == 0 { std::mem::take(unsent) } else { unsent[count..].to_vec() };
            sent += count;
        }
        std::thread::sleep(next_at - Instant::now());
    }
    Ok(sent)
}
