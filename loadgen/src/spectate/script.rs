//! The game that the producer streams. Each RPC is computed from its sequence number, so a receiver
//! can check it.

use std::ops::Range;

use muster_wire::vtgr;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// How many entities are alive between two batches.
const ENTITIES: u64 = 25;
/// An instantiation and a spawn for each of the first entities.
const OPENING_RPCS: u64 = 2 * ENTITIES;
/// Every batch replaces one entity, so a late-join state that is one batch off is detected.
const BATCH_RPCS: u64 = 3 + ENTITIES;
/// No entity lives for more RPCs than this.
const LIFETIME_RPCS: u64 = OPENING_RPCS + (ENTITIES + 1) * BATCH_RPCS;

#[derive(Clone, Copy, Debug)]
enum Act {
    Instantiate,
    Spawn,
    Destroy,
    Update,
}

#[derive(Clone, Debug)]
pub struct Script {
    pub lobby: String,
}

impl Script {
    /// The lobby-list RPCs that open the lobby.
    pub fn announcement(&self) -> [Value; 4] {
        let of_lobby = |method, args| rpc("VTOLLobby", method, &self.lobby, args);
        let host = "76561198000000001";
        [
            json!({ "className": "Application", "method": "CreateLobby", "args": [self.lobby] }),
            of_lobby("UpdateMissionInfo", json!(["Load", "load", "load", "built-in", "sea", true])),
            of_lobby(
                "UpdateLobbyInfo",
                json!(["muster-loadgen", "Load", 1, 16, false, true, [], host, "Host", true, ""]),
            ),
            of_lobby("UpdateLobbyStatus", json!([0])),
        ]
    }

    /// The sequence number is an extra last argument, which a real viewer ignores.
    pub fn rpc(&self, sequence: u64) -> Value {
        let (act, entity) = act_at(sequence);
        let mut random = SmallRng::seed_from_u64(sequence);
        // Multiples of 1/16 pass through the codec unchanged, whichever precision it picks.
        let mut vector = |limit: i32| {
            let axes =
                [(); 3].map(|()| f64::from(random.random_range(-16 * limit..16 * limit)) / 16.0);
            vtgr::Value::Vector(axes)
        };
        let of_handler = |method, args| rpc("MessageHandler", method, &self.lobby, args);
        let of_entity = |method, args| rpc("AIAirVehicle", method, &entity.to_string(), args);
        match act {
            Act::Instantiate => of_handler(
                "NetInstantiate",
                json!([entity, "0", "Units/ASF-30", vector(90_000), vector(180), true, sequence]),
            ),
            Act::Spawn => of_entity("Spawn", json!([sequence])),
            Act::Destroy => of_handler("NetDestroy", json!([entity, sequence])),
            Act::Update => of_entity(
                "UpdateData",
                json!([vector(90_000), vector(400), vector(50), vector(180), sequence]),
            ),
        }
    }

    /// `None` unless this is one of the script's RPCs, unaltered.
    pub fn sequence_of(&self, received: &Value) -> Option<u64> {
        let sequence = received["args"].as_array()?.last()?.as_u64()?;
        (*received == self.rpc(sequence)).then_some(sequence)
    }
}

pub fn rpc(class: &str, method: &str, id: &str, args: Value) -> Value {
    json!({ "className": class, "method": method, "id": id, "args": args })
}

pub fn sequences_of(batch: u64) -> Range<u64> {
    let end = OPENING_RPCS + (batch + 1) * BATCH_RPCS;
    if batch == 0 { 0..end } else { end - BATCH_RPCS..end }
}

pub fn batch_of(sequence: u64) -> u64 {
    sequence.saturating_sub(OPENING_RPCS) / BATCH_RPCS
}

/// The late-join log of a spectator whose first live RPC is `sequence`.
pub fn log_before(sequence: u64) -> Vec<u64> {
    let mut log = Vec::new();
    for earlier in sequence.saturating_sub(LIFETIME_RPCS)..sequence {
        match act_at(earlier) {
            (Act::Instantiate | Act::Spawn, _) => log.push(earlier),
            (Act::Destroy, entity) => log.retain(|&logged| act_at(logged).1 != entity),
            (Act::Update, _) => {}
        }
    }
    log
}

/// Returns the action at this sequence number, and its entity. Entities count from 1, since an id
/// of 0 means none.
fn act_at(sequence: u64) -> (Act, u64) {
    let Some(since_opening) = sequence.checked_sub(OPENING_RPCS) else {
        return ([Act::Instantiate, Act::Spawn][sequence as usize % 2], sequence / 2 + 1);
    };
    let oldest = batch_of(sequence) + 1;
    match since_opening % BATCH_RPCS {
        0 => (Act::Destroy, oldest),
        1 => (Act::Instantiate, oldest + ENTITIES),
        2 => (Act::Spawn, oldest + ENTITIES),
        place => (Act::Update, oldest + place - 2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_holds_exactly_the_entities_that_the_last_batch_updated() {
        for batch in 0..3 * ENTITIES {
            let end = sequences_of(batch).end;
            let updated = (end - ENTITIES..end).flat_map(|sequence| [act_at(sequence).1; 2]);
            assert!(log_before(end).iter().map(|&logged| act_at(logged).1).eq(updated), "{batch}");
            assert!(sequences_of(batch).all(|sequence| batch_of(sequence) == batch));
        }
    }
}
