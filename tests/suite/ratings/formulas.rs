//! The rating systems against published values.

use std::collections::HashMap;

use muster::server::Config;
use muster_model::{Formula, Side, Standing, Timestamp, elo_expectation};

use crate::support::skips;

pub fn formula(keys: &str) -> Formula {
    Config::parse(&format!("[[ladders]]\nname = \"x\"\n{keys}")).unwrap().ladder_rules()[0].formula
}

type Skill = (f64, f64);
const NEW: Skill = (25.0, 25.0 / 3.0);

fn rate(formula: Formula, teams: &[(usize, &[Skill])]) -> Vec<Skill> {
    let mut sides = Vec::from_iter(teams.iter().map(|&(place, players)| {
        let players = players.iter().map(|&(rating, sigma)| Standing::new(1, rating, sigma));
        Side { place, players: players.collect() }
    }));
    formula.rate(&mut sides, Timestamp(0));
    sides.iter().flat_map(|side| &side.players).map(|own| (own.rating, own.uncertainty)).collect()
}

#[track_caller]
fn assert_close(actual: &[Skill], expected: &[Skill], tolerance: f64) {
    let is_close = |(a, b): (&Skill, &Skill)| (a.0 - b.0).abs().max((a.1 - b.1).abs()) < tolerance;
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "{actual:?}"
    );
}

/// The expected values are those of openskill.py 6.2.0.
#[test]
fn openskill_gives_the_reference_values() {
    let check = |teams: &[(usize, &[Skill])], expected: &[Skill]| {
        assert_close(&rate(formula(""), teams), expected, 1e-6)
    };
    check(&[(0, &[NEW]), (1, &[NEW])], &[(27.635389, 8.065901), (22.364611, 8.065901)]);
    let [won, lost] = [26.964294621803063, 23.035705378196937].map(|mu| (mu, 8.177962604389991));
    assert_close(
        &rate(formula(""), &[(0, &[NEW; 2]), (1, &[NEW; 2])]),
        &[won, won, lost, lost],
        1e-12,
    );
    assert_close(
        &rate(formula("tau = 0.3333333333"), &[(0, &[NEW]), (1, &[NEW])]),
        &[(27.637760, 8.071826), (22.362240, 8.071826)],
        1e-6,
    );
    check(
        &[(0, &[(30.0, 4.0)]), (0, &[(25.0, 8.0)])],
        &[(29.828710, 3.976101), (25.684936, 7.595389)],
    );
    check(
        &[(2, &[(30.0, 4.0)]), (0, &[(25.0, 8.0)]), (1, &[(20.0, 6.0)])],
        &[(28.579548, 3.973435), (28.369786, 7.794149), (21.299583, 5.884814)],
    );
    check(
        &[(0, &[NEW]), (1, &[NEW]), (1, &[NEW])],
        &[(27.869049, 8.205243), (23.565476, 8.058224), (23.565476, 8.058224)],
    );
    check(
        &[
            (0, &[(30.0, 4.0), (10.0, 7.0)]),
            (1, &[(25.0, 8.0), (22.0, 3.0)]),
            (2, &[(20.0, 6.0), (28.0, 2.0)]),
        ],
        &[
            (30.808689, 3.987605),
            (12.475888, 6.929201),
            (25.615603, 7.691793),
            (22.086627, 2.985137),
            (17.834582, 5.904104),
            (27.759027, 1.998180),
        ],
    );
}

/// Elo's own example: 10.5 points where 9.66 were expected, with K 10, take 2635 to 2643.4.
#[test]
fn elo_gives_the_reference_value() {
    let (formula, expected) = (formula("system = \"elo\"\nk = 10"), 9.66 / 15.0_f64);
    let opponent = [(2635.0 + 400.0 * (1.0 / expected - 1.0).log10(), 0.0)];
    let gain =
        |own, other| rate(formula, &[(own, &[(2635.0, 0.0)]), (other, &opponent)])[0].0 - 2635.0;
    assert!((2635.0 + 10.0 * gain(0, 1) + gain(0, 0) + 4.0 * gain(1, 0) - 2643.4).abs() < 1e-9);
}

#[test]
fn replaying_a_century_of_football_gives_the_published_score() {
    let Some(path) = skips::vectors("ratings/nfl_games.csv") else { return };
    let (formula, text) = (formula("system = \"elo\""), std::fs::read_to_string(path).unwrap());
    let (mut teams, mut brier, mut log_loss, mut count) = (HashMap::new(), 0.0, 0.0, 0.0);
    for row in text.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        let number = |column: usize| row[column].parse::<f64>().unwrap();
        let home = 65.0 * (1.0 - number(2));
        assert!((elo_expectation(number(5) + home, number(6)) - number(7)).abs() < 2e-6);

        let (names, score) = ([row[3], row[4]], number(10));
        let [first, second] = names.map(|name| formula.standing_in(1, teams.get(name).copied()));
        let chance = elo_expectation(first.rating, second.rating);
        brier += (chance - score).powi(2);
        log_loss -= score * chance.ln() + (1.0 - score) * (1.0 - chance).ln();
        count += 1.0;
        let mut sides = [(first, score < 0.5), (second, score > 0.5)]
            .map(|(own, has_lost)| Side { place: has_lost.into(), players: vec![own] });
        formula.rate(&mut sides, Timestamp(0));
        teams.extend(names.into_iter().zip(sides.map(|side| side.players[0])));
    }
    assert_eq!(
        format!("{count} {:.5} {:.5}", brier / count, log_loss / count),
        "16810 0.22105 0.64371"
    );
}

#[test]
fn three_equal_players_who_repeat_free_for_alls_keep_their_total() {
    for (keys, named_places) in [("", 3), ("", 1), ("system = \"elo\"", 3), ("system = \"elo\"", 1)]
    {
        let (formula, mut random) = (formula(keys), fastrand::Rng::with_seed(1));
        let mut sides =
            [0; 3].map(|place| Side { place, players: vec![formula.standing_in(1, None)] });
        for _ in 0..1000 {
            random.shuffle(&mut sides);
            (0..).zip(&mut sides).for_each(|(place, side)| side.place = named_places.min(place));
            formula.rate(&mut sides, Timestamp(0));
        }
        let mean = sides.iter().map(|side| side.players[0].rating).sum::<f64>() / 3.0;
        assert!((mean / formula.start - 1.0).abs() < 0.03, "{keys:?}, {named_places}: {mean}");
    }
}

#[test]
fn ratings_stay_finite_at_the_limits_of_the_configuration() {
    let formula = formula("start = 1e6\nsigma = 0.001\nbeta = 0.001\ntau = 0");
    let skills = rate(formula, &[(0, &[(0.0, 0.0); 64]), (1, &[(1e6, 0.001); 64]), (2, &[NEW])]);
    assert!(skills.iter().all(|skill| skill.0.is_finite() && skill.1.is_finite()));
}

#[test]
fn placement_games_move_faster_and_make_no_peak() {
    let formula = formula("system = \"elo\"\nplacement_games = 2\nplacement_k = 100");
    let mut own = formula.standing_in(1, None);
    let seen = [0, 1, 1, 0, 0, 0].map(|place| {
        let rival = Standing::new(1, own.rating, 0.0);
        let mut sides = [(place, own), (1 - place, rival)]
            .map(|(place, one)| Side { place, players: vec![one] });
        formula.rate(&mut sides, Timestamp(0));
        own = sides[0].players[0];
        (own.rating as i32, own.peak as i32, own.streak)
    });
    let expected = [
        (1550, 1550, 1),
        (1500, 1500, -1),
        (1484, 1500, -2),
        (1500, 1500, 1),
        (1516, 1516, 2),
        (1532, 1532, 3),
    ];
    assert_eq!((seen, own.best_streak), (expected, 3));
}
