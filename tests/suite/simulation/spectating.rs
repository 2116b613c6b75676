//! A producer who numbers its calls, and spectators who must get each once and in order.

use muster_wire::websocket::{Opcode, masked};
use serde_json::{Value, json};

use super::stage::{STEPS_PER_SECOND, Shared, Socket, pause};
use crate::liveview::bench::{Frame, PASSWORD, UPGRADE, line, opening, read_frames, rpcs};
use crate::support::listeners::LIVEVIEW;

/// Of each lobby. It ends before anyone has to answer a ping.
const STEPS: u32 = 20 * STEPS_PER_SECOND;

struct Viewer {
    socket: Socket,
    id: String,
    expected: Option<u64>,
}

pub async fn watch(stage: Shared) {
    for lobby in 1_u32.. {
        if stream(&stage, &lobby.to_string()).await.is_some() {
            stage.borrow_mut().ledger.finishers.insert("the live view".into());
        }
    }
}

async fn stream(stage: &Shared, lobby: &str) -> Option<()> {
    let request = "POST /api/auth/token HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer p0\r\n\r\n";
    let token = Socket::request(stage, LIVEVIEW, request).await?["token"].take();
    let (producer, mut spectators) = (Viewer::open(stage).await?, Vec::new());
    producer.send(PASSWORD);
    producer.send(&opening(lobby, false, true));
    for number in 0..STEPS {
        if [10, 20, 30].contains(&number) {
            let spectator = spectators.push_mut(Viewer::open(stage).await?);
            spectator.call("setUser", json!([token]));
            spectator.call("subscribe", json!([lobby]));
        }
        producer.send(&line(Some(lobby), "Plane.Count#1", json!([number])));
        pause(1).await;
        producer.socket.read()?;
        spectators.iter_mut().try_for_each(Viewer::read)?;
    }
    spectators.iter().all(|one| one.expected == Some(STEPS.into())).then_some(())
}

impl Viewer {
    async fn open(stage: &Shared) -> Option<Self> {
        let socket = Socket::open(stage, LIVEVIEW);
        socket.write(UPGRADE.as_bytes());
        let greeting = String::from_utf8_lossy(&socket.next_bytes().await?).into_owned();
        Some(Self { socket, id: greeting.split('"').nth(3)?.to_owned(), expected: None })
    }

    fn send(&self, text: &str) {
        self.socket.write(&masked(Opcode::Text, text.as_bytes(), [1, 2, 3, 4]));
    }

    fn call(&self, method: &str, args: Value) {
        self.send(&line(None, &format!("Client.{method}#{}", self.id), args));
    }

    fn read(&mut self) -> Option<()> {
        for frame in read_frames(&mut self.socket.read()?) {
            let Frame::Binary(chunk) = frame else { continue };
            for call in rpcs(&chunk).iter().filter(|call| call["method"] == "Count") {
                let number = call["args"][0].as_u64().unwrap();
                let expected = self.expected.replace(number + 1).unwrap_or(number);
                assert_eq!(
                    number, expected,
                    "a spectator's call is lost, repeated or out of order"
                );
            }
        }
        Some(())
    }
}
