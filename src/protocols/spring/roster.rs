//! This shard's copy of the users and battles, so that a login burst needs no other core.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::{self, COORDINATOR, COUNTRY, SKILL_SERVICE, Sentence};
use super::{battle_lines, host_address};
use crate::protocols::lines::Link;
use muster_model::{Announcement, Game, Identity, LobbyId, LobbyView, Status, UserId, UserKey};

#[derive(Debug, Serialize, Deserialize)]
struct User {
    /// Fixed while the user is online, since the protocol cannot rename a user.
    name: Box<str>,
    add_line: Box<str>,
    status_line: Box<str>,
    battle: Option<LobbyId>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Battle {
    view: Arc<LobbyView>,
    members: Vec<UserId>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    users: BTreeMap<UserId, User>,
    /// Keyed by the name in lower case.
    by_name: HashMap<Box<str>, UserId>,
    battles: BTreeMap<u32, Battle>,
}

impl Roster {
    /// A user id that no account has.
    pub const COORDINATOR: UserId = UserId::MAX;
    pub const SKILL_SERVICE: UserId = UserId(UserId::MAX.0 + 1);

    pub fn new() -> Self {
        let (mut roster, status) = (Self::default(), Status { is_bot: true, ..Status::default() });
        roster.add_user(Self::COORDINATOR, COORDINATOR.to_owned(), "Muster", status);
        roster.add_user(Self::SKILL_SERVICE, SKILL_SERVICE.to_owned(), "Muster", status);
        roster
    }

    /// The user must be online. The order of the home's events ensures that for every user they
    /// name.
    pub fn name(&self, id: UserId) -> &str {
        self.users.get(&id).map_or("?", |user| &user.name)
    }

    pub fn is_online(&self, id: UserId) -> bool {
        self.users.contains_key(&id)
    }

    pub fn name_of(&self, person: &Identity) -> String {
        let user = self.users.get(&person.id);
        user.map_or_else(|| text::handle(person), |user| user.name.to_string())
    }

    pub fn find(&self, name: &str) -> Option<UserId> {
        self.by_name.get(&*name.to_ascii_lowercase()).copied()
    }

    pub fn key(&self, name: &str) -> UserKey {
        self.find(name).map_or_else(|| text::key(name), UserKey::Id)
    }

    pub fn battle(&self, id: LobbyId) -> Option<&LobbyView> {
        self.battles.get(&id.number()).map(|battle| &*battle.view).filter(|view| view.id == id)
    }

    pub fn battle_of(&self, user: UserId) -> Option<&LobbyView> {
        self.battle(self.users.get(&user)?.battle?)
    }

    /// Applies a change, and returns the lines that tell of it if they are the same for everyone.
    pub fn apply(&mut self, announcement: &Announcement) -> Option<String> {
        Some(match announcement {
            Announcement::UserArrived { person, client, status } => {
                // The name's last owner may have been renamed, and still be online under it.
                let name = Some(text::handle(person)).filter(|name| self.find(name).is_none());
                let name = name.unwrap_or_else(|| text::alias(person));
                let user = self.add_user(person.id, name, client, *status);
                [&*user.add_line, &user.status_line].concat()
            }
            Announcement::StatusChanged(id, status) => {
                let user = self.users.get_mut(id)?;
                user.status_line = status_line(&user.name, *status);
                user.status_line.to_string()
            }
            Announcement::UserLeft(id) => {
                let user = self.users.remove(id)?;
                self.by_name.remove(&*user.name.to_ascii_lowercase());
                format!("REMOVEUSER {}\n", user.name)
            }
            Announcement::LobbyOpened(view) if view.game == Game::Spring => {
                self.battles
                    .insert(view.id.number(), Battle { view: view.clone(), members: Vec::new() });
                self.place(view.host_id()?, Some(view.id));
                return None;
            }
            Announcement::LobbyOpened(_)
            | Announcement::Erased(_)
            | Announcement::AccessChanged { .. }
            | Announcement::State(_)
            | Announcement::Nodes(_) => return None,
            Announcement::LobbyChanged(view) => {
                self.battles.get_mut(&view.id.number())?.view = view.clone();
                battle_lines::info(view)
            }
            Announcement::LobbyJoined { lobby, user, .. } => {
                self.battles.get_mut(&lobby.number())?.members.push(*user);
                self.place(*user, Some(*lobby));
                format!("JOINEDBATTLE {lobby} {}\n", self.name(*user))
            }
            Announcement::LobbyLeft { lobby, user } => {
                self.battles.get_mut(&lobby.number())?.members.retain(|member| member != user);
                self.place(*user, None);
                format!("LEFTBATTLE {lobby} {}\n", self.name(*user))
            }
            Announcement::LobbyClosed(lobby) => {
                let Battle { view, members } = self.battles.remove(&lobby.number())?;
                members.into_iter().chain(view.host_id()).for_each(|user| self.place(user, None));
                format!("BATTLECLOSED {lobby}\n")
            }
        })
    }

    /// Returns the changes that turn this roster into `state`: first removals, then additions.
    pub fn changes_to(&self, state: &[Announcement]) -> Vec<Announcement> {
        let mut users = HashSet::from([Self::COORDINATOR, Self::SKILL_SERVICE]);
        let (mut lobbies, mut members) = (HashSet::new(), HashSet::new());
        let mut additions = Vec::new();
        for fact in state {
            additions.extend(match *fact {
                Announcement::UserArrived { ref person, status, .. } => {
                    users.insert(person.id);
                    self.users.get(&person.id).map_or(Some(fact.clone()), |user| {
                        (user.status_line != status_line(&user.name, status))
                            .then_some(Announcement::StatusChanged(person.id, status))
                    })
                }
                Announcement::LobbyOpened(ref view) => {
                    lobbies.insert(view.id);
                    self.battle(view.id).map_or(Some(fact.clone()), |old| {
                        (old.settings != view.settings)
                            .then(|| Announcement::LobbyChanged(view.clone()))
                    })
                }
                Announcement::LobbyJoined { lobby, user, .. } => {
                    members.insert((lobby, user));
                    let is_new = self.battle_of(user).is_none_or(|battle| battle.id != lobby);
                    is_new.then(|| fact.clone())
                }
                _ => None,
            });
        }
        let mut ends = Vec::new();
        for Battle { view, members: old } in self.battles.values() {
            if lobbies.contains(&view.id) {
                let leavers = old.iter().filter(|&&user| !members.contains(&(view.id, user)));
                ends.extend(leavers.map(|&user| Announcement::LobbyLeft { lobby: view.id, user }));
            } else {
                ends.push(Announcement::LobbyClosed(view.id));
            }
        }
        let gone = self.users.keys().filter(|user| !users.contains(user));
        ends.extend(gone.map(|&user| Announcement::UserLeft(user)));
        [ends, additions].concat()
    }

    pub fn write_burst(&self, reader: &Link, has_channels: bool, lines: &mut String) {
        lines.extend(self.users.values().map(|user| &*user.add_line));
        for Battle { view, members } in self.battles.values() {
            let opened = battle_lines::opened(self, view, has_channels);
            if let Some((parts, engine)) = opened.zip(view.settings.engine.as_ref()) {
                lines.push_str(&parts.join(&host_address::seen_by(reader, engine)));
            }
            lines.push_str(&battle_lines::info(view));
            for &member in members {
                _ = writeln!(lines, "JOINEDBATTLE {} {}", view.id, self.name(member));
            }
        }
        lines.extend(self.users.values().map(|user| &*user.status_line));
    }

    fn add_user(&mut self, id: UserId, name: String, client: &str, status: Status) -> &User {
        self.by_name.insert(name.to_ascii_lowercase().into(), id);
        let add_line =
            format!("ADDUSER {name} {COUNTRY} {id} {}\n", Sentence(client.trim_start())).into();
        let status_line = status_line(&name, status);
        let user = User { name: name.into(), add_line, status_line, battle: None };
        self.users.entry(id).insert_entry(user).into_mut()
    }

    fn place(&mut self, user: UserId, battle: Option<LobbyId>) {
        self.users.entry(user).and_modify(|user| user.battle = battle);
    }
}

fn status_line(name: &str, status: Status) -> Box<str> {
    let bits =
        [(status.is_in_game, 0), (status.is_away, 1), (status.is_moderator, 5), (status.is_bot, 6)];
    let flags: u8 = bits.map(|(is_set, bit)| u8::from(is_set) << bit).iter().sum();
    format!("CLIENTSTATUS {name} {}\n", flags | status.rank << 2).into()
}
