//! Registered chat rooms, and what their operators and staff may do in a room.

use std::sync::Arc;

use muster_model::{
    Caller, Field, Person, Principal, Problem, Push, Refusal, RegisteredRoom, RoomEdit, UserId,
    query,
};

use super::{Chat, Scope, chat_rooms};
use crate::bans::{self, Place};
use crate::context::{DONE, Outcome};
use crate::{presence, store};

impl Chat {
    pub(super) fn topic(&self, room: &str) -> Option<Arc<str>> {
        self.registered.get(room)?.topic.clone()
    }

    fn is_operator(&self, room: &str, user: UserId) -> bool {
        self.registered.get(room).is_some_and(|own| own.operators.contains(&user))
    }
}

pub fn load_registered(cx: &mut impl Scope, rooms: Vec<RegisteredRoom>) {
    cx.chat_mut().registered.extend(rooms.into_iter().map(|room| (room.name.clone(), room)));
}

/// For after an erasure, which takes a name out of the stored topics.
pub fn reload_topics(cx: &mut impl Scope) {
    store::submit(cx, query::RegisteredRooms {}, |cx, stored| {
        for RegisteredRoom { name, topic, .. } in stored.into_iter().flatten() {
            let own = cx.chat_mut().registered.get_mut(&name);
            let Some(own) = own.filter(|own| own.topic != topic) else { continue };
            own.topic.clone_from(&topic);
            let members = cx.chat().members(&name).to_vec();
            presence::push(cx, members, Push::TopicChanged { room: name, author: None, topic });
        }
    });
}

/// The caller has checked that `by` may do this.
pub fn edit_room(
    cx: &mut impl Scope,
    from: Caller,
    by: &Principal,
    room: &str,
    mut edit: RoomEdit,
) -> Outcome {
    chat_rooms::check_name(room)?;
    if let RoomEdit::Register { topic: Some(topic) } = &mut edit {
        *topic = topic.trim().to_owned();
        let problem = Problem::of_text(topic, RegisteredRoom::TOPIC_CHARACTERS_MAX);
        Field::Topic.refuse(problem.filter(|_| !topic.is_empty()))?;
    }
    let (room, author) = (Arc::<str>::from(room), by.user());
    store::ask(cx, from, query::EditRoom { room: room.clone(), edit }, move |cx, latest| {
        let (latest, old_topic) = (latest?, cx.chat().topic(&room));
        cx.chat_mut().registered.remove(&room);
        load_registered(cx, Vec::from_iter(latest));
        let (topic, members) = (cx.chat().topic(&room), cx.chat().members(&room).to_vec());
        if topic != old_topic {
            let author = author.filter(|&user| cx.presence().get(user).is_some());
            presence::push(cx, members, Push::TopicChanged { room, author, topic });
        }
        DONE
    })
}

pub fn set_topic(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    room: &str,
    topic: String,
) -> Outcome {
    let by = as_operator(cx, user, room)?;
    presence::check_mute(cx, user)?;
    store::audit(cx, from, &by, "topic", None, format!("{room}: {topic}"));
    edit_room(cx, from, &by, room, RoomEdit::Register { topic: Some(topic) })
}

pub fn kick(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    room: String,
    target: Person,
) -> Outcome {
    let by = as_operator(cx, user, &room)?;
    let name = cx.chat().view(target.id, &room)?.name;
    let is_staff = cx.presence().get(target.id).is_some_and(|own| own.roles.is_staff());
    Refusal::NotAdmin.unless(by.is_admin() || !is_staff)?;
    store::audit(cx, from, &by, "channel-kick", Some(target.id), room);
    store::once_audited(cx, from, move |cx| {
        presence::push(
            cx,
            [target.id],
            Push::Notice(format!("You have been kicked from the channel {name}")),
        );
        bans::bar(cx, target.id, Place::ChatRoom(name.clone()));
        chat_rooms::leave(cx, target.id, &name)
    })
}

fn as_operator(cx: &impl Scope, user: UserId, room: &str) -> Result<Principal, Refusal> {
    let own = cx.presence().user(user);
    Refusal::NotRoomOperator.unless(own.roles.is_staff() || cx.chat().is_operator(room, user))?;
    Ok(own.principal(String::new()))
}
