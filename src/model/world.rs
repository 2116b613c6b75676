use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustc_hash::FxHashMap;

use super::accounts::{Failures, LoginQueue};
use super::adverts::Adverts;
use super::alarms::{Alarm, Alarms};
use super::chat::Rooms;
use super::cluster::{Changes, Sites};
use super::credentials::Secret;
use super::departures::Departures;
use super::ids::{ConnectionId, UserId};
use super::input::{Caller, Command, Input};
use super::jobs::StoreJobs;
use super::lobbies::Lobbies;
use super::matchmaking::Matchmaking;
use super::operator::Deed;
use super::output::{Announcement, Output, Push, Reply};
use super::parties::Parties;
use super::presence::Presence;
use super::profiles::ProfileCache;
use super::ratings::{Ladder, Ladders};
use super::records::Request;
use super::refusal::Refusal;
use super::relay_matches::RelayMatches;
use super::results::{Unsaved, Upkeep};
use super::rules::Rules;
use super::social::Gesture;
use super::throttle::Throttle;
use super::timestamp::Timestamp;

pub(super) enum Step {
    Done(Reply),
    /// A worker has been asked, and its answer will continue the command.
    Waiting,
}

impl From<Reply> for Step {
    fn from(reply: Reply) -> Self {
        Self::Done(reply)
    }
}

pub(super) type Outcome = Result<Step, Refusal>;
pub(super) const DONE: Outcome = Ok(Step::Done(Reply::Done));

/// What the world is given from the store at its start.
#[derive(Debug)]
pub struct Past {
    pub last_match_number: u32,
    pub ladders: Vec<Ladder>,
}

/// Everything whose rules span users. Each area keeps its state and its commands in its own file.
pub struct World {
    pub(super) rules: Rules,
    pub(super) now: Instant,
    pub(super) clock: Timestamp,
    /// The same as `clock`, to a fraction of a second.
    pub(super) unix_time: Duration,
    pub(super) random: StdRng,
    pub(super) alarms: Alarms,
    pub(super) outputs: Vec<Output>,
    pub(super) store_jobs: StoreJobs,
    pub(super) login_queue: LoginQueue,
    pub(super) failures: Failures,
    pub(super) throttle: Throttle,
    pub(super) departures: Departures,
    /// When the events so far are paid for: those of accounts, and anonymous ones.
    pub(super) events_paid_until: [Instant; 2],
    pub(super) presence: Presence,
    pub(super) chat_rooms: Rooms,
    pub(super) parties: Parties,
    pub(super) lobbies: Lobbies,
    pub(super) last_match_number: u32,
    pub(super) matchmaking: Matchmaking,
    pub(super) relay_matches: RelayMatches,
    pub(super) ladders: Ladders,
    pub(super) upkeep: Upkeep,
    pub(super) unsaved: Unsaved,
    pub(super) adverts: Adverts,
    pub(super) profiles: ProfileCache,
    /// The connection whose command is running.
    pub(super) caller: Option<ConnectionId>,
    /// Where in `outputs` its reply will go.
    reply_position: usize,
    pub(super) serial: u64,
    /// What to log of each command under way, should it succeed.
    pub(super) deeds: FxHashMap<ConnectionId, Deed>,
    pub(super) sites: Sites,
    pub(super) changes: Option<Changes>,
    /// Its lease has lapsed, or its nodes are out of reach.
    pub(super) is_paused: bool,
    pub(super) is_handed_on: bool,
}

impl World {
    /// `seed` must be secret: tickets and salts are drawn from it.
    pub fn new(rules: Rules, seed: [u8; 32], past: Past, now: Instant) -> Self {
        let mut world = Self {
            now,
            clock: Timestamp::default(),
            unix_time: Duration::ZERO,
            random: StdRng::from_seed(seed),
            alarms: Alarms::default(),
            outputs: Vec::new(),
            store_jobs: StoreJobs::default(),
            login_queue: LoginQueue::default(),
            failures: Failures::default(),
            throttle: Throttle::default(),
            departures: Departures::default(),
            events_paid_until: [now; 2],
            presence: Presence::default(),
            chat_rooms: Rooms::default(),
            parties: Parties::default(),
            lobbies: Lobbies::default(),
            last_match_number: past.last_match_number,
            ladders: Ladders(past.ladders),
            upkeep: Upkeep::new(now),
            unsaved: Unsaved::default(),
            adverts: Adverts::default(),
            profiles: ProfileCache::default(),
            matchmaking: Matchmaking::default(),
            relay_matches: RelayMatches::default(),
            caller: None,
            reply_position: 0,
            serial: 0,
            deeds: FxHashMap::default(),
            sites: Sites::default(),
            changes: None,
            is_paused: false,
            is_handed_on: false,
            rules: rules.clone(),
        };
        world.sites.add(rules.node.clone());
        world.set_rules(rules);
        // Claims and re-rating may be left from before a restart.
        world.plan_upkeep(Duration::ZERO);
        world
    }

    /// The ladders that they name must be open.
    pub fn set_rules(&mut self, rules: Rules) {
        self.set_queues(&rules.queues);
        self.rules = rules;
    }

    /// Sets the time for the calls that follow, and runs what has fallen due.
    pub fn advance(&mut self, now: Instant, unix_time: Duration) {
        (self.now, self.unix_time) = (now, unix_time);
        self.clock = Timestamp(unix_time.as_secs() as i64);
        while let Some(alarm) = self.alarms.pop_due(now) {
            match alarm {
                Alarm::GraceEnded(user) => self.end_grace(user),
                Alarm::CommandDue(from) if !self.is_handed_on => self.retry_held_command(from),
                Alarm::CommandDue(_) => {}
                Alarm::LoginDisplaced(from) => self.answer(from, |_| Err(Refusal::Busy)),
                Alarm::DeparturesDue => self.tell_of_some_departures(),
                Alarm::FailuresForgotten(user, address) => self.failures.forget(user, address),
                Alarm::ReadyCheckExpired(check) => self.expire_ready_check(check),
                Alarm::AutohostDue(check) => self.seek_host(check),
                Alarm::LaunchDue(battle) => self.review_launch(battle),
                Alarm::ApplicationExpired(user) => {
                    self.refuse_application(user, Refusal::HostSilent)
                }
                Alarm::DodgesForgotten(user) => self.forget_dodges(user),
                Alarm::HintsDue(from) => self.refresh_hints(from),
                Alarm::LineMoved(queue) => self.advance_line(queue),
                Alarm::TableExpired(match_id) => self.clear_table(match_id),
                Alarm::UpkeepDue => self.run_upkeep(),
                Alarm::PollMissed(user) => self.note_missed_poll(user),
                Alarm::JoinTimeOver(match_id) => self.end_join_time(match_id),
                Alarm::ArrivalsDue(match_id) => self.report_missing_players(match_id),
                Alarm::ReturnDue(match_id, seat) => self.give_up_on_return(match_id, seat),
                Alarm::RoomAbandoned(match_id) => self.close_room(match_id),
                Alarm::ReturnsOver => self.forget_parked_lobbies(),
            }
        }
    }

    pub fn clock(&self) -> Timestamp {
        self.clock
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.alarms.deadline()
    }

    pub fn take_outputs(&mut self) -> impl Iterator<Item = Output> {
        self.outputs.drain(..)
    }

    pub fn handle(&mut self, input: Input) {
        match input {
            Input::Catalogue { shard, change } => self.catalogue(shard, change),
            _ if self.is_handed_on => {}
            Input::Command { from, command } => self.admit_command(from, command),
            Input::Disconnected { from, deliberate } => {
                if self.login_queue.forget(from) {
                    self.charge_step(from, self.outputs.len(), Some(&Err(Refusal::Offline)));
                }
                self.stop_watching(from.connection);
                self.charge_departure(from, |world| world.disconnect(from.connection, deliberate));
            }
            Input::Operator { from, by, command } => {
                self.answer(from, |world| world.operate(from, by, command))
            }
            Input::Resumed { from, user, client } => self.reattach(from, user, client),
            Input::Draining(node, time) => self.drain(node, time),
            Input::Proposal(proposal) => self.consider(&proposal),
            Input::PoolAnswered { job, answer } => self.hear_pool(job, answer),
            Input::RoomReport { match_id, seat, user, outcome } => {
                self.report_from_room(match_id, seat, user, outcome)
            }
            Input::RoomKeyShown { peer, key } => self.redeem(peer, key),
            Input::SeatVacated { match_id, seat, peer, dropped } => {
                self.note_vacated(match_id, seat, peer, dropped);
            }
        }
    }

    pub(super) fn run(&mut self, from: Caller, command: Command) -> Outcome {
        let user = self.presence.user_behind(from);
        match command {
            Command::Register { name, email, password } => {
                self.register(from, name, email, password)
            }
            Command::IssueToken { user, password, agent } => {
                self.issue_token(from, user, password, agent)
            }
            Command::RenewToken { code, renewal } => self.renew_token(from, &code, &renewal),
            Command::LogIn { credential, client } => self.log_in(from, credential, client),
            Command::Record(event) => self.record(from, event),
            Command::WhoAmI => Ok(Reply::User(self.presence.user(user?).view.clone()).into()),
            Command::SetStatus(edit) => self.set_status(user?, edit),
            Command::Account(command) => self.run_account(from, user?, command),
            Command::Relate(other, gesture) => {
                user.and_then(|_| self.relate(from, other, gesture, None))
            }
            Command::IgnoreWithReason(other, reason) => {
                user.and_then(|_| self.relate(from, other, Gesture::Ignore, Some(reason)))
            }
            Command::ListRelationships => {
                self.ask(from, Request::Relationships(user?), |_, lists| {
                    Ok(Reply::Relationships(lists).into())
                })
            }
            Command::Chat(command) => self.run_chat(from, user?, command),
            Command::Party(command) => self.run_party(from, user?, command),
            Command::Lobby(command) => self.run_lobby(from, command),
            Command::Queue(command) => self.run_queue(from, command),
            Command::Rating(command) => user.and_then(|_| self.run_rating(from, command)),
            Command::Report(key, claim) => self.report(from, user?, key, claim),
            Command::Advert(command) => self.run_advert(from, command),
            Command::Profile(command) => self.run_profile(from, command),
            Command::Service(token, command) => self.run_service(from, &token, command),
            Command::Spectator(command) => self.run_spectator(from, command),
            Command::RecordAnonymously(batch) => self.record_batch(from, None, batch),
            Command::ListResults => self.ask(from, Request::RecentMatches(user?), |_, cases| {
                Ok(Reply::Cases(cases).into())
            }),
            Command::Judge(command) => self.judge(from, &self.mandate_of(user?)?, command),
        }
    }

    /// Runs one step of a command. Its reply goes before the pushes that the step causes.
    pub(super) fn answer(&mut self, from: Caller, step: impl FnOnce(&mut Self) -> Outcome) {
        self.caller = Some(from.connection);
        self.place_reply_here();
        let first_output = self.outputs.len();
        let outcome = step(self);
        self.caller = None;
        if self.changes.is_some()
            && let Some(user) = self.presence.user_of(from.connection)
        {
            self.touch(user);
        }
        let result = match outcome {
            Ok(Step::Waiting) => return self.charge_step(from, first_output, None),
            Ok(Step::Done(reply)) => Ok(reply),
            Err(refusal) => Err(refusal),
        };
        self.charge_step(from, first_output, Some(&result));
        self.settle_deed(from.connection, result.is_ok());
        self.outputs.insert(self.reply_position, Output::Reply { to: from.connection, result });
    }

    /// Lets the outputs so far go before the reply.
    pub(super) fn place_reply_here(&mut self) {
        self.reply_position = self.outputs.len();
    }

    /// Tells every connection of each user. Those who are offline are skipped.
    pub(super) fn push(&mut self, users: impl IntoIterator<Item = UserId>, push: Push) {
        let to = users.into_iter().flat_map(|user| self.presence.connections_of(user)).collect();
        self.push_to_connections(to, push);
    }

    pub(super) fn push_to_connections(&mut self, to: Vec<ConnectionId>, push: Push) {
        if self.changes.is_some() && push.changes_mirror() {
            for &connection in &to {
                self.presence
                    .user_of(connection)
                    .into_iter()
                    .for_each(|user| self.touch_fully(user));
            }
        }
        if !to.is_empty() {
            self.outputs.push(Output::Push { to, push: Arc::new(push) });
        }
    }

    pub(super) fn announce(&mut self, announcement: Announcement) {
        self.outputs.push(Output::Announce(Arc::new(announcement)));
    }

    /// A number larger than any before it.
    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn random_secret(&mut self, characters: usize) -> Secret {
        Secret::new(Alphanumeric.sample_string(&mut self.random, characters))
    }

    pub(super) fn random_uuid(&mut self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.random_bytes()).into_uuid()
    }

    pub(super) fn random_bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill_bytes(&mut bytes);
        bytes
    }
}
