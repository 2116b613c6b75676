//! What a viewer needs of a `.vts` mission file: its units, waypoints and bullseyes.
//!
//! The file is a tree of sections. Each is a line with its name, and then `key = value` lines and
//! further sections between a `{` line and a `}` line.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use serde::Serialize;

const FILE_BYTES_MAX: u64 = 16 << 20;
const DEPTH_MAX: usize = 64;
/// The most units, and the most waypoints. Further ones are left out.
const ENTRIES_MAX: usize = 4096;
const TEXT_BYTES_MAX: usize = 128;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MissionInfo {
    name: String,
    id: String,
    campaign_id: String,
    workshop_id: String,
    map_id: String,
    is_builtin: bool,
    /// The units that players can take.
    spawns: Vec<Entry>,
    all_unit_spawns: Vec<Entry>,
    waypoints: Vec<Entry>,
    /// A waypoint's id for each team.
    bullseye: BTreeMap<u8, i64>,
    allied_unit_group_ids: BTreeMap<u8, Vec<i64>>,
    enemy_unit_group_ids: BTreeMap<u8, Vec<i64>>,
}

/// A unit or a waypoint.
#[derive(Clone, Default, Serialize)]
struct Entry {
    name: String,
    id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
}

#[derive(Clone, Serialize)]
struct Position {
    x: f64,
    y: f64,
    z: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Scenario,
    Unit,
    Waypoints,
    Waypoint,
    Other,
}

impl MissionInfo {
    pub fn empty(pack: &str, id: &str) -> Self {
        let [name, id, campaign_id, workshop_id] = [id, id, pack, pack].map(str::to_owned);
        Self { name, id, campaign_id, workshop_id, ..Self::default() }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a string or a number")
    }

    pub(super) fn read(pack: &str, id: &str, file: impl BufRead) -> io::Result<Self> {
        let (mut info, mut file) = (Self::empty(pack, id), file.take(FILE_BYTES_MAX));
        let (mut open, mut next, mut bytes) = (Vec::new(), Section::Other, Vec::new());
        while file.read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            match (line.trim_start_matches('\u{feff}').trim(), open.last_mut()) {
                ("", _) => {}
                ("{", None) if next != Section::Scenario => break,
                ("{", _) => {
                    open.push((std::mem::replace(&mut next, Section::Other), Entry::default()))
                }
                ("}", _) => match open.pop() {
                    Some((section, entry)) if !open.is_empty() => info.add(section, entry),
                    Some(_) => return Ok(info),
                    None => break,
                },
                (line, Some((section, entry))) if let Some((key, value)) = line.split_once('=') => {
                    info.set(*section, entry, key.trim(), value.trim())
                }
                (name, _) => next = Section::named(name),
            }
            if open.len() > DEPTH_MAX {
                return Err(io::Error::other(format!("it nests over {DEPTH_MAX} deep")));
            }
            bytes.clear();
        }
        Err(io::Error::other(match file.limit() {
            0 => format!("it exceeds {} MiB", FILE_BYTES_MAX >> 20),
            _ => "it holds no complete CustomScenario".to_owned(),
        }))
    }

    fn set(&mut self, section: Section, entry: &mut Entry, key: &str, value: &str) {
        let text = || value[..value.floor_char_boundary(TEXT_BYTES_MAX)].to_owned();
        let number = || value.parse().unwrap_or(-1);
        match (section, key) {
            (Section::Scenario, "scenarioName") => self.name = text(),
            (Section::Scenario, "campaignID") => self.campaign_id = text(),
            (Section::Scenario, "mapID") => self.map_id = text(),
            (Section::Waypoints, "bullseyeID") => _ = self.bullseye.insert(0, number()),
            (Section::Waypoints, "bullseyeID_B") => _ = self.bullseye.insert(1, number()),
            (Section::Unit, "unitID") | (Section::Waypoint, "name") => entry.name = text(),
            (Section::Unit, "unitInstanceID") | (Section::Waypoint, "id") => entry.id = number(),
            (Section::Waypoint, "globalPoint") => entry.position = Position::parse(value),
            _ => {}
        }
    }

    fn add(&mut self, section: Section, entry: Entry) {
        match section {
            Section::Unit if self.all_unit_spawns.len() < ENTRIES_MAX => {
                if matches!(&*entry.name, "MultiplayerSpawn" | "MultiplayerSpawnEnemy") {
                    self.spawns.push(entry.clone());
                }
                self.all_unit_spawns.push(entry);
            }
            // The viewer fails on a waypoint that has no position.
            Section::Waypoint if self.waypoints.len() < ENTRIES_MAX && entry.position.is_some() => {
                self.waypoints.push(entry)
            }
            _ => {}
        }
    }
}

impl Section {
    fn named(name: &str) -> Self {
        match name {
            "CustomScenario" => Self::Scenario,
            "UnitSpawner" => Self::Unit,
            "WAYPOINTS" => Self::Waypoints,
            "WAYPOINT" => Self::Waypoint,
            _ => Self::Other,
        }
    }
}

impl Position {
    /// Parses `(x, y, z)`.
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix('(')?.strip_suffix(')')?.split(',');
        let mut next = || parts.next()?.trim().parse().ok().filter(|one: &f64| one.is_finite());
        Some(Self { x: next()?, y: next()?, z: next()? })
    }
}
