use std::time::Instant;

use rustc_hash::FxHashMap;

use super::bulletin::Bulletin;
use super::line::Line;
use super::roster::Roster;
use super::session::{Handled, QueueStyle, Session, Talk, Viewer};
use super::text::{Sentence, Word};
use super::{
    accounts, autohost, battle_commands, battle_lines, chat, coordinator, coordinator_notices,
    matchmaking, parties, queue_extensions, ratings, social, social_extensions,
};
use crate::protocols::front::Context;
use crate::protocols::lines::{Client, Clients, Dialect, Farewell};
use crate::protocols::room_address::RoomAddress;
use muster_engine::{TlsIdentity, earliest};
use muster_model::{
    Announcement, ConnectionId, LobbyId, PartyEvent, Push, Refusal, Reply, Secret, UserId,
};

const GREETING: &str = "TASSERVER 0.38 * 8201 0\n";
/// How much of an unknown command is quoted back.
const QUOTED_CHARACTERS_MAX: usize = 64;

#[derive(Clone, Debug)]
pub struct Settings {
    pub motd: String,
    /// Lists queues as `duel teams` and not as `1:duel\t2:teams`.
    pub bare_queue_names: bool,
    pub only_bots_host: bool,
    /// Players' messages are cut to this.
    pub chat_characters: usize,
    pub room_address: RoomAddress,
    pub tls: TlsIdentity,
}

pub struct Spring {
    pub(super) settings: Settings,
    pub(super) roster: Roster,
    /// For clients without and with battle channels.
    pub(super) bulletins: [Bulletin; 2],
    /// The last connection that each user has had on this shard.
    pub(super) local: FxHashMap<UserId, ConnectionId>,
    pub(super) scratch: String,
}

impl Spring {
    pub fn new(settings: Settings, now: Instant) -> Self {
        Self {
            roster: Roster::new(),
            bulletins: [false, true].map(|has_channels| Bulletin::new(has_channels, now)),
            local: FxHashMap::default(),
            scratch: String::new(),
            settings,
        }
    }

    pub fn reconfigure(&mut self, settings: Settings) {
        self.settings = settings;
    }

    /// The user who is told of a push in other words than the rest.
    fn subject(&self, push: &Push) -> Option<UserId> {
        match push {
            Push::Related { target, .. } => Some(target.id),
            Push::PartyChanged { user, .. } => Some(*user),
            Push::SetupEdited { lobby, .. } => self.roster.battle(*lobby)?.host_id(),
            _ => None,
        }
    }

    /// The joiner and the founder get their own form of `JOINEDBATTLE`, with the script password.
    /// Returns their connections.
    fn reveal_secret(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Session>,
        (lobby, joiner, secret): (LobbyId, UserId, &Secret),
    ) -> Vec<ConnectionId> {
        let Some(battle) = self.roster.battle(lobby).cloned() else { return Vec::new() };
        let line =
            format!("JOINEDBATTLE {lobby} {} {}\n", self.roster.name(joiner), Word(secret.text()));
        let insiders = battle.host_id().into_iter().chain([joiner]);
        let insiders = Vec::from_iter(insiders.filter_map(|user| self.local.get(&user).copied()));
        for &id in &insiders {
            if let Some(client) = clients.get(id) {
                let talk = &mut Talk { spring: self, context, client };
                if talk.user() == Some(joiner) {
                    battle_lines::say_joined(talk, &battle);
                }
                talk.write(&line);
            }
        }
        insiders
    }
}

impl Dialect for Spring {
    type Session = Session;

    fn greet(&mut self, context: &mut Context, client: &mut Client<Session>) {
        Talk { spring: self, context, client }.write(GREETING);
    }

    fn line(&mut self, context: &mut Context, client: &mut Client<Session>, line: &[u8]) {
        let Some(line) = Line::parse(line) else { return };
        client.session.tag = line.tag;
        let talk = &mut Talk { spring: self, context, client };
        let problem = match dispatch(talk, &line) {
            Some(Ok(())) => return,
            Some(Err(_)) => "Bad arguments for",
            // Clients show SERVERMSG to the player, so extensions that we lack pass in silence.
            None if line.command.starts_with("c.") => return,
            None => "Unknown command",
        };
        let quoted = String::from_iter(line.command.chars().take(QUOTED_CHARACTERS_MAX));
        talk.say(format_args!("SERVERMSG {problem} {}", Word(&quoted)));
    }

    fn flood(&mut self, context: &mut Context, client: &mut Client<Session>, _line: &[u8]) {
        self.part(context, client, Farewell::Flood);
        client.link.close(context, true);
    }

    fn part(&mut self, context: &mut Context, client: &mut Client<Session>, why: Farewell) {
        Talk { spring: self, context, client }.tell(format_args!("s.system.disconnect {why}"));
    }

    fn reply(
        &mut self,
        context: &mut Context,
        client: &mut Client<Session>,
        result: Result<Reply, Refusal>,
    ) {
        if let Some(on_reply) = client.session.on_reply.take() {
            on_reply(&mut Talk { spring: self, context, client }, result);
        }
    }

    fn push(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Session>,
        to: &[ConnectionId],
        push: &Push,
    ) {
        let subject = self.subject(push);
        // Each form of the push is encoded once.
        let mut forms: [[Option<Option<String>>; 2]; 2] = Default::default();
        for &id in to {
            let Some(client) = clients.get(id) else { continue };
            let talk = &mut Talk { spring: self, context, client };
            if push_by_chat(talk, push) || push_personally(talk, push) {
                continue;
            }
            let viewer = Viewer {
                has_channels: talk.client.session.has_channels,
                is_subject: talk.user() == subject,
            };
            let form = &mut forms[usize::from(viewer.has_channels)][usize::from(viewer.is_subject)];
            if let Some(lines) =
                form.get_or_insert_with(|| render(&talk.spring.roster, push, viewer))
            {
                talk.write(lines);
            }
        }
    }

    fn announce(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Session>,
        announcement: &Announcement,
    ) {
        let mut already_told = Vec::new();
        match announcement {
            Announcement::State(state) => {
                return self
                    .roster
                    .changes_to(state)
                    .iter()
                    .for_each(|change| self.announce(context, clients, change));
            }
            Announcement::UserLeft(user) => _ = self.local.remove(user),
            Announcement::LobbyJoined { lobby, user, secret } => {
                already_told = self.reveal_secret(context, clients, (*lobby, *user, secret));
            }
            _ => {}
        }
        if let Some(lines) = self.roster.apply(announcement) {
            self.bulletins.iter_mut().for_each(|bulletin| bulletin.post(&lines));
        } else if let Announcement::LobbyOpened(battle) = announcement {
            self.bulletins
                .iter_mut()
                .for_each(|bulletin| bulletin.post_opened(&self.roster, battle));
        }
        for id in already_told {
            if let Some(client) = clients.get(id) {
                Talk { spring: self, context, client }.skip_bulletin();
            }
        }
    }

    fn turn(&mut self, context: &mut Context, clients: &mut Clients<Session>) -> Option<Instant> {
        earliest(self.bulletins.each_mut().map(|bulletin| bulletin.sweep(context.io, clients)))
    }
}

/// `None` for an unknown command.
fn dispatch(talk: &mut Talk, line: &Line) -> Option<Handled> {
    if let Some(handled) = accounts::command(talk, line) {
        return Some(handled);
    }
    match line.command {
        "PING" => talk.say(format_args!("PONG")),
        "EXIT" => talk.client.link.close(talk.context, true),
        "LISTCOMPFLAGS" => {
            talk.say(format_args!("COMPFLAGS sp teiserver matchmaking token-auth b u"))
        }
        "STLS" | "STARTTLS" => start_tls(talk),
        telemetry if telemetry.starts_with("c.telemetry.") => {}
        _ if talk.user().is_none() => talk.say(format_args!("DENIED Unauthenticated")),
        "GETUSERINFO" => accounts::describe(talk),
        _ => {
            if line.command.starts_with("c.matchmaking.") {
                talk.client.session.queue_style = QueueStyle::Commands;
            }
            let areas = [
                chat::command,
                battle_commands::command,
                matchmaking::command,
                queue_extensions::command,
                parties::command,
                ratings::command,
                social::command,
                social_extensions::command,
            ];
            return areas.into_iter().find_map(|area| area(talk, line));
        }
    }
    Some(Ok(()))
}

fn start_tls(talk: &mut Talk) {
    if talk.context.io.streams.is_encrypted(talk.client.link.stream) || talk.user().is_some() {
        return talk.say(format_args!("NO cmd=STLS\tonly once, and before logging in"));
    }
    talk.say(format_args!("OK cmd=STLS"));
    talk.client.link.start_tls(talk.context, &talk.spring.settings.tls);
    talk.write(GREETING);
}

/// Has Coordinator tell the player of a push. Returns whether the client needs nothing more.
fn push_by_chat(talk: &mut Talk, push: &Push) -> bool {
    let style = talk.client.session.queue_style;
    if style == QueueStyle::Chat && matches!(push, Push::MatchStarted { .. }) {
        return true;
    }
    // A bot would take Coordinator's words for orders.
    let reader =
        talk.user().filter(|_| style != QueueStyle::Commands && !talk.client.link.is_bot());
    let Some(notice) = reader.and_then(|user| coordinator_notices::word(push, user)) else {
        return false;
    };
    coordinator::say(talk, notice);
    style == QueueStyle::Chat && !matches!(push, Push::LobbyEntered { .. } | Push::RoomTicket(_))
}

/// Handles the pushes whose lines differ for each receiver, and returns whether this is one.
fn push_personally(talk: &mut Talk, push: &Push) -> bool {
    let (Some(user), roster) = (talk.user(), &talk.spring.roster) else { return true };
    match push {
        Push::RoomEntered(room) => {
            talk.write(&chat::entry_lines(roster, &room.name, user, room.members.iter().copied()))
        }
        Push::LobbyEntered { entry, .. } => battle_lines::enter(talk, entry),
        Push::JoinRefused(refusal) => battle_lines::say_join_failed(talk, refusal),
        Push::Notice(text) => talk.tell(format_args!("SERVERMSG {}", Sentence(text))),
        Push::LobbyClosed(lobby)
            if talk.client.session.has_channels && roster.battle(*lobby).is_some() =>
        {
            talk.write(&format!("LEFT {} {}\n", battle_lines::channel(*lobby), roster.name(user)));
        }
        // The `OK` has told the leaver.
        Push::PartyChanged { event: PartyEvent::Left { asked_by }, .. } => {
            return *asked_by == Some(talk.client.link.id);
        }
        _ => return matchmaking::push(talk, push),
    }
    true
}

fn render(roster: &Roster, push: &Push, viewer: Viewer) -> Option<String> {
    let areas =
        [chat::render, autohost::render, battle_lines::render, parties::render, ratings::render];
    areas
        .into_iter()
        .find_map(|area| area(roster, push, viewer))
        .or_else(|| social_extensions::render(push, viewer))
}
