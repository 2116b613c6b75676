//! Queues with `host = "service"`, and chosen matches, in virtual time.

use muster::server::{Control, HomeControl};
use muster::store::Store;
use muster_model::{
    Allocation, Assignment, FeedChange, FeedEvent, GameServer, MatchId, MatchOutcome,
    OperatorCommand, QueueKey, Refusal, Reply, query,
};
use serde_json::json;

use crate::support::mesh::Mesh;
use crate::support::postgres::named_store;
use crate::support::simulated::{Simulated, seed};
use crate::support::{millis, seconds};

const NAMES: [&str; 3] = ["ada", "bob", "eve"];
const CONFIG: &str = "spring.silence_seconds = 1000\nqueues = [\n\
    { id = 1, name = 'duel', host = 'service', ready_seconds = 0, maps = ['Arena'], settings = { a = 'b' } },\n\
    { id = 2, name = 'relayed' }]";

impl Simulated {
    fn offers(&mut self) -> Vec<Allocation> {
        match self.operate(OperatorCommand::ListAllocations { after: 0 }) {
            Ok(Reply::Allocations(offers)) => offers,
            other => panic!("{other:?}"),
        }
    }

    fn only_offer(&mut self) -> MatchId {
        let [offer] = &self.offers()[..] else { panic!("there should be one offer") };
        offer.hosted.id
    }

    fn assign(&mut self, id: MatchId, address: &str) -> Result<(), Refusal> {
        let server = GameServer { address: address.into(), data: "key 1".into() };
        self.operate(OperatorCommand::AssignServer(id, server)).map(drop)
    }

    fn report_hosted(&mut self, id: MatchId) -> Result<(), Refusal> {
        self.operate(OperatorCommand::ReportHosted(id, MatchOutcome::Ranking(vec![0]))).map(drop)
    }

    /// Each event is a match's result if it is true, or else says that the match is called off.
    fn feed(&mut self) -> Vec<(MatchId, bool)> {
        let describe = |event: FeedEvent| match event.change {
            FeedChange::Result(result) => (result.match_id, true),
            FeedChange::CalledOff(id) => (id, false),
            other => panic!("{other:?}"),
        };
        match self.operate(OperatorCommand::ReadFeed { after: None }) {
            Ok(Reply::Feed(events)) => events.into_iter().map(describe).collect(),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn angen_and_spring_players_are_sent_to_the_server_and_only_the_service_reports() {
    let simulated = &mut Simulated::seeded(CONFIG, &NAMES);
    let (ada, bob) = (simulated.gamer("ada"), simulated.log_in("bob"));
    simulated.queue(&ada, "duel");
    simulated.ask(bob, "c.matchmaking.join_queue duel");
    let Allocation { hosted, .. } = simulated.offers().remove(0);
    assert!(matches!(simulated.report_hosted(hosted.id), Err(Refusal::CalledOff)));
    for address in ["", "two words", "line\nbreak"] {
        assert!(matches!(simulated.assign(hosted.id, address), Err(Refusal::Invalid(_))));
    }
    simulated.assign(hosted.id, "game:1").unwrap();
    assert!(matches!(simulated.assign(hosted.id, "game:2"), Err(Refusal::OtherServer)));

    let seat = hosted.seats.iter().position(|seat| seat.user.0 == 2).unwrap();
    let (ticket, number) = (hosted.seats[seat].ticket.text(), hosted.id.number());
    let line = format!(
        "s.matchmaking.match_server duel\tgame:1\t{ticket}\t{number}\t{seat}\t2\t{seat}\tArena\t-\tkey 1\ta=b"
    );
    assert!(simulated.read(bob).contains(&line));
    let told = simulated.pushes(ada.line, "matchmaking/match_server");
    assert_eq!(told[0]["ticket"], hosted.seats[1 - seat].ticket.text());
    assert!(!simulated.is_queued(&ada) && simulated.offers().is_empty());
    let again = simulated.gamer("ada");
    assert_eq!(simulated.pushes(again.line, "matchmaking/match_server"), told);

    let (queue, teams) =
        (QueueKey::Name("duel".into()), vec![vec!["ada".into()], vec!["bob".into()]]);
    let second = simulated.operate(OperatorCommand::StartMatch { queue, teams });
    assert!(matches!(second, Err(Refusal::InAnotherMatch(_))));
    let report = json!({ "match_id": hosted.id.0, "outcome": 1 });
    simulated.fails(ada.line, "rating/report", report, &Refusal::HostedByService.to_string());
    for _ in 0..2 {
        simulated.report_hosted(hosted.id).unwrap();
    }
    assert_eq!(simulated.feed(), [(hosted.id, true)]);
    simulated.fails(ada.line, "matchmaking/rejoin", json!({}), "Not in a match");
}

#[test]
fn an_answer_that_is_repeated_after_the_players_have_moved_on_still_stands() {
    let simulated = &mut Simulated::seeded(CONFIG, &NAMES);
    let gamers = ["ada", "bob"].map(|name| simulated.gamer(name));
    let [first, second] = ["game:1", "game:2"].map(|address| {
        gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
        // Long enough for the rule against rematches to relax.
        simulated.wait(seconds(if address == "game:1" { 0 } else { 40 }));
        let id = simulated.only_offer();
        simulated.assign(id, address).unwrap();
        id
    });
    simulated.assign(first, "game:1").unwrap();
    let told = simulated.pushes(gamers[0].line, "matchmaking/match_server");
    assert_eq!(told.last().unwrap()["match_id"], json!(second.0));
    simulated.report_hosted(first).unwrap();
    assert_eq!(simulated.feed(), [(first, true)]);
}

#[test]
fn a_refusal_or_a_timeout_puts_the_players_back_in_their_places() {
    let simulated = &mut Simulated::seeded(CONFIG, &NAMES);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    for gamer in [&ada, &bob] {
        simulated.queue(gamer, "duel");
    }
    let refused = simulated.only_offer();
    simulated.operate(OperatorCommand::RefuseMatch(refused)).unwrap();
    simulated.wait(seconds(3));
    let forgotten = simulated.only_offer();
    simulated.wait(seconds(33));
    let taken = simulated.only_offer();
    let waits = simulated.get(ada.line, "matchmaking/why", json!({}), "matchmaking/waits");
    assert_eq!(waits["waits"][0]["waited_seconds"], 36);
    for id in [refused, forgotten] {
        assert!(matches!(simulated.assign(id, "game:1"), Err(Refusal::CalledOff)));
        assert!(matches!(simulated.report_hosted(id), Err(Refusal::CalledOff)));
    }
    simulated.assign(taken, "game:1").unwrap();
    let told = simulated.pushes(bob.line, "matchmaking/match_server");
    assert_eq!(Vec::from_iter(told.iter().map(|one| &one["match_id"])), [&json!(taken.0)]);
    assert_eq!(simulated.feed(), [(refused, false), (forgotten, false)]);
    let played = simulated.get(ada.line, "rating/list_results", json!({}), "rating/result_list");
    assert_eq!(played["results"].as_array().unwrap().len(), 1, "{played}");
}

#[test]
fn a_failover_keeps_a_running_match_and_the_feed_and_offers_a_waiting_match_again() {
    let (mut mesh, mut simulated) = Mesh::start(|_| CONFIG.to_owned(), &NAMES);
    let simulated = &mut simulated;
    mesh.go_to(simulated, 2);
    let gamers = ["ada", "bob"].map(|name| simulated.gamer(name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    let lost = simulated.only_offer();
    mesh.hand_over(simulated, 1);
    simulated.wait(seconds(5));
    let id = simulated.only_offer();
    assert!(matches!(simulated.assign(lost, "game:1"), Err(Refusal::CalledOff)));
    simulated.assign(id, "game:1").unwrap();

    mesh.kill_home(simulated);
    simulated.wait(millis(10));
    mesh.elect(simulated, 2);
    simulated.wait(seconds(5));
    simulated.assign(id, "game:1").unwrap();
    simulated.report_hosted(id).unwrap();
    assert!(simulated.offers().is_empty());
    assert_eq!(simulated.feed(), [(lost, false), (id, true)]);
}

#[test]
fn a_server_that_was_stored_just_before_a_failover_still_gets_all_its_players() {
    let directory = tempfile::tempdir().unwrap();
    let open =
        || named_store(directory.path()).unwrap_or_else(|| Store::open(directory.path()).unwrap());
    let simulated = &mut Simulated::with_shards(CONFIG, 2, |own| own);
    simulated.elect(1, seed(open(), &NAMES));
    let gamers = ["ada", "bob"].map(|name| simulated.gamer(name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    let Allocation { hosted, .. } = simulated.offers().remove(0);
    simulated.control(Control::stop_being_home);
    let (id, mut store) = (hosted.id, open());
    let server = GameServer { address: "game:1".into(), data: String::new() };
    assert!(store.ask(query::AssignServer(Assignment { hosted, server })).unwrap());
    simulated.elect(2, store);
    simulated.wait(seconds(5));
    for gamer in &gamers {
        assert_eq!(
            simulated.pushes(gamer.line, "matchmaking/match_server")[0]["match_id"],
            json!(id.0)
        );
    }
    assert!(simulated.offers().is_empty() && !simulated.is_queued(&gamers[0]));
}

#[test]
fn a_chosen_match_needs_no_ready_check_and_takes_its_players_from_their_queues() {
    let simulated = &mut Simulated::seeded(CONFIG, &NAMES);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    simulated.queue(&ada, "duel");
    let (queue, teams) =
        (QueueKey::Name("relayed".into()), ["bob", "ada"].map(|name| vec![name.into()]).into());
    let started = simulated.operate(OperatorCommand::StartMatch { queue, teams });
    assert!(matches!(started, Ok(Reply::MatchCreated(_))), "{started:?}");
    assert_eq!([&bob, &ada].map(|gamer| simulated.room(gamer)["team"].take()), [0, 1]);
    assert!(!simulated.is_queued(&ada));
}
