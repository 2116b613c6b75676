//! This shard's copy of who is online, so that a login burst never crosses between cores.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::text::{Handle, Sentence};
use crate::domain::{Announcement, Person, UserId};

#[derive(Debug)]
struct User {
    person: Person,
    add_line: String,
    status_line: String,
}

#[derive(Debug, Default)]
pub struct Roster {
    users: BTreeMap<UserId, User>,
}

impl Roster {
    /// Applies a change, and appends the lines that tell of it.
    pub fn apply(&mut self, announcement: &Announcement, lines: &mut String) {
        match announcement {
            Announcement::UserArrived { person, client } => {
                let name = Handle(person);
                let user = User {
                    person: person.clone(),
                    add_line: format!("ADDUSER {name} ?? {} {}\n", person.id, Sentence(client)),
                    status_line: format!("CLIENTSTATUS {name} 0\n"),
                };
                lines.extend([&*user.add_line, &user.status_line]);
                self.users.insert(person.id, user);
            }
            Announcement::UserLeft(id) => {
                if let Some(user) = self.users.remove(id) {
                    _ = writeln!(lines, "REMOVEUSER {}", Handle(&user.person));
                }
            }
        }
    }

    pub fn write_burst(&self, lines: &mut String) {
        lines.extend(self.users.values().map(|user| &*user.add_line));
        lines.extend(self.users.values().map(|user| &*user.status_line));
    }
}
