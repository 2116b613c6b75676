//! Spring's line protocol: dispatches commands, and writes replies, pushes and broadcasts.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::broadcast_log::BroadcastLog;
use super::config::SpringConfig;
use super::line::Line;
use super::roster::Roster;
use super::session::{Connection, Handled, QueueStyle, Recipient, Session};
use super::text::{Sentence, Word};
use super::{
    accounts, autohost, battle_commands, battle_lines, chat, coordinator, coordinator_notices,
    matchmaking, moderation, parties, queue_extensions, ratings, self_service, social,
    social_extensions,
};
use crate::protocols::lines::{Client, Clients, CloseReason, Dialect, DialectLimits};
use crate::protocols::{Context, RoomAddress, SharedSettings};
use muster_engine::{TlsIdentity, earliest};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, LobbyId, PartyEvent, Push,
    Refusal, Reply, Secret, UserId,
};

const GREETING: &str = "TASSERVER 0.38 * 8201 0\n";
/// How much of an unknown command is quoted back.
const QUOTED_CHARACTERS_MAX: usize = 64;

pub struct Spring {
    pub(super) config: SpringConfig,
    pub(super) room_address: RoomAddress,
    pub(super) tls: TlsIdentity,
    pub(super) sends_email: bool,
    pub(super) roster: Roster,
    /// One log for clients without battle channels, and one for those with them.
    pub(super) broadcasts: [BroadcastLog; 2],
    /// The last connection that each user has had on this shard.
    pub(super) local: FxHashMap<UserId, ConnectionId>,
    pub(super) scratch: String,
}

impl Spring {
    pub fn new(settings: &SharedSettings, now: Instant) -> Self {
        Self {
            roster: Roster::new(),
            broadcasts: [false, true].map(|has_channels| BroadcastLog::new(has_channels, now)),
            local: FxHashMap::default(),
            scratch: String::new(),
            config: settings.section::<SpringConfig>().clone(),
            room_address: settings.room_address.clone(),
            tls: settings.tls.clone(),
            sends_email: settings.sends_email,
        }
    }

    /// Returns the user who gets a different form of this push from everyone else.
    fn subject(&self, push: &Push) -> Option<UserId> {
        match push {
            Push::RelationChange { target, .. } => Some(target.id),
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
                let conn = &mut Connection { spring: self, context, client };
                if conn.user() == Some(joiner) {
                    battle_lines::say_joined(conn, &battle);
                }
                conn.write(&line);
            }
        }
        insiders
    }
}

impl Dialect for Spring {
    type Session = Session;

    fn limits(settings: &SharedSettings) -> DialectLimits {
        let SpringConfig { silence_seconds, commands_per_minute, .. } = *settings.section();
        let silence = Some(silence_seconds.duration());
        DialectLimits { silence, lines_per_minute: commands_per_minute }
    }

    fn reconfigure(&mut self, settings: &SharedSettings) {
        self.config.clone_from(settings.section());
        self.room_address = settings.room_address.clone();
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("roster", &self.roster);
        out.put("broadcasts", &self.broadcasts);
        out.put("local", &self.local);
    }

    fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.roster, self.broadcasts) = (from.get("roster")?, from.get("broadcasts")?);
        self.local = from.get("local")?;
        Ok(())
    }

    fn greet(&mut self, context: &mut Context, client: &mut Client<Session>) {
        Connection { spring: self, context, client }.write(GREETING);
    }

    fn line(&mut self, context: &mut Context, client: &mut Client<Session>, line: &[u8]) {
        let Some(line) = Line::parse(line) else { return };
        client.session.tag = line.tag;
        let conn = &mut Connection { spring: self, context, client };
        let problem = match dispatch(conn, &line) {
            Some(Ok(())) => return,
            Some(Err(_)) => "Bad arguments for",
            // Clients show SERVERMSG to the player, so an unknown extension gets no answer.
            None if line.command.starts_with("c.") => return,
            None => "Unknown command",
        };
        let quoted = String::from_iter(line.command.chars().take(QUOTED_CHARACTERS_MAX));
        conn.say(format_args!("SERVERMSG {problem} {}", Word(&quoted)));
    }

    fn flood(&mut self, context: &mut Context, client: &mut Client<Session>, _line: &[u8]) {
        self.part(context, client, CloseReason::Flood);
        client.link.close(context, true);
    }

    fn part(&mut self, context: &mut Context, client: &mut Client<Session>, why: CloseReason) {
        Connection { spring: self, context, client }
            .tell(format_args!("s.system.disconnect {why}"));
    }

    fn reply(
        &mut self,
        context: &mut Context,
        client: &mut Client<Session>,
        result: Result<Reply, Refusal>,
    ) {
        if let Some(on_reply) = client.session.on_reply.take() {
            on_reply(&mut Connection { spring: self, context, client }, result);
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
            let conn = &mut Connection { spring: self, context, client };
            if push_by_chat(conn, push) || push_personally(conn, push) {
                continue;
            }
            let has_channels = conn.client.session.has_channels;
            let recipient = Recipient { has_channels, is_subject: conn.user() == subject };
            let form = &mut forms[usize::from(has_channels)][usize::from(recipient.is_subject)];
            let roster = &conn.spring.roster;
            if let Some(lines) = form.get_or_insert_with(|| render(roster, push, recipient)) {
                conn.write(lines);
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
                let changes = self.roster.changes_to(state);
                return changes.iter().for_each(|change| self.announce(context, clients, change));
            }
            Announcement::UserLeft(user) => _ = self.local.remove(user),
            Announcement::LobbyJoined { lobby, user, secret } => {
                already_told = self.reveal_secret(context, clients, (*lobby, *user, secret));
            }
            _ => {}
        }
        if let Some(lines) = self.roster.apply(announcement) {
            self.broadcasts.iter_mut().for_each(|log| log.post(&lines));
        } else if let Announcement::LobbyOpened(battle) = announcement {
            self.broadcasts.iter_mut().for_each(|log| log.post_opened(&self.roster, battle));
        }
        for id in already_told {
            if let Some(client) = clients.get(id) {
                Connection { spring: self, context, client }.skip_broadcasts();
            }
        }
    }

    fn turn(&mut self, context: &mut Context, clients: &mut Clients<Session>) -> Option<Instant> {
        earliest(self.broadcasts.each_mut().map(|log| log.sweep(context.io, clients)))
    }
}

/// `None` for an unknown command.
fn dispatch(conn: &mut Connection, line: &Line) -> Option<Handled> {
    if let Some(handled) =
        accounts::command(conn, line).or_else(|| self_service::recovery_command(conn, line))
    {
        return Some(handled);
    }
    match line.command {
        "PING" => conn.say(format_args!("PONG")),
        "EXIT" => conn.client.link.close(conn.context, true),
        "LISTCOMPFLAGS" => {
            conn.say(format_args!("COMPFLAGS sp teiserver matchmaking token-auth b u"))
        }
        "STLS" | "STARTTLS" => start_tls(conn),
        telemetry if telemetry.starts_with("c.telemetry.") => {}
        _ if conn.user().is_none() => conn.say(format_args!("DENIED Unauthenticated")),
        "BRIDGECLIENTFROM" | "UNBRIDGECLIENTFROM" | "JOINFROM" | "LEAVEFROM" | "SAYFROM" => conn
            .say(format_args!("FAILED cmd={}\tmsg=This server has no bridged users", line.command)),
        "PROMOTE" => {
            conn.say(format_args!("FAILED cmd=PROMOTE\tmsg=This server does not promote battles"))
        }
        _ => {
            if line.command.starts_with("c.matchmaking.") {
                conn.client.session.queue_style = QueueStyle::Commands;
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
                self_service::command,
                moderation::command,
            ];
            return areas.into_iter().find_map(|area| area(conn, line));
        }
    }
    Some(Ok(()))
}

fn start_tls(conn: &mut Connection) {
    if conn.client.link.is_encrypted(conn.context) || conn.user().is_some() {
        return conn.say(format_args!("NO cmd=STLS\tonly once, and before logging in"));
    }
    conn.say(format_args!("OK cmd=STLS"));
    conn.client.link.start_tls(conn.context, &conn.spring.tls);
    conn.write(GREETING);
}

/// Has Coordinator tell the player of a push. Returns whether the client needs nothing more.
fn push_by_chat(conn: &mut Connection, push: &Push) -> bool {
    let style = conn.client.session.queue_style;
    if style == QueueStyle::Chat && matches!(push, Push::MatchStarted { .. }) {
        return true;
    }
    // A bot would read Coordinator's messages as commands.
    let reader =
        conn.user().filter(|_| style != QueueStyle::Commands && !conn.client.link.is_bot());
    let Some(notice) = reader.and_then(|user| coordinator_notices::word(push, user)) else {
        return false;
    };
    coordinator::say(conn, notice);
    style == QueueStyle::Chat
        && !matches!(push, Push::LobbyEntered { .. } | Push::RoomTicket(_) | Push::ServerTicket(_))
}

/// Handles the pushes whose lines differ for each receiver, and returns whether this is one.
fn push_personally(conn: &mut Connection, push: &Push) -> bool {
    let (Some(user), roster) = (conn.user(), &conn.spring.roster) else { return true };
    match push {
        Push::RoomEntered(room) => conn.write(&chat::entry_lines(
            roster,
            &room.name,
            room.topic.as_deref(),
            user,
            room.members.iter().copied(),
        )),
        Push::LobbyEntered { entry, .. } => battle_lines::enter(conn, entry),
        Push::JoinRefused(refusal) => battle_lines::say_join_failed(conn, refusal),
        Push::Notice(text) => conn.tell(format_args!("SERVERMSG {}", Sentence(text))),
        Push::LobbyClosed(lobby)
            if conn.client.session.has_channels && roster.battle(*lobby).is_some() =>
        {
            conn.write(&format!("LEFT {} {}\n", battle_lines::channel(*lobby), roster.name(user)));
        }
        // A user who left by their own command has had an `OK` already.
        Push::PartyChanged { event: PartyEvent::Left { asked_by }, .. } => {
            return *asked_by == Some(conn.client.link.id);
        }
        _ => return matchmaking::push(conn, push),
    }
    true
}

fn render(roster: &Roster, push: &Push, recipient: Recipient) -> Option<String> {
    let areas =
        [chat::render, autohost::render, battle_lines::render, parties::render, ratings::render];
    let lines = areas.into_iter().find_map(|area| area(roster, push, recipient));
    lines.or_else(|| social_extensions::render(push, recipient))
}
