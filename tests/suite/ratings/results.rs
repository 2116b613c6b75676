//! Reports, disputes and ladders, as clients see them.

use muster_model::{Moderation, OperatorCommand, Role};
use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

pub const CONFIG: &str = r#"
    ladders = [{ name = "elo", system = "elo", placement_games = 2 }]
    queues = [
        { id = 1, name = "duel", ladder = "elo", ready_seconds = 0, pairing.policy = "first_come", pairing.avoid_rematch_seconds = 0 },
        { id = 2, name = "hosted", ladder = "elo", ready_seconds = 0, host = "player" },
        { id = 3, name = "ffa", ladder = "elo", ready_seconds = 0, team_count = 3 },
        { id = 4, name = "casual", ready_seconds = 0, rated = false },
        { id = 5, name = "strict", ladder = "elo", ready_seconds = 0, leaving_is_dodge = true, dodge_penalty_seconds = 300 },
        { id = 6, name = "lenient", ladder = "elo", ready_seconds = 0, dodge_penalty_seconds = 300 },
    ]
    spring.silence_seconds = 1000000
"#;

pub fn world() -> (Simulated, [Gamer; 3]) {
    let names = ["ada", "bob", "cat"];
    let mut simulated = Simulated::seeded(CONFIG, &names);
    let gamers = names.map(|name| simulated.gamer(name));
    (simulated, gamers)
}

impl Simulated {
    /// The rating and the number of matches, on the first ladder that they have played on.
    pub fn rating(&mut self, gamer: &Gamer) -> Option<(i64, i64)> {
        let all = self.get(gamer.line, "matchmaking/get_ratings", json!({}), "matchmaking/ratings");
        let first = all["ratings"].get(0)?;
        Some((first["rating"].as_f64()?.round() as i64, first["matches"].as_i64()?))
    }

    fn refuse_report(&mut self, gamer: &Gamer, id: &Value, outcome: &str, reason: &str) {
        self.fails(
            gamer.line,
            "rating/report",
            json!({ "match_id": id, "outcome": outcome }),
            reason,
        );
    }

    fn end_hosted(&mut self, host: &Gamer, winner: i32, normally: bool) {
        let end = json!({ "winning_team": winner, "ended_normally?": normally, "players": {} });
        self.ok(host.line, "lobby/match_end", end);
    }
}

#[test]
fn a_concession_rates_at_once_and_repeats_change_nothing() {
    let (mut simulated, [ada, bob, cat]) = world();
    let id = simulated.start("duel", &[&ada, &bob]);
    let outsider = "Only a match's players, its host or a service may report it";
    simulated.refuse_report(&cat, &id, "0", outsider);
    simulated.refuse_report(&ada, &json!(uuid::Uuid::from_u128(1)), "0", "No such match");
    for bad in ["2", "0,0", "", "won"] {
        simulated.refuse_report(
            &ada,
            &id,
            bad,
            "An outcome is `draw`, `none`, teams of the match from best to worst such as `1,0`, or joint winners such as `0+2`",
        );
    }
    assert_eq!(simulated.report(&bob, &id, "0"), "settled");
    let told = simulated.pushes(ada.line, "rating/result").remove(0);
    assert_eq!(told["result"]["players"][0]["rating_after"], 1516.0);
    for (gamer, outcome) in [(&bob, "0"), (&ada, "0,1"), (&ada, "0")] {
        assert_eq!(simulated.report(gamer, &id, outcome), "settled");
    }
    simulated.refuse_report(&bob, &id, "1", "You have already reported another outcome");
    assert_eq!(
        [&ada, &bob, &cat].map(|one| simulated.rating(one)),
        [Some((1516, 1)), Some((1484, 1)), None]
    );
}

#[test]
fn a_loser_cannot_win_by_reporting_first() {
    for delay in [0, 30] {
        let (mut simulated, [ada, bob, cat]) = world();
        let id = simulated.start("duel", &[&ada, &bob]);
        assert_eq!(simulated.report(&bob, &id, "1"), "claimed");
        simulated.wait(seconds(29));
        assert_eq!(simulated.rating(&bob), None);
        simulated.wait(seconds(delay));
        assert_eq!(simulated.rating(&bob).is_some(), delay > 0);
        assert_eq!(simulated.report(&ada, &id, "0"), "disputed");
        simulated.wait(seconds(100));
        assert_eq!([&ada, &bob].map(|one| simulated.rating(one)), [None, None]);

        let ruling = json!({ "match_id": id, "outcome": 0 });
        simulated.fails(cat.line, "rating/rule", ruling.clone(), "Must be a moderator");
        ["bob", "cat"]
            .into_iter()
            .for_each(|name| simulated.moderate(name, Moderation::Grant(Role::Moderator)));
        simulated.fails(
            bob.line,
            "rating/rule",
            ruling.clone(),
            "Moderators cannot judge their own matches",
        );
        let disputes = |simulated: &mut Simulated| {
            simulated.get(cat.line, "rating/list_disputes", json!({}), "rating/result_list")["results"]
                .take()
        };
        assert_eq!(
            disputes(&mut simulated)[0]["reports"][1],
            json!({ "user_id": bob.id, "outcome": "1" })
        );
        simulated.get(cat.line, "rating/rule", ruling, "rating/result");
        assert_eq!(disputes(&mut simulated), json!([]));
        assert_eq!(
            [&ada, &bob].map(|one| simulated.rating(one)),
            [Some((1516, 1)), Some((1484, 1))]
        );
    }
}

#[test]
fn a_player_who_was_away_can_only_appeal_and_a_service_has_the_last_word() {
    let (mut simulated, [ada, bob, cat]) = world();
    let id = simulated.start("duel", &[&ada, &bob]);
    simulated.report(&ada, &id, "0");
    simulated.wait(seconds(900_000));
    let list = simulated.get(bob.line, "rating/list_results", json!({}), "rating/result_list");
    assert_eq!(list["results"][0]["outcome"], "0");
    assert_eq!(simulated.report(&bob, &id, "1"), "settled");
    simulated.moderate("cat", Moderation::Grant(Role::Service));
    assert_eq!(simulated.report(&cat, &id, "draw"), "settled");
    assert_eq!(simulated.rating(&ada), Some((1500, 1)));
}

#[test]
fn a_majority_of_every_team_outweighs_a_sore_loser() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let config = "queues = [{ id = 1, name = \"q\", team_size = 3, ready_seconds = 0 }]";
    let mut simulated = Simulated::seeded(config, &names);
    let mut gamers = names.map(|name| simulated.gamer(name));
    let id = simulated.start("q", &gamers.each_ref());
    gamers.sort_by_key(|gamer| simulated.client(gamer)["team_number"] == 0);
    let states = [(0, "none"), (1, "0"), (2, "0"), (3, "0"), (4, "0")]
        .map(|(index, outcome)| simulated.report(&gamers[index], &id, outcome));
    assert_eq!(states, ["claimed", "disputed", "disputed", "disputed", "settled"]);
}

#[test]
fn a_result_that_arrives_after_the_next_one_applies_to_the_current_rating() {
    let (mut simulated, [ada, bob, _]) = world();
    let [first, second] = [(); 2].map(|()| simulated.start("duel", &[&ada, &bob]));
    simulated.report(&bob, &second, "0");
    simulated.report(&ada, &first, "1");
    assert_eq!([&ada, &bob].map(|one| simulated.rating(one)), [Some((1499, 2)), Some((1501, 2))]);
}

#[test]
fn a_host_who_plays_is_believed_no_more_than_the_others() {
    for ending in ["claims", "crashes", "closes"] {
        let (mut simulated, [ada, bob, _]) = world();
        let id = simulated.start("hosted", &[&ada, &bob]);
        match ending {
            "closes" => simulated.ok(ada.line, "lobby/close", json!({})),
            _ => simulated.end_hosted(&ada, 0, ending == "claims"),
        }
        assert_eq!(
            simulated.report(&bob, &id, "1"),
            if ending == "closes" { "claimed" } else { "disputed" }
        );
    }
}

#[test]
fn a_rated_lobby_counts_on_its_own_ladder_and_a_casual_queue_on_none() {
    let (mut simulated, [ada, bob, cat]) = world();
    let id = simulated.start("casual", &[&ada, &bob]);
    assert_eq!(simulated.report(&bob, &id, "0"), "settled");
    let lobby =
        simulated.get(cat.line, "lobby/open", json!({ "name": "x" }), "lobby/opened")["lobby_id"]
            .take();
    for (team, gamer) in [&ada, &bob].into_iter().enumerate() {
        simulated.ok(gamer.line, "lobby/leave", json!({}));
        simulated.get(gamer.line, "lobby/join", json!({ "id": lobby }), "lobby/joined");
        simulated.ok(
            gamer.line,
            "lobby/update_client",
            json!({ "player?": true, "team_number": team }),
        );
    }
    for is_rated in [true, false] {
        simulated.ok(cat.line, "lobby/change", json!({ "rated?": is_rated }));
        simulated.ok(cat.line, "lobby/match_start", json!({}));
        simulated.end_hosted(&cat, 1, true);
    }
    let all = simulated.get(
        cat.line,
        "matchmaking/get_ratings",
        json!({ "user_id": bob.id }),
        "matchmaking/ratings",
    );
    assert_eq!(
        (all["ratings"].as_array().unwrap().len(), &all["ratings"][0]["type"]),
        (1, &json!("custom"))
    );
    assert_eq!(simulated.rating(&bob), Some((28, 1)));

    simulated.ok(cat.line, "lobby/update_client", json!({ "player?": true, "team_number": 1 }));
    simulated.ok(cat.line, "lobby/change", json!({ "rated?": true }));
    simulated.ok(cat.line, "lobby/match_start", json!({}));
    simulated.end_hosted(&cat, 1, true);
    simulated.wait(seconds(60));
    assert_eq!(simulated.rating(&bob), Some((28, 1)), "two against one is no fair contest");
}

#[test]
fn a_free_for_all_waits_for_every_loser() {
    let (mut simulated, [ada, bob, cat]) = world();
    let id = simulated.start("ffa", &[&ada, &bob, &cat]);
    let teams = [&cat, &ada, &bob].map(|gamer| simulated.client(gamer)["team_number"].to_string());
    assert_eq!(simulated.report(&bob, &id, &teams.join(",")), "claimed");
    assert_eq!(simulated.report(&ada, &id, &teams[0]), "settled");
    assert_eq!(simulated.rating(&ada), simulated.rating(&bob), "only one has named second place");
    assert_eq!(simulated.report(&cat, &id, &teams[..2].join(",")), "settled");
    assert_eq!([&cat, &ada, &bob].map(|one| simulated.rating(one).unwrap().0), [1516, 1500, 1484]);
}

#[test]
fn spring_players_report_and_read_ladders_through_seasons_and_voiding() {
    let mut simulated = Simulated::seeded(CONFIG, &["ada", "bob", "cat"]);
    let lines = ["ada", "bob", "cat"].map(|name| simulated.log_in_by_token(name));
    let [ada, bob, cat] = lines;
    let page = |simulated: &mut Simulated, arguments: &str| {
        simulated.read(ada);
        let mut lines = simulated.ask(ada, &format!("c.rating.get_ladder elo {arguments}"));
        assert_eq!(lines.pop().unwrap(), "OK cmd=c.rating.get_ladder");
        Vec::from_iter(
            lines.iter().map(|line| line.replace("s.rating.standing elo\t", "").replace('\t', " ")),
        )
    };
    for (winner, loser) in [(ada, bob), (cat, ada), (ada, bob)] {
        [winner, loser]
            .into_iter()
            .for_each(|line| simulated.send(line, "c.matchmaking.join_queue duel"));
        let room = simulated.read(loser).pop().unwrap();
        simulated.send(loser, &format!("c.rating.report {}\t0", room.split('\t').nth(3).unwrap()));
    }
    let rows = ["1 ada 1 1514.56 0.00 1514.56 2 1 0 1", "1 bob 2 1468.70 0.00 1468.70 0 2 0 -2"];
    assert_eq!(page(&mut simulated, ""), rows, "cat has yet to be placed");
    assert_eq!(page(&mut simulated, "2 1"), rows[1..]);

    simulated
        .operate(OperatorCommand::BeginSeason { ladder: "elo".to_owned(), ending: None })
        .unwrap();
    assert!(page(&mut simulated, "").is_empty());
    assert_eq!(page(&mut simulated, "1 9 1"), rows);
    let carried = "s.rating.standing elo\t2\tbob\t0\t1484.35\t0.00\t1484.35\t0\t0\t0\t0";
    assert_eq!(simulated.ask(ada, "c.rating.get_ratings bob")[0], carried);
    assert_eq!(
        simulated.ask(ada, "c.rating.get_ladder elo 1 9 3"),
        ["NO cmd=c.rating.get_ladder\tNo such season"]
    );
    assert_eq!(
        simulated.ask(ada, "c.rating.report 1"),
        ["SERVERMSG Bad arguments for c.rating.report"]
    );

    simulated.moderate("bob", Moderation::Grant(Role::Moderator));
    simulated.read(bob);
    assert_eq!(simulated.ask(bob, "c.rating.void_player cat")[0], "s.rating.voided 1");
    assert_eq!(page(&mut simulated, "1 1 1"), ["1 ada 1 1530.53 0.00 1530.53 2 0 0 2"]);
}
