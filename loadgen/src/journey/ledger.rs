//! Logs what the server has confirmed, one JSON object a line, to be checked against its store
//! afterwards.

use std::fs::File;
use std::io::{LineWriter, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::Context;
use serde_json::{Value, json};

use crate::net::RoomTicket;

pub struct Ledger(Option<Mutex<LineWriter<File>>>);

impl Ledger {
    pub fn create(path: Option<&Path>) -> anyhow::Result<Self> {
        let create = |path: &Path| {
            File::create(path).with_context(|| format!("cannot write {}", path.display()))
        };
        Ok(Self(path.map(create).transpose()?.map(LineWriter::new).map(Mutex::new)))
    }

    pub fn registered(&self, name: &str) {
        self.write(json!({ "event": "registered", "name": name }));
    }

    /// `event` is `matched`, `receipt` or `room_lost`.
    pub fn in_room(&self, event: &str, ticket: &RoomTicket) {
        self.write(json!({ "event": event, "match": ticket.match_id, "room": ticket.address }));
    }

    fn write(&self, mut entry: Value) {
        if let Some(file) = &self.0 {
            entry["unix_millis"] =
                json!(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
            let mut file = file.lock().expect("no other write has failed");
            writeln!(file, "{entry}").expect("the ledger can be written");
        }
    }
}
