//! Packs and unpacks the bit fields of a battle status.

use muster_model::{Slot, SlotEdit};

const READY: u32 = 1;
/// The offsets of a number's low four bits and of its high four.
const NUMBER: [u32; 2] = [2, 18];
const TEAM: [u32; 2] = [6, 28];
const PLAYER: u32 = 10;
const HANDICAP: u32 = 11;
const SYNC: u32 = 22;
const FACTION: u32 = 24;

pub fn decode(status: u32, colour: i64) -> SlotEdit {
    let field = |shift: u32, width: u32| status >> shift & ((1 << width) - 1);
    let split = |[low, high]: [u32; 2]| (field(high, 4) << 4 | field(low, 4)) as i32;
    SlotEdit {
        is_ready: Some(field(READY, 1) == 1),
        is_player: Some(field(PLAYER, 1) == 1),
        number: Some(split(NUMBER)),
        team: Some(split(TEAM)),
        colour: Some(colour.to_string()),
        faction: Some(field(FACTION, 4) as u8),
        handicap: None,
        is_synced: Some((field(SYNC, 2) != 0).then(|| field(SYNC, 2) == 1)),
    }
}

/// Returns the status and the colour.
pub fn encode(slot: &Slot) -> (i32, i64) {
    let split = |[low, high]: [u32; 2], value: Option<i32>| {
        let value = u32::from(value.unwrap_or(0) as u8);
        (value & 15) << low | (value >> 4) << high
    };
    let status = u32::from(slot.is_ready) << READY
        | split(NUMBER, slot.number)
        | split(TEAM, slot.team)
        | u32::from(slot.is_player) << PLAYER
        | u32::from(slot.handicap & 127) << HANDICAP
        | slot.is_synced.map_or(0, |is_synced| if is_synced { 1 } else { 2 }) << SYNC
        | u32::from(slot.faction & 15) << FACTION;
    (status as i32, slot.colour.as_ref().and_then(|colour| colour.parse().ok()).unwrap_or(0))
}
