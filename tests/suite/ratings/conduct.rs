//! Players' records, and what follows from them.

use std::time::{Duration, UNIX_EPOCH};

use muster_model::{Conduct, Moderation, PlayerOrder, Reply, Role};
use serde_json::json;

use super::results::{CONFIG, world};
use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

impl Simulated {
    pub fn conduct(&mut self, name: &str) -> Conduct {
        let Ok(Reply::Player(sheet)) = self.order(name, PlayerOrder::Describe) else { panic!() };
        sheet.conduct
    }

    fn can_queue(&mut self, gamer: &Gamer) -> bool {
        let join = json!({ "queue_id": "ffa" });
        self.request(gamer.line, "matchmaking/join_queue", join)["name"] == "system/success"
    }

    /// Both claim the win. Returns the state of the result.
    fn quarrel(&mut self, first: &Gamer, second: &Gamer) -> serde_json::Value {
        self.pushes(first.line, "lobby/match_start");
        let id = self.start("duel", &[first, second]);
        self.report(first, &id, "0");
        self.report(second, &id, "1")
    }
}

#[test]
fn a_player_who_contradicts_one_opponent_after_another_loses_as_others_do() {
    let names = ["liar", "a", "b", "c", "d", "e"];
    let mut simulated = Simulated::seeded(CONFIG, &names);
    let [liar, others @ ..] = names.map(|name| simulated.gamer(name));
    let states = others.each_ref().map(|other| simulated.quarrel(other, &liar));
    assert_eq!(states, ["disputed", "disputed", "disputed", "settled", "settled"]);
    assert!(simulated.rating(&liar).is_some_and(|(rating, count)| rating < 1440 && count == 5));
    let lost = Conduct { is_distrusted: true, disputes_lost: 5, ..Conduct::default() };
    assert_eq!(simulated.conduct("liar"), lost);
    assert_eq!(simulated.conduct("a"), Conduct { disputes_won: 1, ..Conduct::default() });

    simulated.pushes(liar.line, "lobby/match_start");
    let id = simulated.start("duel", &[&liar, &others[0]]);
    assert_eq!(simulated.report(&liar, &id, "0"), "unreported");
    simulated.wait(seconds(200));
    assert_eq!(simulated.rating(&liar).unwrap().1, 5, "a lone claim counts for nothing");
    assert_eq!(simulated.report(&others[0], &id, "0"), "settled");
}

#[test]
fn one_persons_grudge_costs_nobody_their_say() {
    let (mut simulated, [ada, bob, _]) = world();
    assert_eq!([(); 6].map(|()| simulated.quarrel(&ada, &bob)), ["disputed"; 6]);
    assert_eq!(simulated.conduct("ada"), Conduct { open_disputes: 6, ..Conduct::default() });
}

#[test]
fn a_ruling_that_a_player_lied_settles_their_other_disputes_and_can_be_taken_back() {
    let (mut simulated, [ada, bob, cat]) = world();
    simulated.moderate("cat", Moderation::Grant(Role::Moderator));
    (0..3).for_each(|_| _ = simulated.quarrel(&ada, &bob));
    let id = simulated.disputes(&cat).remove(0);
    let rule = |simulated: &mut Simulated, outcome| {
        let ruling = json!({ "match_id": id, "outcome": outcome });
        simulated.get(cat.line, "rating/rule", ruling, "rating/result");
        simulated.conduct("bob")
    };
    let lied =
        Conduct { is_distrusted: true, false_reports: 1, disputes_lost: 2, ..Conduct::default() };
    assert_eq!(rule(&mut simulated, "0"), lied);
    assert_eq!((simulated.disputes(&cat), simulated.rating(&ada).unwrap().1), (vec![], 3));
    assert!(!rule(&mut simulated, "none").is_distrusted);
}

#[test]
fn a_no_show_is_a_dodge_and_cannot_claim_the_match() {
    let (mut simulated, [ada, bob, _]) = world();
    simulated.server.set_wall_clock(UNIX_EPOCH + Duration::from_hours(9));
    let (id, [ticket, _]) = simulated.start_room("lenient", [&ada, &bob]);
    let member = simulated.enter(&ticket);
    simulated.wait(seconds(61));
    simulated.leave_room(member);
    assert_eq!(simulated.conduct("bob"), Conduct { no_shows: 1, ..Conduct::default() });
    assert_eq!(simulated.conduct("ada"), Conduct::default());
    assert_eq!(simulated.report(&bob, &id, "1"), "unreported");
    assert_eq!([&ada, &bob].map(|one| simulated.can_queue(one)), [true, false]);

    simulated.server.set_wall_clock(UNIX_EPOCH + Duration::from_hours(2400));
    assert!(!simulated.can_queue(&bob), "the penalty lasts in elapsed time");
    simulated.server.set_wall_clock(UNIX_EPOCH);
    simulated.wait(seconds(300));
    assert!(simulated.can_queue(&bob));
}

#[test]
fn giving_up_a_seat_unused_is_a_no_show_unless_nobody_comes() {
    for does_opponent_come in [true, false] {
        let (mut simulated, [ada, bob, _]) = world();
        let (_, [ticket, _]) = simulated.start_room("lenient", [&ada, &bob]);
        simulated.ok(bob.line, "lobby/leave", json!({}));
        does_opponent_come.then(|| simulated.enter(&ticket));
        simulated.wait(seconds(if does_opponent_come { 1 } else { 200 }));
        assert_eq!([&ada, &bob].map(|one| simulated.can_queue(one)), [true, !does_opponent_come]);
    }
}

#[test]
fn abandoning_a_match_is_recorded_and_is_a_dodge_if_the_queue_says_so() {
    for (queue, concedes) in [("strict", false), ("strict", true), ("lenient", false)] {
        let (mut simulated, [ada, bob, _]) = world();
        let (id, tickets) = simulated.start_room(queue, [&ada, &bob]);
        let [first, second] = tickets.map(|ticket| simulated.enter(&ticket));
        concedes.then(|| simulated.report(&bob, &id, "0"));
        [second, first].into_iter().for_each(|member| simulated.leave_room(member));
        assert_eq!(
            ["ada", "bob"].map(|name| simulated.conduct(name).leaves),
            [0, (!concedes).into()]
        );
        let is_free = concedes || queue == "lenient";
        assert_eq!([&ada, &bob].map(|one| simulated.can_queue(one)), [true, is_free]);
    }
}

#[test]
fn a_player_who_drops_has_abandoned_the_match_only_if_they_stay_away() {
    for returns in [true, false] {
        let (mut simulated, [ada, bob, _]) = world();
        let (_, tickets) = simulated.start_room("strict", [&ada, &bob]);
        let [_, member] = tickets.map(|ticket| simulated.enter(&ticket));
        simulated.network.gamers[member].is_cut_off = true;
        simulated.wait(seconds(35));
        if returns {
            let lobby = simulated.pushes(bob.line, "lobby/joined").pop().unwrap();
            simulated.enter(lobby["lobby"]["host_data"]["room"]["ticket"].as_str().unwrap());
        }
        simulated.wait(seconds(61));
        assert_eq!(simulated.conduct("bob").leaves, u32::from(!returns));
        assert_eq!(simulated.can_queue(&bob), returns);
    }
}

#[test]
fn leaving_a_hosted_match_is_abandoning_it_for_a_guest_and_for_the_host() {
    for leaver in 0..2 {
        let (mut simulated, [ada, bob, _]) = world();
        simulated.start("hosted", &[&ada, &bob]);
        simulated.ok([ada, bob][leaver].line, "lobby/leave", json!({}));
        let leaves = ["ada", "bob"].map(|name| simulated.conduct(name).leaves);
        assert_eq!((leaves[leaver], leaves[1 - leaver]), (1, 0));
    }
}
