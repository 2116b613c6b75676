//! Keeps the RPCs from which a spectator who joins late rebuilds the game's state.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::wrecks::{Pose, is_vehicle};
use muster_wire::vtgr::{ROOM_CLASS, Rpc, Value, base_class};

/// Beyond this count or `BYTES_MAX`, the oldest entries are forgotten.
const ENTRIES_MAX: usize = 10_000;
const BYTES_MAX: usize = 4 << 20;
const ENTRIES_PER_SUBJECT_MAX: usize = 200;
/// Subjects that were never created, such as an entity that dies after it was destroyed. They have
/// a bound of their own, so that they cannot push out the others.
const STRAYS_MAX: usize = 500;

/// An RPC that changes the state.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub rpc: Rpc,
    pub bytes: usize,
    /// For a death, where the vehicle last was.
    pub wreck: Option<Pose>,
}

/// What an entry is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Subject {
    Entity(String),
    Jammer(String),
    Seat(String),
    Log,
}

enum Effect {
    /// It replaces the subject's entry of the same method and slot, if there is a slot.
    Keep {
        subject: Subject,
        slot: Option<String>,
        creates: bool,
    },
    Destroy(String),
    Clear,
    Connect(bool),
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    rpc: Rpc,
    bytes: usize,
    subject: Subject,
    slot: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct SubjectEntries {
    /// Oldest first.
    numbers: Vec<u64>,
    is_created: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LateJoin {
    entries: BTreeMap<u64, Entry>,
    subjects: HashMap<Subject, SubjectEntries>,
    strays: VecDeque<Subject>,
    bytes: usize,
    last_number: u64,
    is_connected: bool,
}

/// Converts an id from an RPC's arguments to the form of an RPC's `id` field.
fn id_text(value: Option<&Value>) -> String {
    match value {
        Some(Value::Number(number)) => number.to_string(),
        other => other.and_then(Value::as_str).unwrap_or_default().to_owned(),
    }
}

fn effect(rpc: &Rpc) -> Option<Effect> {
    let (argument, id) =
        (|index| id_text(rpc.args.get(index)), || rpc.id.clone().unwrap_or_default());
    let keep = |subject, slot, creates| Effect::Keep { subject, slot: Some(slot), creates };
    let entity = || Subject::Entity(argument(0));
    Some(match (base_class(&rpc.class_name), &*rpc.method) {
        ("MessageHandler", "NetInstantiate") => keep(entity(), String::new(), true),
        ("MessageHandler", "SetEntityUnitID") => keep(entity(), String::new(), false),
        ("MessageHandler", "CreateJammer") => keep(entity(), argument(1), false),
        ("MessageHandler", "NetDestroy") => Effect::Destroy(argument(0)),
        (class, method) if is_vehicle(class) => match method {
            "Spawn" | "Die" => keep(Subject::Entity(id()), String::new(), false),
            "AttachEquip" => keep(Subject::Entity(id()), argument(1), false),
            _ => return None,
        },
        ("RadarJammerSync", "TDecoyModel" | "TMode") => {
            keep(Subject::Jammer(id()), argument(0), false)
        }
        ("VTOLLobby", "LogMessage") => {
            Effect::Keep { subject: Subject::Log, slot: None, creates: true }
        }
        ("VTOLLobby", "SyncLeaveLobby") => Effect::Clear,
        ("VTOLLobby", "UpdateLobbyInfo") => Effect::Connect(super::listing::is_connected(rpc)),
        (ROOM_CLASS, "Joined" | "Left") => keep(Subject::Seat(argument(0)), String::new(), true),
        _ => return None,
    })
}

impl LateJoin {
    pub fn is_changed_by(rpc: &Rpc) -> bool {
        effect(rpc).is_some()
    }

    /// In order of arrival.
    pub fn rpcs(&self) -> impl Iterator<Item = &Rpc> {
        self.entries.values().map(|entry| &entry.rpc)
    }

    pub fn rpcs_mut(&mut self) -> impl Iterator<Item = &mut Rpc> {
        self.entries.values_mut().map(|entry| &mut entry.rpc)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn apply(&mut self, &Change { ref rpc, bytes, wreck }: &Change) {
        match effect(rpc) {
            Some(Effect::Keep { subject, slot, creates }) => {
                wreck.and_then(|pose| self.move_creation(&subject, pose));
                self.keep(Entry { rpc: rpc.clone(), bytes, subject, slot }, creates)
            }
            Some(Effect::Destroy(id)) => {
                let is_jammer = |entry: &Entry| entry.rpc.method == "CreateJammer";
                let entries = self.forget(&Subject::Entity(id.clone()));
                let jammers = entries.into_iter().filter(is_jammer).filter_map(|entry| entry.slot);
                for jammer in jammers.chain([id]) {
                    self.forget(&Subject::Jammer(jammer));
                }
            }
            Some(Effect::Clear) => {
                *self = Self { is_connected: self.is_connected, ..Self::default() }
            }
            Some(Effect::Connect(false)) if self.is_connected => *self = Self::default(),
            Some(Effect::Connect(is_connected)) => self.is_connected = is_connected,
            None => {}
        }
    }

    /// The state has no movements, so an entity is created where it is to be seen.
    fn move_creation(&mut self, subject: &Subject, pose: Pose) -> Option<()> {
        let numbers = &self.subjects.get(subject)?.numbers;
        let number = numbers.iter().find(|one| self.entries[one].rpc.method == "NetInstantiate")?;
        let arguments = self.entries.get_mut(number)?.rpc.args.get_mut(3..5)?;
        arguments.clone_from_slice(&pose.map(Value::Vector));
        Some(())
    }

    fn keep(&mut self, entry: Entry, creates: bool) {
        let numbers = self.subjects.get(&entry.subject).map_or(&[][..], |known| &known.numbers);
        let is_replaced = |number: &&u64| {
            let old = &self.entries[number];
            entry.slot.is_some() && (&old.slot, &old.rpc.method) == (&entry.slot, &entry.rpc.method)
        };
        let replaced = numbers.iter().find(is_replaced).copied();
        // A repeated creation keeps its place, ahead of the other entries about its subject.
        let kept_number = replaced.filter(|_| entry.rpc.method == "NetInstantiate");
        let crowded = numbers.get(usize::from(entry.subject != Subject::Log));
        let crowded = crowded.copied().filter(|_| numbers.len() >= ENTRIES_PER_SUBJECT_MAX);
        replaced.or(crowded).into_iter().for_each(|number| self.remove(number));
        if entry.rpc.method == "CreateJammer" {
            let jammer = Subject::Jammer(entry.slot.clone().unwrap_or_default());
            self.strays.retain(|stray| *stray != jammer);
        }

        self.last_number += 1;
        let number = kept_number.unwrap_or(self.last_number);
        let is_new = !self.subjects.contains_key(&entry.subject);
        if is_new && !creates && !self.is_known_jammer(&entry.subject) {
            self.strays.push_back(entry.subject.clone());
        }
        let known = self.subjects.entry(entry.subject.clone()).or_default();
        known.numbers.insert(known.numbers.partition_point(|&old| old < number), number);
        known.is_created |= creates;
        self.bytes += entry.bytes;
        self.entries.insert(number, entry);
        self.enforce_bounds();
    }

    fn is_known_jammer(&self, subject: &Subject) -> bool {
        let Subject::Jammer(id) = subject else { return false };
        let creates =
            |entry: &Entry| entry.rpc.method == "CreateJammer" && entry.slot.as_ref() == Some(id);
        self.entries.values().rev().any(creates)
    }

    fn enforce_bounds(&mut self) {
        if self.strays.len() > STRAYS_MAX
            && let Some(stray) = self.strays.pop_front()
            && self.subjects.get(&stray).is_some_and(|subject_entries| !subject_entries.is_created)
        {
            self.forget(&stray);
        }
        while (self.entries.len() > ENTRIES_MAX || self.bytes > BYTES_MAX)
            && let Some(&oldest) = self.entries.keys().next()
        {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, number: u64) {
        let Some(Entry { subject, bytes, .. }) = self.entries.remove(&number) else { return };
        self.bytes -= bytes;
        if let Some(subject_entries) = self.subjects.get_mut(&subject) {
            subject_entries.numbers.retain(|&other| other != number);
            if subject_entries.numbers.is_empty() {
                self.subjects.remove(&subject);
            }
        }
    }

    fn forget(&mut self, subject: &Subject) -> Vec<Entry> {
        let numbers = self.subjects.remove(subject).unwrap_or_default().numbers;
        let entries =
            Vec::from_iter(numbers.iter().filter_map(|number| self.entries.remove(number)));
        self.bytes -= entries.iter().map(|entry| entry.bytes).sum::<usize>();
        entries
    }
}
