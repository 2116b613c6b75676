//! Players who log in, and then only ping or change their status.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::arguments::Arguments;
use crate::net::{LobbyClients, Notice, Protocol, Reactor, Request, Source};
use crate::progress::Progress;
use crate::tally::{Tally, Violation};
use crate::target::Target;
use crate::threads::{MEETING_STEP, Worker};

/// The connections started between two polls, so that the first are served while the rest still
/// connect.
const CONNECTS_PER_STEP: usize = 32;
const CALM_LOGINS_AT_ONCE: usize = 16;
const STEP: Duration = Duration::from_millis(1);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginMethod {
    /// Registers over Angen and fetches a token, on a server that was not seeded.
    Register,
    Token,
    /// Spring clients return by password, and Angen clients by token.
    Usual,
}

#[derive(Debug)]
struct Member {
    token: String,
    protocol: Protocol,
    state: State,
    /// The time at which each unanswered ping was due.
    pings: VecDeque<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Out,
    Entering,
    In,
    Failed,
}

pub struct Crowd<'a> {
    pub tally: Tally,
    /// When play began and how long it lasts, if that is known.
    pub play: Option<(Instant, Duration)>,
    progress: Progress,
    /// A fraction of the time between two pings, which keeps the threads from pinging together.
    ping_offset: f64,
    kept_alive_at: Instant,
    target: &'a Target,
    patience: Duration,
    first: usize,
    members: Vec<Member>,
    reactor: Reactor,
    lobbies: LobbyClients,
    entering_count: usize,
    /// When the current wave of logins began. Each login is timed from then, whenever it was sent.
    wave_began: Instant,
    heard_at: Instant,
}

impl<'a> Crowd<'a> {
    /// Logs in the accounts that `indices` selects among those of the run.
    pub fn gather(
        arguments: &Arguments,
        target: &'a Target,
        indices: Range<usize>,
        worker: &mut Worker,
    ) -> anyhow::Result<Self> {
        let member = |index| Member {
            token: target.accounts.token(index),
            protocol: arguments.protocol_of(index),
            state: State::Out,
            pings: VecDeque::new(),
        };
        let mut crowd = Self {
            tally: Tally::new(worker.clock),
            play: None,
            progress: worker.progress.clone(),
            ping_offset: worker.index as f64 / worker.count as f64,
            kept_alive_at: Instant::now(),
            target,
            patience: Duration::from_secs(arguments.patience.into()),
            first: indices.start,
            lobbies: LobbyClients::new(target.lobby_listeners()?, indices.len(), indices.start),
            members: indices.map(member).collect(),
            reactor: Reactor::new()?,
            entering_count: 0,
            wave_began: Instant::now(),
            heard_at: Instant::now(),
        };
        if !target.is_throwaway() {
            crowd.enter(LoginMethod::Register, CONNECTS_PER_STEP.div_ceil(worker.count))?;
            crowd.drop_all();
        }
        worker.empty = worker.meet(|| crowd.serve())?;
        crowd.enter(LoginMethod::Token, CALM_LOGINS_AT_ONCE.div_ceil(worker.count))?;
        Ok(crowd)
    }

    /// Keeps the members connected while this thread waits for the others.
    pub fn serve(&mut self) -> anyhow::Result<()> {
        let now = Instant::now();
        self.keep_alive(now);
        self.listen(now + MEETING_STEP)
    }

    fn keep_alive(&mut self, now: Instant) {
        if now > self.kept_alive_at + KEEP_ALIVE_INTERVAL {
            self.kept_alive_at = now;
            (0..self.members.len()).for_each(|index| self.ping(index, now));
        }
    }

    fn show_play(&mut self, now: Instant) {
        // The members are talking, so they need no other ping.
        self.kept_alive_at = now;
        if let Some((began, duration)) = self.play {
            self.progress.show_play(now, began, duration);
        }
    }

    pub fn drop_all(&mut self) {
        for (index, member) in
            self.members.iter_mut().enumerate().filter(|(_, member)| member.state == State::In)
        {
            self.lobbies.cut(index);
            member.state = State::Out;
            member.pings.clear();
        }
    }

    /// Logs every member in, and returns when all have succeeded or failed.
    pub fn enter(&mut self, method: LoginMethod, at_once: usize) -> anyhow::Result<()> {
        let (total, now) = (self.members.len(), Instant::now());
        (self.wave_began, self.heard_at, self.kept_alive_at) = (now, now, now);
        self.tally.sign_ins.clear();
        let phase = match method {
            LoginMethod::Register => "registering",
            LoginMethod::Token => "logging in",
            LoginMethod::Usual => "returning",
        };
        let mut waiting = 0..total;
        while !waiting.is_empty() || self.entering_count > 0 {
            for index in waiting.by_ref().take(CONNECTS_PER_STEP.min(at_once - self.entering_count))
            {
                self.start_login(index, method);
            }
            let now = Instant::now();
            self.listen(now + STEP)?;
            self.progress.show(
                now,
                phase,
                (total - waiting.len() - self.entering_count) as u64,
                total as u64,
            );
            self.keep_alive(now);
            if now > self.heard_at + self.patience {
                self.give_up(|member| member.state == State::Entering);
            }
        }
        Ok(())
    }

    /// Makes each member ping once per `interval`, on a fixed schedule, until `is_over`.
    pub fn ping_until(
        &mut self,
        interval: Duration,
        is_over: impl Fn() -> bool,
    ) -> anyhow::Result<()> {
        let (began, count) = (Instant::now(), self.members.len());
        self.tally.pings.clear();
        let offset = self.ping_offset;
        let due = |number: usize| began + interval.mul_f64((number as f64 + offset) / count as f64);
        let mut number = 0;
        while count > 0 && !is_over() {
            self.show_play(Instant::now());
            while let Some(now) = Some(Instant::now()).filter(|&now| due(number) <= now) {
                self.tally.lateness.record(due(number), now);
                self.ping(number % count, due(number));
                number += 1;
            }
            self.listen(due(number).min(Instant::now() + 10 * STEP))?;
        }
        self.await_answers()
    }

    /// Makes each member send a command as soon as their last is answered, until `end`.
    pub fn command_until(&mut self, end: Instant) -> anyhow::Result<()> {
        self.tally.pings.clear();
        let mut is_ready = vec![false; self.members.len()];
        while Instant::now() < end {
            self.show_play(Instant::now());
            for (index, member) in self
                .members
                .iter_mut()
                .enumerate()
                .filter(|(_, one)| one.state == State::In && one.pings.is_empty())
            {
                member.pings.push_back(Instant::now());
                is_ready[index] ^= true;
                self.lobbies.send(index, Request::SetReady(is_ready[index]));
            }
            self.listen(end)?;
        }
        self.await_answers()
    }

    fn await_answers(&mut self) -> anyhow::Result<()> {
        let deadline = Instant::now() + self.patience;
        let is_unanswered = |member: &Member| member.state == State::In && !member.pings.is_empty();
        while self.members.iter().any(is_unanswered) && Instant::now() < deadline {
            self.listen(Instant::now() + STEP)?;
        }
        self.give_up(is_unanswered);
        Ok(())
    }

    pub fn into_tally(mut self) -> Tally {
        self.tally.completed =
            self.members.iter().filter(|member| member.state == State::In).count() as u32;
        self.tally
    }

    fn start_login(&mut self, index: usize, method: LoginMethod) {
        let member = &mut self.members[index];
        if member.state != State::Out {
            return;
        }
        let identity = self.target.accounts.identity(self.first + index);
        let protocol =
            if method == LoginMethod::Register { Protocol::Angen } else { member.protocol };
        if let Err(error) = self.lobbies.connect(&self.reactor, index, protocol, 0) {
            member.state = State::Failed;
            return self.tally.error(&format!("cannot connect: {error}"));
        }
        member.state = State::Entering;
        self.entering_count += 1;
        let requests = match (method, protocol) {
            (LoginMethod::Register, _) => {
                vec![Request::Register(&identity), Request::LogIn(&identity)]
            }
            (LoginMethod::Usual, Protocol::Spring) => vec![Request::LogIn(&identity)],
            _ => vec![Request::LogInByToken(&member.token)],
        };
        requests.into_iter().for_each(|request| self.lobbies.send(index, request));
    }

    fn ping(&mut self, index: usize, due: Instant) {
        if self.members[index].state == State::In {
            self.members[index].pings.push_back(due);
            self.lobbies.send(index, Request::Ping);
        }
    }

    fn listen(&mut self, deadline: Instant) -> anyhow::Result<()> {
        for (source, has_hung_up) in self.reactor.wait(deadline)? {
            let Source::Stream(player) = source else { continue };
            let member = &mut self.members[player];
            let was_entering = member.state == State::Entering;
            self.lobbies.serve(player, has_hung_up, |notice| match notice {
                _ if member.state == State::Failed => {}
                Notice::LoggedIn(token) => {
                    self.heard_at = Instant::now();
                    self.tally.sign_ins.record(self.wave_began, self.heard_at);
                    member.state = State::In;
                    member.token = token.unwrap_or(std::mem::take(&mut member.token));
                }
                Notice::Pong => match member.pings.pop_front() {
                    Some(due) => self.tally.pings.record(due, Instant::now()),
                    None => self.tally.violation(Violation::Repeated, 1),
                },
                Notice::Refused(why) | Notice::Closed(why) => {
                    self.tally.error(&why);
                    member.state = State::Failed;
                }
                _ => {}
            });
            self.entering_count -= usize::from(was_entering && member.state != State::Entering);
        }
        Ok(())
    }

    fn give_up(&mut self, is_stuck: impl Fn(&Member) -> bool) {
        for member in self.members.iter_mut().filter(|member| is_stuck(member)) {
            self.entering_count -= usize::from(member.state == State::Entering);
            member.state = State::Failed;
            self.tally.violation(Violation::Stuck, 1);
        }
    }
}
