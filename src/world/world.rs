//! Puts the areas together, and routes inputs, commands and events to them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use muster_model::{
    Caller, Command, Export, ExportReader, ExportWriter, HashResult, ImportError, Input, JobId,
    LobbyCommand, Node, NodeId, Output, Refusal, RelationAction, Reply, Response, Rules,
    StoreError, StoredState, Timestamp, query,
};

use crate::context::{Context, DONE, Event, Outcome, Runtime, Timer, reply};
use crate::{
    accounts, adverts, auth, bans, chat, complaints, continuity, expiry, lobbies, matchmaking,
    nodes, operator, parties, penalties, pools, presence, profiles, ratings, recordings, recovery,
    results, rooms, services, sessions, social, spectators, store, telemetry, throttle,
};

/// Gives `World` a field for each area's state, and the area's `Scope` its accessors. An upgrade
/// carries each state over, unless it is marked `not_exported`.
macro_rules! areas {
    (@exported $work:expr) => { $work };
    (@exported $work:expr, not_exported) => {};
    ($($(#[$mark:ident])? $area:ident: $state:ty => $get_mut:ident $(, $get:ident)?;)*) => {
        /// Everything whose rules span users. It lives on one shard, the home.
        pub struct World {
            runtime: Runtime,
            $($area: $state,)*
        }

        impl World {
            fn empty(runtime: Runtime) -> Self {
                Self { runtime, $($area: Default::default(),)* }
            }

            fn export_areas(&self, out: &mut ExportWriter) {
                $(areas!(@exported out.put(stringify!($area), &self.$area) $(, $mark)?);)*
            }

            fn import_areas(&mut self, from: ExportReader) -> Result<(), ImportError> {
                $(areas!(@exported self.$area = from.get(stringify!($area))? $(, $mark)?);)*
                Ok(())
            }
        }

        $(impl crate::$area::Scope for World {
            $(fn $get(&self) -> &$state {
                &self.$area
            })?

            fn $get_mut(&mut self) -> &mut $state {
                &mut self.$area
            }
        })*
    };
}

/// Longer than an upgrade leaves a node's answers unread, after its last `Hurry`, while the world runs.
const HOLD_TIME: Duration = Duration::from_secs(12);

// From the bottom up: an area can use only those before it. Those that are not exported are empty
// once the world has settled, or are read from the store.
areas! {
    #[not_exported] store: store::StoreJobs<Self> => store_mut, store;
    #[not_exported] pools: pools::PoolQuestions<Self> => pools_mut;
    presence: presence::Presence => presence_mut, presence;
    nodes: nodes::Nodes => nodes_mut, nodes;
    throttle: throttle::Throttle => throttle_mut, throttle;
    bans: bans::Bans => bans_mut, bans;
    auth: auth::Auth<Self> => auth_mut, auth;
    penalties: penalties::Penalties => penalties_mut, penalties;
    parties: parties::Parties => parties_mut, parties;
    #[not_exported] ratings: ratings::Ratings => ratings_mut, ratings;
    #[not_exported] profiles: profiles::ProfileCache => profiles_mut, profiles;
    results: results::Results => results_mut, results;
    lobbies: lobbies::Lobbies => lobbies_mut, lobbies;
    telemetry: telemetry::Telemetry => telemetry_mut;
    chat: chat::Chat => chat_mut, chat;
    rooms: rooms::Rooms => rooms_mut, rooms;
    matchmaking: matchmaking::Matchmaking => matchmaking_mut, matchmaking;
    adverts: adverts::Adverts => adverts_mut, adverts;
    sessions: sessions::Sessions => sessions_mut, sessions;
    continuity: continuity::Continuity => continuity_mut;
}

impl World {
    /// `seed` must be secret: tickets and salts are drawn from it.
    pub fn new(rules: Rules, seed: [u8; 32], past: StoredState, now: Instant) -> Self {
        let mut world = Self::empty(Runtime::new(rules.clone(), seed, now));
        results::skip_match_number(&mut world, past.last_match_number);
        past.ladders.into_iter().for_each(|ladder| ratings::add_ladder(&mut world, ladder));
        profiles::preload(&mut world, past.ranked_profiles);
        for (origin, until) in past.origin_bans {
            bans::set_origin_ban(&mut world, origin, until);
        }
        chat::load_registered(&mut world, past.registered_rooms);
        expiry::start(&mut world);
        nodes::add(&mut world, rules.node.clone());
        world.set_rules(rules);
        // Claims and re-rating may be left from before a restart.
        results::plan_upkeep(&mut world, Duration::ZERO);
        world
    }

    /// The ladders that the rules name must be open.
    pub fn set_rules(&mut self, rules: Rules) {
        matchmaking::set_queues(self, &rules.queues);
        self.runtime.rules = rules;
    }

    /// Sets the time for the calls that follow, and runs what has fallen due.
    pub fn advance(&mut self, now: Instant, unix_time: Duration) {
        self.runtime.set_time(now, unix_time);
        while let Some(timer) = self.runtime.timers.pop_due(now) {
            self.fire(timer);
        }
    }

    pub fn rules(&self) -> &Rules {
        &self.runtime.rules
    }

    /// That of the last call of `advance`.
    pub fn time(&self) -> Instant {
        self.now()
    }

    pub fn clock(&self) -> Timestamp {
        Context::clock(self)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.runtime.timers.deadline()
    }

    pub fn take_outputs(&mut self) -> impl Iterator<Item = Output> {
        self.runtime.outputs.drain(..)
    }

    /// Each shard's update must travel in one batch with the outputs of the same changes, so that a
    /// mirror that has a change has clients that were told of it.
    pub fn take_mirror_updates(&mut self) -> Vec<(usize, continuity::MirrorUpdate)> {
        continuity::take_updates(self)
    }

    pub fn handle(&mut self, input: Input) {
        match input {
            Input::Catalogue { shard, change } => recordings::catalogue(self, shard, change),
            _ if self.nodes.has_stopped() => {}
            Input::Command { from, command } => throttle::admit(self, from, command),
            Input::Disconnected { from, deliberate } => {
                sessions::close_connection(self, from, deliberate)
            }
            Input::Operator { from, by, command } => {
                self.answer(from, |world| operator::run(world, from, by, command))
            }
            Input::Resumed { from, user, client } => sessions::reattach(self, from, user, client),
            Input::Draining(node, time) => self.drain(node, time),
            Input::Hurry { node, is_overdue } => {
                throttle::hurry(self, node);
                matchmaking::extend_ready_checks(self, HOLD_TIME);
                sessions::excuse_drops(self, HOLD_TIME);
                if is_overdue {
                    let is_on_node = |from: Caller| NodeId::of_shard(from.connection.shard) == node;
                    auth::refuse_waiting_hashes(self, is_on_node);
                }
            }
            Input::Proposal(proposal) => matchmaking::consider(self, &proposal),
            Input::PoolAnswered { job, answer } => pools::complete(self, job, answer),
            Input::RoomReport { match_id, seat, user, outcome } => {
                rooms::report(self, (match_id, seat), user, outcome)
            }
            Input::RoomKeyPresented { peer, key, is_sealed } => {
                rooms::redeem(self, peer, key, is_sealed)
            }
            Input::SeatVacated { match_id, seat, peer, dropped } => {
                rooms::note_vacated(self, (match_id, seat), peer, dropped)
            }
        }
    }

    /// Takes the answer to an `Output::Store`.
    pub fn stored(&mut self, job: JobId, result: Result<Response, StoreError>) {
        store::complete(self, job, result);
    }

    /// Takes the answer to an `Output::Hash`.
    pub fn hashed(&mut self, job: JobId, hashed: HashResult) {
        auth::complete_hash(self, job, hashed);
    }

    /// Nothing waits for the store, a password's hash or a pool.
    pub fn is_settled(&self) -> bool {
        self.store.count() == 0 && self.auth.is_idle() && self.pools.is_empty()
    }

    /// Lets a long queue of logins settle at once.
    pub fn refuse_waiting_hashes(&mut self) {
        auth::refuse_waiting_hashes(self, |_| true);
    }

    /// The world must be settled. Its outputs are not included.
    pub fn export(&self) -> Export {
        Export::write(self.now(), |out| {
            self.runtime.export(out);
            self.export_areas(out);
        })
    }

    /// Goes on at `now` from where the exporter stood. This world's rules then apply, as in a reload.
    /// It must be new, and read from the exporter's store. After an error it must not be used.
    pub fn import(&mut self, export: &Export, now: Instant) -> Result<(), ImportError> {
        self.runtime.outputs.clear();
        self.runtime.import(export.read(now))?;
        self.import_areas(export.read(now))?;
        matchmaking::reopen_pools(self);
        self.set_rules(self.rules().clone());
        results::plan_upkeep(self, Duration::ZERO);
        Ok(())
    }

    /// Moves every deadline on, as if no time had passed since the last call of `advance`. The
    /// world must be settled.
    pub fn skip_to(&mut self, now: Instant) {
        let export = self.export();
        let outcome = self.runtime.import(export.read(now));
        outcome.and(self.import_areas(export.read(now))).expect("a world reads its own export");
    }

    /// While the world is paused no match is made.
    pub fn set_paused(&mut self, is_paused: bool) {
        match (nodes::set_paused(self, is_paused), is_paused) {
            (false, true) => matchmaking::cancel_ready_checks(self, |_| true),
            (true, false) => {
                results::note_outage(self);
                matchmaking::refill_pools(self);
            }
            _ => {}
        }
    }

    /// The node gets no new room, and its rooms get a deadline. Once all nodes drain, no match starts.
    fn drain(&mut self, node: NodeId, time: Duration) {
        if nodes::plan_stop(self, node, time) {
            if self.nodes.are_all_stopping() {
                matchmaking::cancel_ready_checks(self, |_| true);
            }
            nodes::tell_of_stop(self, self.presence.logins_on(node).collect());
            rooms::warn_of_stop(self, node);
        }
    }

    pub fn close_rooms(&mut self, node: NodeId) {
        rooms::close_all_on(self, node);
    }

    pub fn snapshot(&self) -> continuity::Snapshot {
        let lobbies = self.lobbies.views().map(|view| view.id);
        continuity::save(self, self.presence.ids(), lobbies, self.rooms.ids())
    }

    /// The world takes no input afterwards, or it would see everyone leave.
    pub fn stop(&mut self) -> continuity::Snapshot {
        nodes::mark_stopped(self);
        self.snapshot()
    }

    /// For a new world whose time is set, after a planned restart. Users have `grace` to return.
    pub fn resume(&mut self, snapshot: continuity::Snapshot, grace: Duration) {
        continuity::resume(self, snapshot, grace);
        // With no grace left, everyone must leave before a session can bring them back.
        self.advance(self.now(), self.unix_time());
    }

    /// For a new home whose time is set. Each node comes with the mirrors of its shards.
    pub fn rebuild(&mut self, epoch: u32, nodes: Vec<(Node, Vec<continuity::Mirror>)>) {
        continuity::rebuild(self, epoch, nodes);
    }

    pub fn admit_node(&mut self, node: Node, mirrors: Vec<continuity::Mirror>) {
        continuity::admit_node(self, node, mirrors);
    }

    pub fn drop_node(&mut self, node: NodeId) {
        continuity::drop_node(self, node);
    }

    /// Names the shards of the home's node that have stopped reading their mail. They get no new
    /// rooms, and their pools move to other shards.
    pub fn set_stalled(&mut self, shards: BTreeSet<usize>) {
        if nodes::set_stalled(self, shards) {
            matchmaking::place_pools(self);
        }
    }

    pub fn cut_off_shard(&mut self, shard: usize) {
        continuity::cut_off_shard(self, shard);
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Refuse(to, refusal) => self.answer(to, |_| Err(refusal)),
            Timer::AnswerOrder(to, result) => {
                self.answer(to, |_| reply(Reply::MatchCreated(result?)))
            }
            Timer::RetryCommand(from) => throttle::retry(self, from),
            Timer::LiftOldestBar => bans::lift_oldest_bar(self),
            Timer::ForgetOldestFailures => auth::forget_oldest_failures(self),
            Timer::ForgetPenalty(user) => penalties::forget(self, user),
            Timer::ExpireStoredData => expiry::run_step(self),
            Timer::UpkeepResults => results::run_upkeep(self),
            Timer::EndGrace(user) => sessions::end_grace(self, user),
            Timer::RefuseApplication(user) => lobbies::refuse(self, user, Refusal::HostTimedOut),
            Timer::ForgetParkedBattles => lobbies::forget_parked(self),
            Timer::TellOfDepartures => chat::tell_of_batch(self),
            Timer::SweepTranscript => chat::sweep_transcript(self),
            Timer::StopWaitingForArrivals(room) => rooms::stop_waiting_for_arrivals(self, room),
            Timer::PenaliseDropOut { room, .. } if self.rooms.find(room).is_none() => {}
            Timer::PenaliseDropOut { queue, user, .. } => {
                penalties::penalise_leave(self, queue, user)
            }
            Timer::CloseRoom(room) => rooms::close(self, room),
            Timer::EndReadyCheck(check) => matchmaking::time_out(self, check),
            Timer::SeekHost(check) => matchmaking::seek_host(self, check),
            Timer::ReviewLaunch(battle) => matchmaking::review_launch(self, battle),
            Timer::WithdrawOffer(check) => matchmaking::withdraw_offer(self, check),
            Timer::ReviewLine(queue) => matchmaking::review_line(self, queue),
            Timer::ClearTable(id) => matchmaking::clear_table(self, id),
            Timer::RefreshHints(from) => matchmaking::refresh_hints(self, from),
            Timer::NoteSilentPoller(user) => adverts::note_silence(self, user),
            Timer::EndJoinTime(id) => adverts::end_join_time(self, id),
        }
    }
}

impl Context for World {
    fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    fn runtime_mut(&mut self) -> &mut Runtime {
        &mut self.runtime
    }

    fn run(&mut self, from: Caller, command: Command) -> Outcome {
        let user = self.presence.user_behind(from);
        match command {
            Command::Register { name, email, password } => {
                auth::register_stranger(self, from, name, email, password)
            }
            Command::IssueToken { user, password, agent } => {
                auth::issue_token(self, from, user, password, agent)
            }
            Command::RenewToken { code, renewal } => auth::renew_token(self, from, &code, &renewal),
            Command::LogIn { credential, client, consent } => {
                sessions::log_in(self, from, credential, client, consent)
            }
            Command::Recovery(command) => recovery::run(self, from, command),
            Command::Record(event) => telemetry::record(self, from, event),
            Command::RecordAnonymously(batch) => telemetry::record_batch(self, from, None, batch),
            Command::Service(token, command) => services::run(self, from, &token, command),
            Command::Spectator(command) => spectators::run(self, from, command),
            Command::Advert(command) => adverts::run(self, from, command),
            Command::Profile(command) => profiles::run(self, from, command),
            Command::WhoAmI => reply(Reply::User(self.presence.view(user?).clone())),
            Command::SetStatus(edit) => user.and_then(|user| {
                presence::set_status(self, user, edit)?;
                lobbies::follow_host_status(self, user);
                DONE
            }),
            Command::Account(command) => accounts::run(self, from, user?, command),
            Command::Relate(other, action) => social::relate(self, from, other, action, None),
            Command::IgnoreWithReason(other, reason) => {
                social::relate(self, from, other, RelationAction::Ignore, Some(reason))
            }
            Command::ListRelationships => {
                store::fetch(self, from, query::ListRelationships(user?), Reply::Relationships)
            }
            Command::Chat(command) => chat::run(self, from, user?, command),
            Command::Party(command) => parties::run(self, from, user?, command),
            // An autohost answers in the same way for the players of a queue's match.
            Command::Lobby(LobbyCommand::AnswerApplication { user, refusal })
                if let Some(battle) = matchmaking::launch_awaiting(self, from, user) =>
            {
                matchmaking::hear_admission(self, battle, user, refusal)
            }
            Command::Lobby(command) => lobbies::run(self, from, command),
            Command::Queue(command) => matchmaking::run(self, from, command),
            Command::Rating(command) => user.and_then(|_| ratings::run(self, from, command)),
            Command::Report(key, claim) => lobbies::report(self, from, user?, key, claim),
            Command::ListResults => {
                store::fetch(self, from, query::RecentMatches(user?), Reply::Cases)
            }
            Command::Judge(command) => operator::judge_as(self, from, user?, command),
            Command::Complain { about, reason, comment } => {
                complaints::file(self, from, about, reason, comment)
            }
            Command::Staff { command, reason, is_over_tls } => {
                operator::run_as(self, from, command, reason, is_over_tls)
            }
        }
    }

    fn answer(&mut self, from: Caller, step: impl FnOnce(&mut Self) -> Outcome) {
        let (to, first_output) = (from.connection, self.runtime.outputs.len());
        (self.runtime.caller, self.runtime.reply_position) = (Some(to), first_output);
        let result = step(self).transpose();
        self.runtime.caller = None;
        throttle::charge_step(self, from, first_output, result.as_ref());
        if let Some(result) = result {
            auth::finish_attempt(self, from, &result);
            store::finish_audit(self, to, result.is_ok());
            self.runtime.outputs.insert(self.runtime.reply_position, Output::Reply { to, result });
        }
    }

    fn emit(&mut self, event: Event) {
        match event {
            Event::StoreFailed => results::note_outage(self),
            Event::UserChanged { before, after, cause } => {
                lobbies::show_user_change(self, before, after, cause)
            }
            Event::ProfileChanged(profile) => adverts::update_profile(self, profile),
            Event::Penalised(user) => matchmaking::note_penalty(self, user),
            Event::ResultChanged(case) => {
                rooms::note_result(self, &case);
                matchmaking::note_result(self, &case);
            }
            Event::AttendanceReset => {
                rooms::record_seated_players(self, self.rooms.ids().collect())
            }
            Event::PartyChanging { member, actor } => matchmaking::end_search(self, member, actor),
            Event::SlotChanged(lobby) => matchmaking::review_launch(self, lobby),
            Event::MemberKicked(lobby, user) => matchmaking::note_kick(self, lobby, user),
            Event::ReservedBattleLeft(user) => matchmaking::abandon_search(self, user),
            Event::ReservedBattleStarted(lobby) => matchmaking::complete_launch(self, lobby),
            Event::RoomLobbyLeft(user) => rooms::forfeit_seat(self, user),
            Event::HostingMatch(host) => matchmaking::end_search(self, host, host),
            Event::LobbyClosing(lobby) => matchmaking::note_battle_closing(self, lobby),
            Event::MatchOver(id) => matchmaking::note_match_over(self, id),
            Event::PolledMatchFound(seats) => adverts::choose_host(self, seats),
            Event::PolledMatchAccepted(automatch) => adverts::open_automatch(self, automatch),
        }
    }
}
