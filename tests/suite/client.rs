//! The client library, against a real server.

use std::collections::VecDeque;
use std::process::Command;

use muster_client::{Audience, Client, Event, Login, Options, Receipt, Report, SendError, Trust};
use serde_json::json;

use crate::admin::Operated;
use crate::support::live::LiveMatrix;
use crate::support::process::{MUSTER, Process};
use crate::support::proxy::Proxy;
use crate::support::until;

const CONFIG: &str = "limits.exempt_addresses = ['127.0.0.1']\nstop.drain_seconds = 0\n\
    queues = [{ id = 1, name = 'duel', require_sealing = true, settings = { mode = 'ctf' } },\n\
              { id = 2, name = 'coop', team_size = 2, team_count = 1, ready_seconds = 0 },\n\
              { id = 3, name = 'open', ready_seconds = 0 },\n\
              { id = 4, name = 'doubles', team_size = 2 }]\n\
    ladders = [{ name = 'duel', placement_games = 1 }]";

/// Players whose lobby connections pass through a proxy. All are polled while one is waited for.
struct Table {
    own: Operated,
    proxy: Proxy,
    players: Vec<(Client, VecDeque<Event>)>,
}

/// Skips a player's events until one fits the pattern, and gives the value.
macro_rules! expect {
    ($table:expr, $player:expr, $pattern:pat $(if $guard:expr)? $(=> $value:expr)?) => {
        $table.wait($player, |event| match event {
            $pattern $(if $guard)? => Some(($($value)?)),
            _ => None,
        })
    };
}

impl Table {
    fn new() -> Self {
        let own = Operated::start(CONFIG);
        Self { proxy: Proxy::start(own.server.listener("angen")), own, players: Vec::new() }
    }

    fn options(&self, login: Login) -> Options {
        let certificate = std::fs::read_to_string(self.own.path("data/certificate.pem")).unwrap();
        Options::new(&self.proxy.address.to_string(), login)
            .trusting(Trust::pin(&certificate).unwrap())
    }

    fn connect(&mut self, options: Options) -> usize {
        self.players.push((Client::connect(options), VecDeque::new()));
        self.players.len() - 1
    }

    /// Returns the token too.
    fn log_in(&mut self, name: &str) -> (usize, String) {
        let player = self.connect(self.options(register(name, "long secret")));
        (player, expect!(self, player, Event::LoggedIn { token, .. } => token))
    }

    fn client(&mut self, player: usize) -> &mut Client {
        &mut self.players[player].0
    }

    fn poll(&mut self) {
        for (client, events) in &mut self.players {
            events.extend(std::iter::from_fn(|| client.poll()));
        }
    }

    #[track_caller]
    fn wait<T>(&mut self, player: usize, pick: impl Fn(Event) -> Option<T>) -> T {
        let mut found = None;
        until(|| {
            self.poll();
            let events = std::iter::from_fn(|| self.players[player].1.pop_front());
            found = events.inspect(|event| println!("{player}: {event:?}")).find_map(&pick);
            found.is_some()
        });
        found.unwrap()
    }

    /// Ada and bob are 0 and 1. Returns ada's token.
    fn start_match(&mut self, queue: &str) -> String {
        let [(_, token), _] = ["ada", "bob"].map(|name| self.log_in(name));
        for player in [0, 1] {
            self.client(player).join_queue(queue);
        }
        for player in [0, 1].into_iter().filter(|_| queue == "duel") {
            expect!(self, player, Event::ReadyCheck { .. });
            self.client(player).accept_match();
        }
        for player in [0, 1] {
            expect!(self, player, Event::Started);
        }
        token
    }

    fn wait_for_queue(&mut self, length: usize) {
        until(|| {
            self.poll();
            self.own.json("queues")[2]["players"] == length
        });
    }

    fn wait_for_answers(&mut self, player: usize) {
        self.client(player).request("social/list", &json!({}));
        expect!(self, player, Event::Other { name, .. } if name == "social/relationships");
    }

    fn talk(&mut self, from: usize, to: usize) {
        self.client(from).send(Audience::Everyone, b"hello").unwrap();
        expect!(self, to, Event::Message { data, is_reliable: true, .. } if data == b"hello");
    }

    fn restart(&mut self) {
        self.own.server.signal(rustix::process::Signal::KILL);
        self.own.server.wait();
        self.start_again();
    }

    fn start_again(&mut self) {
        let options = ["--config=muster.toml", "--cores=2"];
        self.own.server =
            Process::start(Command::new(MUSTER), self.own.directory.path(), &options).unwrap();
        self.proxy.lead_to(self.own.server.listener("angen"));
    }
}

fn register(name: &str, password: &str) -> Login {
    Login::Register {
        name: name.into(),
        password: password.into(),
        email: format!("{name}@example.org"),
    }
}

#[test]
fn two_players_finish_a_sealed_match_and_read_its_ladder() {
    let table = &mut Table::new();
    table.start_match("duel");
    table.talk(0, 1);
    assert_eq!(table.client(0).send(Audience::Everyone, &[0; 65_535]), Err(SendError::TooLarge));
    table.client(1).send_unreliable(Audience::Member(9), b"").unwrap();
    expect!(table, 1, Event::Refused { command, .. } if command == "send");
    let place = table.client(0).place().unwrap().clone();
    assert_eq!((place.seats, &*place.settings["mode"]), (2, "ctf"));
    for player in [0, 1] {
        table.client(player).report(Report::Ranking(&[place.team]));
        table.client(player).leave_room();
    }
    expect!(table, 1, Event::Receipt { receipt: Receipt::Decided });
    expect!(table, 1, Event::RoomClosed);
    assert!(table.client(1).send(Audience::Everyone, b"late").is_err());
    table.client(1).get_ladder("duel", 1, 10);
    let rows = expect!(table, 1, Event::Ladder(page) => page.rows);
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (&*row.user.name, row.wins))),
        [("ada", 1), ("bob", 0)]
    );
    table.client(0).close();
    expect!(table, 0, Event::Closed { reason: None });
}

#[test]
fn players_in_a_sealed_match_notice_no_upgrade() {
    let table = &mut Table::new();
    table.start_match("duel");
    table.own.json("upgrade");
    for (from, to) in [(0, 1), (1, 0)] {
        table.client(from).send(Audience::Everyone, b"hello").unwrap();
        table.client(to).get_ladder("duel", 1, 10);
        for _ in 0..2 {
            table.wait(to, |event| match event {
                Event::Message { .. } | Event::Ladder(_) => Some(()),
                Event::Disconnected { .. } | Event::RoomInterrupted => panic!("{event:?}"),
                _ => None,
            });
        }
    }
}

#[test]
fn the_manual_shows_the_example_that_is_run() {
    let (_, program) = include_str!("../../src/client/examples/rock_paper_scissors.rs")
        .split_once("\n\n")
        .unwrap();
    assert!(
        include_str!("../../docs/first-game.md").contains(program) && program.lines().count() < 60
    );
}

#[test]
fn a_party_is_formed_by_name_and_queues_together() {
    let table = &mut Table::new();
    let [ada, bob] = ["ada", "bob"].map(|name| table.log_in(name).0);
    table.client(ada).create_party();
    for name in ["nobody", "bob"] {
        table.client(ada).invite(name);
    }
    expect!(table, ada, Event::Refused { command, .. } if command == "party/invite");
    let id = expect!(table, bob, Event::Invited(party) => party.id);
    table.client(bob).accept_invitation(&id);
    expect!(table, ada, Event::Party(party) if party.members.len() == 2);
    table.client(ada).request("social/list", &json!({}));
    expect!(table, ada, Event::Other { name, .. } if name == "social/relationships");
    for queue in ["chess", "coop"] {
        table.client(ada).join_queue(queue);
    }
    expect!(table, ada, Event::Refused { command, .. } if command == "matchmaking/join_queue");
    expect!(table, bob, Event::Match(place) if place.team == 0);
}

#[test]
fn a_wrong_certificate_password_or_address_or_a_kick_ends_the_client_with_the_reason() {
    let table = &mut Table::new();
    let (ada, _) = table.log_in("ada");
    let good = table.options(register("ada", "long secret"));
    for (options, expected) in [
        (good.clone().trusting(Trust::pin(&"ab".repeat(32)).unwrap()), "not the pinned one"),
        (good.clone().trusting(Trust::System), "invalid peer certificate"),
        (table.options(register("ada", "wrong secret")), "taken"),
        (table.options(Login::Token("stale".into())), "token"),
        (Options::new("no port", good.login), "host:port"),
    ] {
        let player = table.connect(options);
        let reason = expect!(table, player, Event::Closed { reason } => reason.unwrap());
        assert!(reason.contains(expected), "{reason}");
    }
    table.own.admin("kick ada").unwrap();
    expect!(table, ada, Event::Closed { reason: Some(reason) } if reason.contains("Kicked"));
}

#[test]
fn a_waiting_player_queues_again_after_the_server_is_killed() {
    let table = &mut Table::new();
    let (ada, _) = table.log_in("ada");
    table.client(ada).join_queue("open");
    table.wait_for_queue(1);
    table.restart();
    expect!(table, ada, Event::Disconnected { .. });
    let (bob, _) = table.log_in("bob");
    table.client(bob).join_queue("open");
    expect!(table, ada, Event::Started);
}

#[test]
fn leaving_a_queue_counts_even_if_the_request_is_lost() {
    let table = &mut Table::new();
    let (ada, _) = table.log_in("ada");
    table.client(ada).join_queue("open");
    table.wait_for_queue(1);
    table.proxy.cut();
    table.client(ada).leave_queues();
    table.client(ada).flush();
    table.proxy.lead_to(table.own.server.listener("angen"));
    table.wait_for_queue(0);
}

#[test]
fn a_planned_restart_does_not_bring_back_a_queue_that_the_game_has_left() {
    let table = &mut Table::new();
    let (ada, _) = table.log_in("ada");
    table.client(ada).join_queue("open");
    table.wait_for_queue(1);
    assert!(table.own.server.terminate().success());
    expect!(table, ada, Event::Disconnected { .. });
    table.client(ada).leave_queues();
    table.start_again();
    expect!(table, ada, Event::Other { name, .. } if name == "matchmaking/requeued");
    table.wait_for_queue(0);
}

#[test]
fn a_member_who_once_left_a_queue_does_not_end_the_partys_later_search() {
    let table = &mut Table::new();
    let [ada, bob] = ["ada", "bob"].map(|name| table.log_in(name).0);
    table.client(ada).create_party();
    table.client(ada).invite("bob");
    let id = expect!(table, bob, Event::Invited(party) => party.id);
    table.client(bob).accept_invitation(&id);
    table.client(bob).leave_queues();
    table.wait_for_answers(bob);
    table.client(ada).join_queue("doubles");
    table.wait_for_answers(ada);

    assert!(table.own.server.terminate().success());
    table.start_again();
    expect!(table, bob, Event::Other { name, .. } if name == "matchmaking/requeued");
    // The first answer follows the survey, and the second follows whatever that leads to.
    table.wait_for_answers(bob);
    table.wait_for_answers(bob);
    assert_eq!(table.own.json("queues")[3]["players"], 2);
    assert!(!table.players[ada].1.iter().any(|event| matches!(event, Event::QueueLeft { .. })));
}

#[test]
fn a_match_plays_on_without_the_lobby_and_a_lost_seat_is_taken_again() {
    let table = &mut Table::new();
    let token = table.start_match("open");
    table.proxy.cut();
    expect!(table, 0, Event::Disconnected { .. });
    table.talk(0, 1);
    table.proxy.lead_to(table.own.server.listener("angen"));
    for player in [0, 1] {
        expect!(table, player, Event::LoggedIn { .. });
    }
    table.talk(1, 0);

    // Another device takes ada's seat, with the newest ticket, which closes her connection.
    let (mut other, _) = crate::services::tokens::log_in(&table.own, &token.into());
    let room = other.next_push("lobby/joined").unwrap()["lobby"]["host_data"]["room"].take();
    LiveMatrix::connect(table.own.server.listener("matrix"), room["ticket"].as_str().unwrap());
    expect!(table, 0, Event::RoomInterrupted);
    expect!(table, 0, Event::Joined { name, .. } if name == "ada");
    table.talk(0, 1);
}

#[test]
fn a_report_reaches_the_lobby_when_the_room_has_died_with_its_server() {
    let table = &mut Table::new();
    table.start_match("duel");
    table.restart();
    for player in [0, 1] {
        table.client(player).report(Report::Draw);
    }
    for player in [0, 1] {
        expect!(table, player, Event::RoomClosed);
        expect!(table, player, Event::Receipt { receipt } if receipt != Receipt::Refused);
    }
    assert_eq!(table.own.json("ratings ada")[0]["draws"], 1);
}
