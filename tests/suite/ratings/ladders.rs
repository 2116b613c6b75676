//! Ladders in memory and in the store, against a plain model.

use fastrand::Rng;
use muster::store::Store;
use muster_model::{
    CaseUpdate, Game, Ladder, LadderRules, MatchId, MatchKey, MatchOutcome, MatchRecord, Person,
    Query, QueueId, Ranked, ResultChanges, SeenRuling, Side, Standing, Submission, Timestamp,
    UpkeepStep, UserId, query,
};

use super::formulas::formula;
use crate::support::simulated::seeded_store;

const PLAYERS: u32 = 12;

pub fn rules(keys: &str) -> LadderRules {
    LadderRules { name: "x".into(), formula: formula(keys) }
}

/// The first half of the users are team 0. It starts as many seconds after 1970 as its number.
pub fn record(number: u32, users: &[UserId]) -> MatchRecord {
    let player =
        |(index, &user)| (user, Default::default(), Some((2 * index / users.len()) as i32));
    MatchRecord {
        id: MatchId::new(number, [0; 16]),
        game: Game::Relay,
        queue: Some(QueueId(1)),
        host: None,
        name: String::new(),
        map: None,
        match_type: None,
        ladder: Some("x".into()),
        started_at: Timestamp(number.into()),
        players: users.iter().enumerate().map(player).collect(),
        details: None,
        end: None,
    }
}

#[test]
fn ranks_and_pages_follow_every_change() {
    let (mut ladder, mut random) =
        (Ladder::new(rules(""), 1, Default::default()), Rng::with_seed(1));
    let mut model = std::collections::BTreeMap::new();
    for _ in 0..20_000 {
        let (user, rating) = (UserId(random.u32(..5000)), f64::from(random.i32(-50..500)) / 4.0);
        let standing = Standing { wins: random.u32(4..9), ..Standing::new(1, rating, 1.0) };
        let standing = (random.u8(..8) > 0).then_some(standing);
        ladder.set(user, standing);
        model.insert(user, standing.filter(|own| own.wins >= 5).map(|own| own.rating));
    }
    let mut order =
        Vec::from_iter(model.iter().filter_map(|(&user, rating)| Some((user, (*rating)?))));
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    assert!(order.len() > 3000 && order.len() == ladder.ranked_count());
    for (index, &(user, _)) in order.iter().enumerate() {
        assert_eq!(ladder.look_up(user).rank, Some(index as u32 + 1));
    }
    for skipped in [0, 1000, order.len() - 3, order.len(), usize::MAX] {
        let page = ladder.page(skipped, 100).into_iter().map(|row| row.user);
        assert!(page.eq(order.iter().skip(skipped).take(100).map(|&(user, _)| user)));
    }
}

struct Played {
    season: u32,
    /// Two against two.
    users: Vec<UserId>,
    winner: Option<usize>,
}

/// A store, and a ladder in memory that follows its answers.
struct Ledger {
    store: Store,
    ladder: Ladder,
    is_behind: bool,
    played: Vec<Played>,
}

impl Ledger {
    fn ask<Q: Query>(&mut self, query: Q) -> Q::Answer {
        self.store.ask(query).unwrap()
    }

    fn follow(&mut self, changes: ResultChanges) {
        changes.standings.into_iter().for_each(|(_, user, latest)| self.ladder.set(user, latest));
        self.is_behind = changes.upkeep_at.is_some();
    }

    fn keep_up(&mut self) {
        let changes = self.ask(query::Upkeep(UpkeepStep::default()));
        self.follow(changes);
    }

    fn play(&mut self, random: &mut Rng) {
        let mut users = Vec::from_iter((1..=PLAYERS).map(UserId));
        random.shuffle(&mut users);
        users.truncate(4);
        let record = record(self.played.len() as u32 + 1, &users);
        let id = record.id;
        let (_, changes): CaseUpdate = self.ask(query::Report(Box::new(Submission {
            key: MatchKey::Id(id),
            record: Some(record),
            by: users[3],
            claim: MatchOutcome::Ranking(vec![0]).into(),
            has_room: false,
            now: Timestamp(0),
        })));
        self.follow(changes);
        self.played.push(Played { season: self.ladder.season(), users, winner: Some(0) });
    }

    fn overrule(&mut self, index: usize, winner: Option<usize>) {
        let outcome =
            winner.map_or(MatchOutcome::NoContest, |team| MatchOutcome::Ranking(vec![team as i32]));
        let key = MatchKey::Number(index as u32 + 1);
        let (_, changes): CaseUpdate = self.ask(query::Rule {
            key,
            moderator: None,
            outcome,
            seen: SeenRuling::Unstated,
            now: Timestamp(0),
        });
        self.follow(changes);
        self.played[index].winner = winner;
    }

    fn void(&mut self, user: UserId) {
        let (_, changes): (_, ResultChanges) =
            self.ask(query::VoidMatchesOf { user, moderator: None, now: Timestamp(0) });
        self.follow(changes);
        let own = self.played.iter_mut().filter(|played| played.users.contains(&user));
        own.for_each(|played| played.winner = None);
    }

    /// As after a restart.
    fn reload(&mut self, rules: LadderRules) {
        self.ladder = self.store.load_state(&[rules]).unwrap().ladders.remove(0);
        self.keep_up();
    }

    #[track_caller]
    fn check(&mut self) {
        while self.is_behind {
            self.keep_up();
        }
        let (formula, mut latest) = (self.ladder.rules.formula, [None; PLAYERS as usize + 1]);
        let mut first_season = std::collections::BTreeMap::new();
        for (number, Played { season, users, winner }) in (1..).zip(&self.played) {
            let Some(winner) = winner else { continue };
            let standing = |user: &UserId| formula.standing_in(*season, latest[user.0 as usize]);
            let mut sides = [0, 1].map(|team| Side {
                place: (team != *winner).into(),
                players: users[2 * team..][..2].iter().map(standing).collect(),
            });
            formula.rate(&mut sides, Timestamp(number));
            for (user, &after) in users.iter().zip(sides.iter().flat_map(|side| &side.players)) {
                latest[user.0 as usize] = Some(after);
                first_season.extend((*season == 1).then_some((*user, after)));
            }
        }
        for (user, latest) in (0..).zip(latest) {
            let expected = formula.standing_in(self.ladder.season(), latest);
            assert_eq!(self.ladder.standing(UserId(user)), expected, "user {user}");
        }
        first_season.retain(|_, standing| formula.is_placed(standing));
        let mut expected = Vec::from_iter(first_season);
        expected.sort_by(|a, b| b.1.rating.total_cmp(&a.1.rating));
        let rows: Vec<(Person, Ranked)> =
            self.ask(query::PastPage { ladder: "x".into(), season: 1, skipped: 0, count: 99 });
        assert_eq!(Vec::from_iter(rows.iter().map(|(_, row)| (row.user, row.standing))), expected);
    }
}

#[test]
fn a_ladder_always_ends_as_if_only_the_valid_matches_had_been_played() {
    for seed in 0..2 {
        let names = Vec::from_iter((1..=PLAYERS).map(|user| format!("p{user}")));
        let mut store = seeded_store(&Vec::from_iter(names.iter().map(String::as_str)));
        let ladder = store.load_state(&[rules("")]).unwrap().ladders.remove(0);
        let mut ledger = Ledger { store, ladder, is_behind: false, played: Vec::new() };
        let mut random = Rng::with_seed(seed);
        ledger.play(&mut random);
        for step in 0..700 {
            match random.u8(..100) {
                0..=7 => ledger.overrule(
                    random.usize(..ledger.played.len()),
                    random.choice([None, Some(1)]).unwrap(),
                ),
                8..=10 => ledger.keep_up(),
                11 => ledger.reload(rules("")),
                _ if step == 100 => ledger.void(UserId(1)),
                _ if step % 150 == 149 => {
                    let season = ledger
                        .ask(query::BeginSeason { ladder: "x".into(), ending: None })
                        .unwrap();
                    ledger.ladder.begin_season(season);
                }
                _ => ledger.play(&mut random),
            }
        }
        ledger.check();
        ledger.void(UserId(2));
        assert!(ledger.ladder.has_played(UserId(2)), "re-rating takes several steps");
        ledger.check();
        assert!(!ledger.ladder.has_played(UserId(2)) && ledger.ladder.ranked_count() > 5);
        for keys in ["", "system = \"elo\""] {
            ledger.reload(rules(keys));
            ledger.check();
        }
    }
}
