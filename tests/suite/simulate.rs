//! The simulator, its baselines and its command.

use std::process::Command;
use std::time::Duration;

use muster::simulator::{
    Arrival, Arrivals, Baseline, Contender, Study, Synthetic, by_hour, replay,
};
use muster_model::pairing::{Shape, Tuning};
use serde_json::Value;

fn versus(team_size: u8) -> Shape {
    Shape { team_count: 2, team_size, team_size_min: team_size }
}

/// All arrive at once. Each ticket's whole seconds of wait and its gap, or None if it gave up.
fn play(baseline: Baseline, team_size: u8, tickets: &[&[f64]]) -> Vec<Option<(u32, f64)>> {
    let patience = Duration::from_secs(900);
    let arrival =
        |points: &&[f64]| Arrival { at: Duration::ZERO, points: points.to_vec(), patience };
    let arrivals =
        Arrivals { all: tickets.iter().map(arrival).collect(), measured: 0..tickets.len() };
    let fates = replay(Contender::Baseline(baseline), versus(team_size), &arrivals).into_iter();
    fates.map(|fate| fate.game.map(|game| (fate.wait_seconds as u32, game.gap))).collect()
}

#[test]
fn first_come_takes_whoever_is_there() {
    let fates = play(Baseline::FirstCome, 2, &[&[1000.0], &[2000.0, 2000.0], &[1200.0], &[1.0]]);
    assert_eq!(fates, [Some((0, 900.0)), Some((0, 900.0)), Some((0, 900.0)), None]);
}

#[test]
fn lichess_prefers_more_pairs_to_closer_ones_and_caps_the_gap() {
    let fates = play(Baseline::Lichess, 1, &[&[1100.0], &[1220.0], &[1221.0], &[1341.0]]);
    assert_eq!(fates, [Some((12, 120.0)); 4]);
    // A cap of 100, 30 for good conduct, and at most 400 for missed waves.
    assert!(play(Baseline::Lichess, 1, &[&[1100.0], &[1630.0]])[0].is_some());
    assert!(play(Baseline::Lichess, 1, &[&[1100.0], &[1631.0]])[0].is_none());
}

#[test]
fn faf_waits_for_its_ticks_and_lowers_its_threshold_with_each() {
    // The quality falls to 0.8 of the best at a gap of 237.6.
    assert_eq!(play(Baseline::Faf, 1, &[&[1000.0], &[1237.0]])[0], Some((45, 237.0)));
    assert_eq!(play(Baseline::Faf, 1, &[&[1000.0], &[1238.0]])[0], Some((135, 238.0)));
    let team: [&[f64]; 7] =
        [&[1400.0, 1600.0], &[1450.0], &[1550.0], &[1480.0], &[1520.0], &[1500.0], &[1500.0]];
    assert_eq!(play(Baseline::Faf, 4, &team)[0], Some((45, 0.0)));
    assert_eq!(play(Baseline::Faf, 2, &[&[1000.0, 1000.0], &[1200.0, 1200.0]])[0], None);
}

#[test]
fn zero_k_matches_on_arrival_and_widens_to_a_limit() {
    // 200 points above 1500 count as 175, and the window passes that after 48 s.
    let fates =
        [1580.0, 1700.0, 1900.0].map(|points| play(Baseline::ZeroK, 1, &[&[1500.0], &[points]])[0]);
    assert_eq!(fates, [Some((0, 80.0)), Some((60, 200.0)), None]);
}

#[test]
fn synthetic_arrivals_have_the_stated_rate_ratings_and_parties() {
    let Arrivals { all, measured } = Synthetic::of(40_000, 2.0, 1..=4).draw(1);
    assert!(measured.len().abs_diff(40_000) < 600);
    let solos = all.iter().filter(|arrival| arrival.points.len() == 1).count();
    assert!((solos as f64 / all.len() as f64 - 0.7).abs() < 0.01);
    let mut points = Vec::from_iter(all.into_iter().flat_map(|arrival| arrival.points));
    points.sort_by(f64::total_cmp);
    for (percent, rating) in [(1, 810.0), (10, 1074.0), (50, 1375.0), (90, 1818.0), (99, 2176.0)] {
        assert!((points[points.len() * percent / 100] - rating).abs() < 20.0, "{percent}");
    }
}

#[test]
fn the_default_duel_is_quicker_and_fairer_than_lichess_and_foretells_its_waits() {
    let runs = [Synthetic::of(2000, 1.0, 1..=1).draw(77)];
    let study = Study::new("duel", versus(1), &Tuning::default(), String::new(), &runs);
    let of = |name| study.policies.iter().find(|outcome| outcome.policy == name).unwrap().overall;
    assert!(of("Muster").gap_mean < 0.8 * of("lichess").gap_mean);
    assert!(
        of("Muster").wait_mean < of("lichess").wait_mean && of("Muster").unmatched_share == 0.0
    );
    let estimates = study.estimates.unwrap();
    assert!(
        (0.7..1.4).contains(&(estimates.foretold_mean / estimates.actual_mean)),
        "{estimates:?}"
    );
}

#[test]
fn a_target_wait_holds_through_a_day_with_gaps_as_small_as_any_fixed_setting_gives() {
    let tuning = Tuning { target_wait_seconds: Some(20.0), ..Tuning::default() };
    let day = Synthetic::day(1.0, 1..=1).draw(2001);
    let outcomes = replay(Contender::Muster(&tuning), versus(1), &day);
    let (mut hours, measured) = (vec![Vec::new(); 24], &day.all[day.measured.clone()]);
    for (arrival, outcome) in measured.iter().zip(outcomes) {
        hours[(arrival.at - measured[0].at).as_secs() as usize / 3600].push(outcome.wait_seconds);
    }
    assert!(hours[11].len() > 70 * hours[0].len());
    for waits in hours.iter_mut().filter(|waits| waits.len() > 360) {
        waits.sort_by(f64::total_cmp);
        assert!((15.0..25.0).contains(&waits[waits.len() / 2]), "{}", waits[waits.len() / 2]);
    }

    // Finding the best fixed setting takes a dozen runs, so only the two hours around noon get one.
    let noon = day.measured.start + measured.len() / 2;
    let hours =
        by_hour(versus(1), &tuning, &[Arrivals { measured: noon - 3400..noon + 3400, ..day }]);
    let ratios = hours
        .iter()
        .map(|hour| hour.summary.gap_mean / hour.best_fixed.as_ref().unwrap().summary.gap_mean);
    assert!(
        ratios.clone().sum::<f64>() / (hours.len() as f64) < 1.05,
        "{:?}",
        Vec::from_iter(ratios)
    );
}

/// What the command prints and the chart that it leaves in `out.svg`, or its error.
fn simulate(file: &str, arguments: &str) -> Result<(String, String), String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in"), file).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_muster"));
    let output = command
        .arg("simulate")
        .args(arguments.split(' '))
        .current_dir(&directory)
        .output()
        .unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let chart = std::fs::read_to_string(directory.path().join("out.svg")).unwrap_or_default();
    if output.status.success() { Ok((out, chart)) } else { Err(error) }
}

#[test]
fn the_command_repeats_itself_and_draws_a_chart() {
    let file = "[[queues]]\nid = 9\nname = \"r&d\"\nteam_size = 2\n";
    let run = || {
        simulate(file, "--config in --queue 9 --rate 0.1 --seconds 900 --seeds 1 --svg out.svg")
            .unwrap()
    };
    let (text, chart) = run();
    assert!(
        ["synthetic", "Zero-K", "Rated 1300-1599", "spread"].iter().all(|word| text.contains(word)),
        "{text}"
    );
    assert!(
        chart.contains("r&amp;d (2v2)") && chart.contains("<polyline") && !chart.contains("NaN")
    );
    assert_eq!(run(), (text, chart));
}

#[test]
fn the_command_shows_each_hour_of_a_day_beside_its_best_fixed_setting() {
    let file = "queues = [{ id = 1, name = 'duel', pairing.target_wait_seconds = 30 }]";
    let (text, _) = simulate(file, "--config in --day --rate 0.1 --seeds 1").unwrap();
    assert!(text.contains("\n12:00 ") && text.matches("fixed at").count() > 20, "{text}");
}

#[test]
fn a_recording_is_replayed_as_a_spreadsheet_saves_it() {
    let file = "\u{FEFF}seconds,points,gave_up_after\r\n0,\"1500 1500\",\r\n8,1500 1500,\r\n,,\r\n20,900,6\r\n";
    let (json, _) = simulate(file, "--queue doubles --arrivals in --seeds 1 --json").unwrap();
    let ours = &serde_json::from_str::<Value>(&json).unwrap()["policies"][0]["overall"];
    assert_eq!([&ours["wait_mean"], &ours["gap_mean"], &ours["unmatched_share"]], [4.4, 0.0, 0.2]);

    let other =
        "Points;Region;Gave up after;SECONDS\n1500,0 1.500;eu;;0\n1500 1500;eu;;8,0\n900;us;6;20\n";
    assert_eq!(simulate(other, "--queue doubles --arrivals in --seeds 1 --json").unwrap().0, json);

    let (text, chart) =
        simulate("seconds,points,gave_up_after\n0,1500,\n", "--arrivals in --svg out.svg").unwrap();
    assert!(text.contains("100.00%") && !(text + &chart).contains("NaN"));
}

#[test]
fn bad_input_is_refused_with_its_reason() {
    let rows = |rows: &str| format!("seconds,points,gave_up_after\n0,1500,\n{rows}");
    let queue = |rest: &str| format!("[[queues]]\nid = 1\nname = \"a\"\n{rest}\n");
    for (file, arguments, reason) in [
        (rows("1,NaN,"), "--arrivals in", "row 3: points: expected a number"),
        (rows("-1,1500,"), "--arrivals in", "row 3: seconds must be"),
        (rows("1,1500,soon"), "--arrivals in", "row 3: gave_up_after: expected"),
        (rows("1,1500 1500,"), "--arrivals in", "row 3: it has 2 players"),
        (rows("1,2,3,4"), "--arrivals in", "row 3: cell 4 is in no column"),
        ("time;rating\n".into(), "--arrivals in", "needs a header row"),
        (rows("Total,3,"), "--arrivals in", "row 3: it looks like a footer"),
        (rows("1,1 500,"), "--arrivals in --queue doubles", "a space after the thousands"),
        (rows("1\0,1500,"), "--arrivals in", "--encoding"),
        (String::new(), "--arrivals missing", "cannot read missing"),
        (String::new(), "--queue chess", "duel, doubles, squads"),
        (queue("winner_stays = true"), "--config in", "challenge queue"),
        (queue("pairing.target_wait_seconds = 300"), "--config in", "under longest_wait_seconds"),
        (
            queue("pairing = { target_wait_seconds = 9, policy = 'first_come' }"),
            "--config in",
            "needs the policy",
        ),
        (String::new(), "--rate 0", "--rate must be"),
        (String::new(), "--seconds NaN", "--seconds must be"),
        (String::new(), "--seconds 1e12", "tickets"),
        (
            queue("[queues.pairing]\npoints_per_second = 0.0"),
            "--config in",
            "points_per_second must be",
        ),
    ] {
        let error = simulate(&file, arguments).unwrap_err();
        assert!(error.contains(reason), "{arguments}: {error}");
    }
}
