//! Turns RPCs into the few events that a map needs.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{Event, Kind, Line, Place};
use super::lobby::LobbyInfo;
use super::text::{TEXT_BYTES_MAX, clip};
use muster_wire::vtgr::{Rpc, Value, base_class};

/// Entities beyond this number are not shown.
const ENTITIES_MAX: usize = 10_000;
/// The least time between two reports of positions and message counts.
const PERIOD_MILLIS_MIN: u64 = 200;

struct Entity {
    name: String,
    owner: String,
    place: Place,
    /// Set by the first vehicle or missile RPC. Until then it may be equipment, which is never shown.
    is_shown: bool,
    is_dead: bool,
    /// The entity was created before the producer last left the game.
    is_stale: bool,
}

#[derive(Default)]
pub struct Reducer {
    /// The output, which the caller drains.
    pub lines: Vec<Line>,
    now: u64,
    /// Each reported position or count delays the next report by this much.
    millis_per_entry: f64,
    report_at: u64,
    lobby: LobbyInfo,
    /// A Matrix room's log is skipped, since it only repeats the join and leave events.
    is_room: bool,
    entities: BTreeMap<i64, Entity>,
    moved: BTreeSet<i64>,
    /// The messages that each seat has sent since the last report.
    messages: BTreeMap<u8, u32>,
}

/// Unity's y is up, and its rotation about y is the heading.
fn place(position: Option<&Value>, rotation: Option<&Value>) -> Option<Place> {
    let [east, up, north] = position?.as_vector()?;
    let heading = rotation.and_then(Value::as_vector).map_or(0.0, |angles| angles[1]);
    Some([east, north, up, heading.round().rem_euclid(360.0)].map(|number| number.round() as i32))
}

impl Reducer {
    pub fn new(entries_per_second: f64) -> Self {
        Self { millis_per_entry: 1000.0 / entries_per_second, ..Self::default() }
    }

    pub fn emit(&mut self, event: Event) {
        self.lines.push(Line { t: self.now, event });
    }

    /// Moves the time forward, never back. A due report waits until the time has changed, so that
    /// it covers a whole batch of RPCs.
    pub fn advance(&mut self, millis: u64) {
        if millis > self.now && millis > self.report_at {
            self.now = self.now.max(self.report_at);
            self.report();
        }
        self.now = self.now.max(millis);
    }

    /// Emits what has moved, and who has sent messages, since the last report.
    pub fn report(&mut self) {
        let moved = std::mem::take(&mut self.moved).into_iter();
        let to = Vec::from_iter(moved.filter_map(|id| Some((id, self.entities.get(&id)?.place))));
        let counts = Vec::from_iter(std::mem::take(&mut self.messages));
        let entry_count = to.len() + counts.len();
        if entry_count > 0 {
            let pause = (entry_count as f64 * self.millis_per_entry).ceil() as u64;
            self.report_at = self.now.saturating_add(pause.max(PERIOD_MILLIS_MIN));
        }
        if !to.is_empty() {
            self.emit(Event::Move { to });
        }
        if !counts.is_empty() {
            self.emit(Event::Messages { counts });
        }
    }

    /// Applies one RPC. An unknown or malformed one changes nothing.
    pub fn apply(&mut self, rpc: &Rpc) -> Option<()> {
        let args = &rpc.args[..];
        let number = || args.first()?.as_f64();
        self.is_room |= rpc.class_name == "MatrixRoom";
        match (base_class(&rpc.class_name), &*rpc.method) {
            ("MessageHandler", "NetInstantiate") => self.create(number()? as i64, args)?,
            ("MessageHandler", "NetDestroy") => self.remove(number()? as i64),
            ("PlayerVehicle", _) => self.update(Kind::Player, rpc)?,
            ("AIAirVehicle", _) => self.update(Kind::Air, rpc)?,
            ("AIGroundUnit", _) => self.update(Kind::Ground, rpc)?,
            ("MissileEntity", _) => self.update(Kind::Missile, rpc)?,
            ("VTOLLobby", "UpdateLobbyInfo") => self.describe(LobbyInfo::read(args)),
            ("VTOLLobby", "SyncLeaveLobby") => self.remove_all(|_| true),
            ("VTOLLobby", "LogMessage") if !self.is_room => {
                self.emit(Event::Log { text: clip(args.first(), 4 * TEXT_BYTES_MAX) })
            }
            ("MatrixRoom", "Joined") => self.emit(Event::Join { seat: number()? as u8 }),
            ("MatrixRoom", "Left") => {
                let dropped = args.get(1).and_then(Value::as_bool) == Some(true);
                self.emit(Event::Leave { seat: number()? as u8, dropped })
            }
            ("MatrixRoom", "Message") => {
                let count = self.messages.entry(number()? as u8).or_default();
                *count = count.saturating_add(1);
            }
            _ => {}
        }
        Some(())
    }

    fn create(&mut self, id: i64, args: &[Value]) -> Option<()> {
        let place = place(args.get(3), args.get(4))?;
        self.remove(id);
        if self.entities.len() < ENTITIES_MAX {
            let [owner, name] = [1, 2].map(|index| clip(args.get(index), TEXT_BYTES_MAX));
            let entity =
                Entity { name, owner, place, is_shown: false, is_dead: false, is_stale: false };
            self.entities.insert(id, entity);
        }
        Some(())
    }

    fn update(&mut self, kind: Kind, Rpc { method, args, id, .. }: &Rpc) -> Option<()> {
        let id = id.as_ref()?.parse().ok()?;
        let entity = self.entities.get_mut(&id)?;
        let at = match &**method {
            "UpdateData" => place(args.first(), args.get(3))?,
            "SyncShit" => place(args.first(), args.get(1))?,
            "Spawn" | "Die" | "Detonate" => entity.place,
            _ => return None,
        };
        let appears = !entity.is_shown || entity.is_dead && method == "Spawn";
        let has_moved = std::mem::replace(&mut entity.place, at) != at;
        if appears {
            (entity.is_shown, entity.is_dead) = (true, false);
            let (name, owner) = (entity.name.clone(), entity.owner.clone());
            self.lines
                .push(Line { t: self.now, event: Event::Spawn { id, kind, name, owner, at } });
        } else if has_moved {
            self.moved.insert(id);
        }
        if matches!(&**method, "Die" | "Detonate") && !std::mem::replace(&mut entity.is_dead, true)
        {
            self.emit(Event::Die { id, at });
        }
        Some(())
    }

    /// Lobby updates are not delayed as the game's RPCs are, so a producer may be reported gone
    /// while its game still plays. Its entities are therefore kept until it is back.
    fn describe(&mut self, lobby: LobbyInfo) {
        match (self.lobby.connected, lobby.connected) {
            (true, false) => self.entities.values_mut().for_each(|entity| entity.is_stale = true),
            (false, true) => self.remove_all(|entity| entity.is_stale),
            _ => {}
        }
        if lobby != self.lobby {
            self.lobby = lobby.clone();
            self.emit(Event::Lobby(lobby));
        }
    }

    fn remove(&mut self, id: i64) {
        self.moved.remove(&id);
        if let Some(entity) = self.entities.remove(&id).filter(|entity| entity.is_shown) {
            self.emit(Event::Gone { id, at: entity.place });
        }
    }

    fn remove_all(&mut self, is_meant: impl Fn(&Entity) -> bool) {
        let meant = self.entities.iter().filter(|(_, entity)| is_meant(entity));
        Vec::from_iter(meant.map(|(&id, _)| id)).into_iter().for_each(|id| self.remove(id));
    }
}
