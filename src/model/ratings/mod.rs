//! Ladders, and what players may read of them. Only a stored result changes one.

mod formula;
mod ladder;
mod plackett_luce;
mod skills;
mod standing;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::formula::{Formula, Side, System, elo_expectation};
pub use self::ladder::{Ladder, LadderRules, OpenedLadder, Ranked};
pub use self::plackett_luce::Skill;
pub use self::skills::Skills;
pub use self::standing::Standing;
use super::ids::{Person, UserId};
use super::input::{Caller, UserKey};
use super::output::Reply;
use super::records::Request;
use super::refusal::Refusal;
use super::world::{DONE, Outcome, World};

pub(super) const PAGE_ROWS_MAX: usize = 200;
/// The store keeps the order of this many players of an ended season.
pub const PAST_RANKS_MAX: usize = 10_000;

#[derive(Debug, Serialize, Deserialize)]
pub enum RatingCommand {
    ListLadders,
    /// On each ladder that the user has played on.
    Ratings(UserKey),
    /// For a host that balances teams.
    Skills(Vec<UserId>),
    /// With no season, the current one.
    Page {
        ladder: String,
        season: Option<u32>,
        skipped: usize,
        count: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LadderView {
    pub name: Arc<str>,
    pub formula: Formula,
    pub season: u32,
    pub ranked_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LadderPage {
    pub ladder: Arc<str>,
    pub season: u32,
    pub rows: Vec<(Person, Ranked)>,
}

#[derive(Debug)]
pub(super) struct Ladders(pub Vec<Ladder>);

impl Ladders {
    pub fn get(&self, name: &str) -> Result<&Ladder, Refusal> {
        self.0.iter().find(|ladder| *ladder.rules.name == *name).ok_or(Refusal::NoLadder)
    }

    /// The name as it is configured. Its case may differ, unless that leaves two ladders.
    pub fn name_like(&self, typed: &str) -> Option<Arc<str>> {
        let names = || self.0.iter().map(|ladder| &ladder.rules.name);
        let mut alike = names().filter(|name| name.eq_ignore_ascii_case(typed));
        let only = alike.next().filter(|_| alike.next().is_none());
        only.or_else(|| names().find(|name| ***name == *typed)).cloned()
    }

    /// On each that the user has played on.
    pub fn ratings_of(&self, user: UserId) -> Vec<(LadderView, Ranked)> {
        let played = self.0.iter().filter(|ladder| ladder.has_played(user));
        played.map(|ladder| (ladder.into(), ladder.look_up(user))).collect()
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Ladder> {
        self.0.iter_mut().find(|ladder| *ladder.rules.name == *name)
    }
}

impl From<&Ladder> for LadderView {
    fn from(ladder: &Ladder) -> Self {
        let LadderRules { name, formula } = ladder.rules.clone();
        Self { name, formula, season: ladder.season(), ranked_count: ladder.ranked_count() }
    }
}

impl World {
    pub(super) fn run_rating(&mut self, from: Caller, command: RatingCommand) -> Outcome {
        match command {
            RatingCommand::ListLadders => {
                Ok(Reply::Ladders(self.ladders.0.iter().map(Into::into).collect()).into())
            }
            RatingCommand::Ratings(key) => self.find_person(from, key, |world, person| {
                Ok(Reply::Ratings { ratings: world.ladders.ratings_of(person.id), person }.into())
            }),
            RatingCommand::Skills(users) => self.estimate_skills(from, &users),
            RatingCommand::Page { ladder, season, skipped, count } => {
                self.read_page(from, &ladder, season, skipped, count.min(PAGE_ROWS_MAX))
            }
        }
    }

    fn read_page(
        &mut self,
        from: Caller,
        name: &str,
        season: Option<u32>,
        skipped: usize,
        count: usize,
    ) -> Outcome {
        let current = self.ladders.get(name)?;
        let (ladder, season) = (current.rules.name.clone(), season.unwrap_or(current.season()));
        Refusal::NoSeason.unless((1..=current.season()).contains(&season))?;
        let request = if season == current.season() {
            Request::NameRows(current.page(skipped, count))
        } else {
            let count = count.min(PAST_RANKS_MAX.saturating_sub(skipped));
            let skipped = skipped.min(PAST_RANKS_MAX);
            Request::PastPage { ladder: ladder.clone(), season, skipped, count }
        };
        self.ask(from, request, move |_, rows| {
            Ok(Reply::LadderPage(LadderPage { ladder, season, rows }).into())
        })
    }

    pub(super) fn open_ladders(&mut self, from: Caller, mut wanted: Vec<LadderRules>) -> Outcome {
        wanted.retain(|rules| self.ladders.get(&rules.name).is_err());
        self.ask(from, Request::OpenLadders(wanted), |world, mut opened: Vec<OpenedLadder>| {
            opened.retain(|new| world.ladders.get(&new.rules.name).is_err());
            world.ladders.0.extend(opened.into_iter().map(Ladder::from));
            world.plan_upkeep(std::time::Duration::ZERO);
            DONE
        })
    }

    pub(super) fn begin_season(&mut self, from: Caller, name: &str) -> Outcome {
        let name = self.ladders.get(name)?.rules.name.clone();
        self.ask(from, Request::BeginSeason(name.clone()), move |world, season: u32| {
            let ladder = world.ladders.get_mut(&name).ok_or(Refusal::NoLadder)?;
            ladder.begin_season(season);
            Ok(Reply::Ladders(vec![(&*ladder).into()]).into())
        })
    }
}
