//! Stores registered chat rooms, with their topics and operators.

use std::sync::Arc;

use super::Verdict;
use super::accounts::read_id;
use crate::store::sql::{Result, Row, Sql};
use muster_model::{Person, Refusal, RegisteredRoom, RoomEdit, UserKey};

impl Sql<'_> {
    pub fn edit_room(self, name: &str, edit: &RoomEdit) -> Verdict<Option<RegisteredRoom>> {
        match (edit, self.room(name)?) {
            (RoomEdit::Register { .. }, None)
                if self.number("SELECT count(*) FROM chat_rooms", ())?
                    >= RegisteredRoom::COUNT_MAX =>
            {
                return Ok(Err(Refusal::TooMany));
            }
            (RoomEdit::Register { topic }, _) => self.run(
                "INSERT INTO chat_rooms (name, topic) VALUES (?1, nullif(?2, ''))
                 ON CONFLICT (name) DO UPDATE SET topic = excluded.topic WHERE ?2 IS NOT NULL",
                (name, topic),
            )?,
            (_, None) => return Ok(Err(Refusal::NotRegistered)),
            (RoomEdit::Unregister, _) => {
                self.run("DELETE FROM chat_room_operators WHERE room = ?", [name])?;
                self.run("DELETE FROM chat_rooms WHERE name = ?", [name])?;
            }
            (RoomEdit::AddOperator(user), Some(room)) if room.operators.contains(user) => {}
            (RoomEdit::AddOperator(_), Some(room))
                if room.operators.len() >= RegisteredRoom::OPERATORS_MAX =>
            {
                return Ok(Err(Refusal::TooMany));
            }
            (RoomEdit::AddOperator(user), _) => self.run(
                "INSERT INTO chat_room_operators (room, user_id) VALUES (?, ?)",
                (name, user.0),
            )?,
            (RoomEdit::RemoveOperator(user), _) => self.run(
                "DELETE FROM chat_room_operators WHERE room = ? AND user_id = ?",
                (name, user.0),
            )?,
        }
        self.room(name).map(Ok)
    }

    pub fn all_rooms(self) -> Result<Vec<RegisteredRoom>> {
        self.all("SELECT name, topic FROM chat_rooms ORDER BY name", (), |row| self.read_room(row))
    }

    pub fn rooms_with_names(self) -> Result<Vec<RegisteredRoom<Person>>> {
        let name_operators = |RegisteredRoom { name, topic, operators }| {
            let operators = self.people(&Vec::from_iter(operators.into_iter().map(UserKey::Id)))?;
            Ok(RegisteredRoom { name, topic, operators })
        };
        self.all_rooms()?.into_iter().map(name_operators).collect()
    }

    fn room(self, name: &str) -> Result<Option<RegisteredRoom>> {
        self.first("SELECT name, topic FROM chat_rooms WHERE name = ?", [name], |row| {
            self.read_room(row)
        })
    }

    fn read_room(self, row: &Row) -> Result<RegisteredRoom> {
        let name = Arc::<str>::from(row.get::<String>(0)?);
        let sql = "SELECT user_id FROM chat_room_operators WHERE room = ? ORDER BY user_id";
        let operators = self.all(sql, [&name], read_id)?;
        Ok(RegisteredRoom { name, topic: row.get::<Option<String>>(1)?.map(Arc::from), operators })
    }
}
