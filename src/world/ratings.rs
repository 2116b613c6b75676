//! The ladders in memory, and what players may read of them. Only a stored result changes one.

use std::sync::Arc;

use muster_model::{
    Caller, Ladder, LadderPage, LadderView, NEWCOMER_SKILL, PAGE_ROWS_MAX, PAST_RANKS_MAX,
    QueueRules, Ranked, RatingCommand, Refusal, Reply, Skills, Standing, UserId, query,
};

use crate::context::{Outcome, reply};
use crate::{presence, store};

const SKILLS_PER_QUERY_MAX: usize = 256;

pub trait Scope: presence::Scope {
    fn ratings(&self) -> &Ratings;
    fn ratings_mut(&mut self) -> &mut Ratings;
}

#[derive(Debug, Default)]
pub struct Ratings(Vec<Ladder>);

impl Ratings {
    pub fn ladder(&self, name: &str) -> Result<&Ladder, Refusal> {
        self.0.iter().find(|ladder| *ladder.rules.name == *name).ok_or(Refusal::NoLadder)
    }

    /// The configured name of a ladder. The typed one may differ in case, unless two ladders do.
    pub fn name_like(&self, typed: &str) -> Option<Arc<str>> {
        let names = || self.0.iter().map(|ladder| &ladder.rules.name);
        let mut alike = names().filter(|name| name.eq_ignore_ascii_case(typed));
        let only = alike.next().filter(|_| alike.next().is_none());
        only.or_else(|| names().find(|name| ***name == *typed)).cloned()
    }

    /// The user's rating on each ladder that they have played on.
    pub fn of(&self, user: UserId) -> Vec<(LadderView, Ranked)> {
        let played = self.0.iter().filter(|ladder| ladder.has_played(user));
        played.map(|ladder| (ladder.into(), ladder.look_up(user))).collect()
    }

    /// A player on several ladders comes several times.
    pub fn players(&self) -> impl Iterator<Item = UserId> {
        self.0.iter().flat_map(Ladder::players)
    }

    pub fn has_played(&self, user: UserId) -> bool {
        self.0.iter().any(|ladder| ladder.has_played(user))
    }

    fn ladder_mut(&mut self, name: &str) -> Option<&mut Ladder> {
        self.0.iter_mut().find(|ladder| *ladder.rules.name == *name)
    }
}

pub fn run(cx: &mut impl Scope, from: Caller, command: RatingCommand) -> Outcome {
    match command {
        RatingCommand::ListLadders => {
            reply(Reply::Ladders(cx.ratings().0.iter().map(Into::into).collect()))
        }
        RatingCommand::Ratings(key) => presence::find_person(cx, from, key, |cx, person| {
            reply(Reply::Ratings { ratings: cx.ratings().of(person.id), person })
        }),
        RatingCommand::Skills(users) => estimate_skills(cx, from, &users),
        RatingCommand::Page { ladder, season, skipped, count } => {
            let (current, count) = (cx.ratings().ladder(&ladder)?, count.min(PAGE_ROWS_MAX));
            let (ladder, season) = (current.rules.name.clone(), season.unwrap_or(current.season()));
            Refusal::NoSeason.unless((1..=current.season()).contains(&season))?;
            let name = ladder.clone();
            let show = move |_: &mut _, rows| {
                reply(Reply::LadderPage(LadderPage { ladder: name, season, rows }))
            };
            if season == current.season() {
                return store::ask(cx, from, query::NameRows(current.page(skipped, count)), show);
            }
            let skipped = skipped.min(PAST_RANKS_MAX);
            let count = count.min(PAST_RANKS_MAX - skipped);
            store::ask(cx, from, query::PastPage { ladder, season, skipped, count }, show)
        }
    }
}

/// A ladder that is open already stays as it is.
pub fn add_ladder(cx: &mut impl Scope, ladder: Ladder) {
    if cx.ratings().ladder(&ladder.rules.name).is_err() {
        cx.ratings_mut().0.push(ladder);
    }
}

/// For a standing that the store has committed. `None` takes the user off the ladder.
pub fn set_standing(cx: &mut impl Scope, ladder: &str, user: UserId, latest: Option<Standing>) {
    cx.ratings_mut().ladder_mut(ladder).into_iter().for_each(|ladder| ladder.set(user, latest));
}

/// A user who is banned for good has no rank.
pub fn set_banned(cx: &mut impl Scope, user: UserId, is_banned: bool) {
    cx.ratings_mut().0.iter_mut().for_each(|ladder| ladder.set_banned(user, is_banned));
}

pub fn erase(cx: &mut impl Scope, user: UserId) {
    cx.ratings_mut().0.iter_mut().for_each(|ladder| ladder.set(user, None));
}

pub fn begin_season(cx: &mut impl Scope, from: Caller, name: &str, ending: Option<u32>) -> Outcome {
    let name = cx.ratings().ladder(name)?.rules.name.clone();
    store::ask(cx, from, query::BeginSeason { ladder: name.clone(), ending }, move |cx, season| {
        let ladder = cx.ratings_mut().ladder_mut(&name).ok_or(Refusal::NoLadder)?;
        ladder.begin_season(season?);
        reply(Reply::Ladders(vec![(&*ladder).into()]))
    })
}

fn estimate_skills(cx: &impl Scope, from: Caller, users: &[UserId]) -> Outcome {
    Refusal::TooMany.unless(users.len() <= SKILLS_PER_QUERY_MAX)?;
    let (login, rules) = (cx.presence().login_of(from)?, cx.rules());
    let is_rated_host = rules.is_rated_host(cx.presence().view(login.user));
    // The ladders that say most about such a contest come first.
    let ladders_for = |has_teams: bool, has_more_sides: bool| {
        let is_alike = |queue: &QueueRules| {
            (queue.shape.team_size > 1, queue.shape.team_count > 2) == (has_teams, has_more_sides)
        };
        let mut queues = Vec::from_iter(rules.queues.iter().filter(|one| login.can_play(one.game)));
        queues.sort_by_key(|queue| (queue.game != login.game, !is_alike(queue)));
        let custom = rules.custom_ladder.as_ref();
        let names = (custom.filter(|_| is_rated_host).into_iter())
            .chain(queues.into_iter().filter_map(|queue| queue.ladder.as_ref()))
            .chain(custom);
        Vec::from_iter(names.filter_map(|name| cx.ratings().ladder(name).ok()))
    };
    let ladders = [(false, false), (false, true), (true, false), (true, true)]
        .map(|(has_teams, has_more_sides)| ladders_for(has_teams, has_more_sides));
    let skills = |&user: &UserId| {
        let [duel, free_for_all, two_teams, more_teams] = ladders.each_ref().map(|ladders| {
            let played = ladders.iter().find(|ladder| ladder.has_played(user));
            played.map_or(NEWCOMER_SKILL, |ladder| ladder.skill(user))
        });
        (user, Skills { duel, free_for_all, two_teams, more_teams })
    };
    reply(Reply::Skills(users.iter().map(skills).collect()))
}
