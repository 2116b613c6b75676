//! Every staff action, by every role, on every kind of target, through every way in.

use std::collections::BTreeSet;
use std::io::{BufRead, Write};

use rustls::version::TLS13;
use serde_json::{Value, json};

use self::Outcome::{Done, Forbidden, Missing, Unsuited};
use self::Rank::{Admin, Moderator, Nobody, Service};
use crate::admin::{Operated, TOKEN};
use crate::rlink::client::{login_request, read_response};
use crate::support::live::LiveLobby;
use crate::support::tls::Secure;

const PASSWORD: &str = "long secret";
const CONFIG: &str = "
    admin = { service_token = 'the-token-of-a-service', read_token = 'the-token-of-a-reader' }
    limits.exempt_addresses = ['127.0.0.1']
    spring.commands_per_minute = 100000
";
const TARGETS: [&str; 8] =
    ["player", "bot", "service", "moderator", "admin", "platform", "external", "missing"];
/// Each listener, and whether the orders are messages to Coordinator.
const WAYS: [(&str, bool); 7] = [
    ("admin", false),
    ("spring_tls", true),
    ("spring_tls", false),
    ("spring", true),
    ("spring", false),
    ("angen", false),
    ("angen_plain", false),
];
const NO_PASSWORD: &[&str] = &["platform", "external"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rank {
    Nobody,
    Service,
    Moderator,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Done,
    Forbidden,
    Missing,
    /// The caller may give the order, but it does not fit the target or the server's state.
    Unsuited,
}

/// A row is the call and its parameters, in which `@` is the target and `--` marks an option of
/// `muster admin`. The last two change the target's name, so they must stay last.
const ON_ACCOUNTS: &[(&str, Rank, Effect, &[&str])] = &[
    ("player name=@", Moderator, Effect::Reads, &[]),
    ("player-history name=@", Moderator, Effect::Reads, &[]),
    ("kick name=@", Moderator, Effect::Acts, &[]),
    ("mute name=@ --minutes=5", Moderator, Effect::Acts, &[]),
    ("unmute name=@", Moderator, Effect::Acts, &[]),
    ("ban name=@ --minutes=5", Moderator, Effect::Acts, &[]),
    ("unban name=@", Moderator, Effect::Acts, &[]),
    ("clan name=@ tag=X", Moderator, Effect::Acts, &[]),
    ("void-player name=@", Moderator, Effect::Acts, &[]),
    ("op channel=main name=@", Moderator, Effect::Acts, &[]),
    ("deop channel=main name=@", Moderator, Effect::Acts, &[]),
    (
        "reset-device name=@",
        Moderator,
        Effect::Acts,
        &["player", "bot", "service", "moderator", "admin", "external"],
    ),
    ("reset-code name=@", Moderator, Effect::GivesAccess, NO_PASSWORD),
    ("set-password name=@ password=long-enough", Admin, Effect::Acts, NO_PASSWORD),
    ("grant name=@ role=bot", Admin, Effect::Acts, NO_PASSWORD),
    ("revoke name=@ role=bot", Admin, Effect::Acts, &[]),
    ("export-account name=@", Admin, Effect::Acts, &[]),
    ("rename name=@ new_name=@x", Moderator, Effect::Acts, &["platform"]),
    ("erase name=@ --confirm=true", Admin, Effect::Acts, &[]),
];

/// These may fail for other reasons, so only the right to give them is checked.
const ON_THE_SERVER: &[(&str, Rank)] = &[
    ("players search=203.0.113.0/24", Moderator),
    ("bans", Moderator),
    ("reports", Moderator),
    ("report number=1", Moderator),
    ("audit", Moderator),
    ("announce text=hello", Moderator),
    ("ban-address address=203.0.113.5", Moderator),
    ("unban-address address=203.0.113.5", Moderator),
    ("ban-machine machine=7", Moderator),
    ("unban-machine machine=7", Moderator),
    ("close-report number=1", Moderator),
    ("rule number=1 outcome=draw", Moderator),
    ("register-channel channel=other", Moderator),
    ("unregister-channel channel=other", Moderator),
    ("reload", Admin),
    ("upgrade", Admin),
    ("hand-over", Admin),
    ("new-season ladder=duel", Admin),
    ("add-account name=Newcomer password=long-enough", Admin),
    ("import-accounts file=name%0ASettler", Admin),
    ("import-relationships file=name,other,kind%0Aa,b,friend", Admin),
    ("import-ratings file=name,ladder,rating%0Aa,duel,1", Admin),
    ("import-bans file=origin,banned_until%0Amachine:8,forever", Admin),
    ("import-recordings file=nonsense", Admin),
    ("export-accounts", Admin),
    ("export-relationships", Admin),
    ("export-ratings", Admin),
    ("issue-token external_id=one", Service),
    ("start-match queue=duel teams=[\"a\",\"b\"]", Service),
    ("assign-server match_id=00000000-0000-0000-0000-000000000001 address=there", Service),
    ("refuse-match match_id=00000000-0000-0000-0000-000000000001", Service),
    ("report-result match_id=00000000-0000-0000-0000-000000000001 outcome=draw", Service),
];

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// It is audited, and only an admin may do it to staff.
    Acts,
    /// Only an admin may do it to an account that has any role.
    GivesAccess,
}

trait Stream: BufRead {
    fn send(&mut self, line: &str);

    fn wait_for(&mut self, is_wanted: &dyn Fn(&str) -> bool) -> String {
        self.lines().map(Result::unwrap).find(|line| is_wanted(line)).unwrap()
    }
}

impl<S: std::io::Read + Write> Stream for std::io::BufReader<S> {
    fn send(&mut self, line: &str) {
        self.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

enum Way {
    CommandLine,
    Api(String),
    Spring { stream: Box<dyn Stream>, by_chat: bool },
    Angen(Box<dyn Stream>),
}

struct Caller {
    label: String,
    rank: Rank,
    /// The name in the audit log. The operator has none.
    name: Value,
    way: Way,
    is_private: bool,
}

struct Order<'a> {
    call: &'a str,
    parameters: Vec<(&'a str, String)>,
    target: &'a Value,
}

impl<'a> Order<'a> {
    fn parse(row: &'a str, target: &'a Value) -> Self {
        let (mut words, name) = (row.split(' '), target["name"].as_str().unwrap_or_default());
        let parameter = |word: &'a str| {
            word.split_once('=')
                .map(|(key, value)| (key, value.replace('@', name).replace("%0A", "\n")))
        };
        Self {
            call: words.next().unwrap(),
            parameters: words.filter_map(parameter).collect(),
            target,
        }
    }

    /// `None` if this way in has no such order.
    fn give(&self, own: &Operated, way: &mut Way) -> Option<Outcome> {
        Some(match way {
            Way::CommandLine => classify(&self.run_command(own).err().unwrap_or_default()),
            Way::Api(token) => match self.post(own, token) {
                200 => Done,
                401 | 403 => Forbidden,
                404 => Missing,
                _ => Unsuited,
            },
            Way::Spring { stream, by_chat } => {
                stream.send(&format!("{}\n#1 PING", self.spring_line(*by_chat)?));
                let lines = stream.lines().map(Result::unwrap).take_while(|line| line != "#1 PONG");
                let starts = ["SAIDPRIVATE Coordinator ", "NO ", "OK "];
                let is_answer = |line: &String| starts.iter().any(|start| line.starts_with(start));
                match &*String::from_iter(lines.filter(is_answer)) {
                    // What a bot says to Coordinator is never taken for an order.
                    "" => Forbidden,
                    answer => classify(answer),
                }
            }
            Way::Angen(stream) => {
                let (name, command) = self.angen_command()?;
                let reply = call_angen(&mut **stream, name, command);
                classify(reply["message"]["reason"].as_str().unwrap_or_default())
            }
        })
    }

    fn run_command(&self, own: &Operated) -> Result<String, String> {
        let (mut words, mut input) = (vec![self.call.to_owned()], "");
        for (key, value) in &self.parameters {
            match *key {
                "password" => input = value,
                "file" => {
                    std::fs::write(own.path("upload"), value).unwrap();
                    words.push("upload".to_owned());
                }
                "--confirm" => words.push((*key).to_owned()),
                option if option.starts_with("--") => words.push(format!("{option}={value}")),
                _ => words.push(value.clone()),
            }
        }
        own.admin_with(&Vec::from_iter(words.iter().map(String::as_str)), input)
            .map_err(|error| format!("Failed: {error}"))
    }

    fn post(&self, own: &Operated, token: &str) -> u16 {
        let (files, others): (Vec<_>, Vec<_>) =
            self.parameters.iter().partition(|(key, _)| *key == "file");
        let pairs = others.iter().map(|(key, value)| (key.trim_start_matches('-'), value));
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        let body = files.first().map_or(&form, |file| &file.1);
        own.request(
            "POST",
            &format!("/api/{}", self.call),
            &[("Authorization", &format!("Bearer {token}"))],
            body.as_bytes(),
        )
        .0
    }

    fn spring_line(&self, by_chat: bool) -> Option<String> {
        let who = &self.parameters.first()?.1;
        let order = match self.call {
            "void-player" => return Some(format!("c.rating.void_player {who}")),
            "player-history" => format!("whois {who}"),
            "players" => format!("find {who}"),
            "kick" | "unmute" | "unban" => format!("{} {who}", self.call),
            "mute" | "ban" => format!("{} {who} 5m", self.call),
            "ban-address" => format!("ban {who} forever"),
            "unban-address" => format!("unban {who}"),
            "ban-machine" => format!("ban machine:{who} forever"),
            "unban-machine" => format!("unban machine:{who}"),
            _ => return None,
        };
        match order.split_once(' ')? {
            _ if by_chat => Some(format!("SAYPRIVATE Coordinator {order}")),
            ("whois", rest) => Some(format!("GETIP {rest}")),
            ("find", rest) => Some(format!("FINDIP {rest}")),
            (verb @ ("kick" | "ban" | "unban"), rest) => {
                Some(format!("{} {rest}", verb.to_uppercase()))
            }
            _ => None,
        }
    }

    fn angen_command(&self) -> Option<(&'static str, Value)> {
        let name = match self.call {
            "player-history" => "moderation/look_up",
            "kick" => "moderation/kick",
            "mute" => "moderation/mute",
            "unmute" => "moderation/unmute",
            "ban" => "moderation/ban",
            "unban" => "moderation/unban",
            "void-player" => "rating/void_player",
            _ => return None,
        };
        Some((name, json!({ "user_id": self.target["uuid"] })))
    }
}

fn classify(answer: &str) -> Outcome {
    let says = |texts: &[&str]| texts.iter().any(|text| answer.contains(text));
    match () {
        _ if says(&["Must be a", "need a connection with TLS"]) => Forbidden,
        _ if says(&[
            "No such user",
            "No user by that ID",
            "no account is named",
            "No account is named",
        ]) =>
        {
            Missing
        }
        _ if answer.is_empty()
            || says(&["Done", "OK cmd", "not online", ": id ", "no ban of its own"]) =>
        {
            Done
        }
        _ => Unsuited,
    }
}

fn call_angen(stream: &mut dyn Stream, name: &str, command: Value) -> Value {
    stream.send(&json!({ "name": name, "command": command, "message_id": "mine" }).to_string());
    serde_json::from_str(&stream.wait_for(&|line| line.contains("\"mine\""))).unwrap()
}

fn connect(own: &Operated, listener: &str, is_private: bool) -> Box<dyn Stream> {
    let plain = LiveLobby::connect(own.server.listener(listener));
    if is_private {
        Box::new(Secure::over(plain, &own.path("data/certificate.pem"), &TLS13).0)
    } else {
        Box::new(plain.0)
    }
}

/// Lazily, since a second Spring login ends the first.
fn callers(own: &Operated) -> impl Iterator<Item = Caller> {
    let of_operator = |label: &str, rank, way| Caller {
        label: label.to_owned(),
        rank,
        name: Value::Null,
        way,
        is_private: true,
    };
    let configured = [
        of_operator("muster admin", Admin, Way::CommandLine),
        of_operator("the operator's token", Admin, Way::Api(TOKEN.to_owned())),
        of_operator("a service's token", Service, Way::Api("the-token-of-a-service".to_owned())),
        of_operator("a reader's token", Nobody, Way::Api("the-token-of-a-reader".to_owned())),
    ];
    let roles = [
        ("admin", Admin),
        ("moderator", Moderator),
        ("service", Nobody),
        ("bot", Nobody),
        ("", Nobody),
    ];
    let accounts = roles.into_iter().flat_map(move |(role, rank)| {
        let name = format!("a_{role}");
        let mut login = json!({ "name": name, "password": PASSWORD });
        let role = Some(role).filter(|role| !role.is_empty());
        assert_eq!(own.call(TOKEN, "add-account", json!({ "name": name, "password": PASSWORD, "role": role })).0, 200);
        let pass = own.call("", "sign-in", login.clone()).1["token"].as_str().unwrap_or("none").to_owned();
        login["user_agent"] = json!("test");
        WAYS.into_iter().map(move |(listener, by_chat)| {
            let is_private = !["spring", "angen_plain"].contains(&listener);
            let way = if listener == "admin" {
                Way::Api(pass.clone())
            } else if listener.starts_with("spring") {
                let mut stream = connect(own, listener, is_private);
                stream.send(&format!("LOGIN {name} {} 0 * test", muster_model::Password::from_plain(PASSWORD).digest()));
                stream.wait_for(&|line| line == "LOGININFOEND");
                Way::Spring { stream, by_chat }
            } else {
                let mut stream = connect(own, listener, is_private);
                let token = call_angen(&mut *stream, "auth/get_token", login.clone())["message"]["token"]["identifier_code"].take();
                let reply = call_angen(&mut *stream, "auth/login", json!({ "token": token, "user_agent": "test" }));
                assert_eq!(reply["name"], "auth/logged_in");
                Way::Angen(stream)
            };
            Caller { label: format!("{name} on {listener}"), rank, name: json!(name), way, is_private }
        })
    });
    configured.into_iter().chain(accounts)
}

/// Makes an account of that kind, and returns its name and UUID.
fn make_target(own: &Operated, kind: &str, serial: usize) -> Value {
    let name = format!("{kind}{serial}");
    let (name, row) = match kind {
        "missing" => return json!({ "name": name, "uuid": "00000000-0000-4000-8000-000000000000" }),
        "platform" => {
            let mut game = LiveLobby::connect(own.server.listener("rlink_plain"));
            game.0.get_mut().write_all(login_request(serial as u32, "").as_bytes()).unwrap();
            read_response(game.0).unwrap();
            (format!("/steam/7656119000000{serial:04}"), None)
        }
        "external" => (name, Some(format!(",id{serial}"))),
        "player" => (name, Some(",".to_owned())),
        role => (name, Some(format!("{role},"))),
    };
    if let Some(row) = row {
        let table = format!("name,roles,external_id\n{name},{row}");
        assert_eq!(
            own.request(
                "POST",
                "/api/import-accounts",
                &[("Authorization", &format!("Bearer {TOKEN}"))],
                table.as_bytes()
            )
            .0,
            200
        );
    }
    own.call(TOKEN, "player", json!({ "name": name })).1
}

fn may(caller: &Caller, call: &str, needed: Rank) -> bool {
    // Rulings hold nothing private, and came before the rule about TLS.
    (caller.is_private || call == "void-player")
        && match needed {
            // Staff must use `rule`, which is logged.
            Service if call == "report-result" => caller.name.is_null() && caller.rank != Nobody,
            Service => matches!(caller.rank, Service | Admin),
            Moderator => matches!(caller.rank, Moderator | Admin),
            _ => caller.rank == Admin,
        }
}

#[test]
fn every_action_by_every_role_on_every_target_through_every_way_in() {
    let own = Operated::start(&format!("ports.rlink_plain = 0\n{CONFIG}"));
    own.admin("register-channel main").unwrap();
    let mut last_number = 0;
    let mut new_entries = || {
        let Value::Array(mut log) = own.call(TOKEN, "audit", json!({})).1 else { panic!() };
        let seen = std::mem::replace(&mut last_number, log[0]["number"].as_i64().unwrap());
        log.retain(|entry| entry["number"].as_i64() > Some(seen));
        Vec::from_iter(
            log.iter()
                .rev()
                .map(|one| json!([one["action"], one["by"]["name"], one["subject"]["id"]])),
        )
    };
    let (mut wrong, mut case_count) = (Vec::new(), 0);
    for (serial, mut caller) in callers(&own).enumerate() {
        for kind in TARGETS {
            let mut target = make_target(&own, kind, serial);
            let mut due = Vec::new();
            new_entries();
            for &(row, needed, effect, unsuited) in ON_ACCOUNTS {
                let order = Order::parse(row, &target);
                let Some(outcome) = order.give(&own, &mut caller.way) else { continue };
                let is_protected = match effect {
                    Effect::Reads => false,
                    Effect::Acts => ["moderator", "admin"].contains(&kind),
                    Effect::GivesAccess => ["moderator", "admin", "bot", "service"].contains(&kind),
                };
                let expected = match () {
                    _ if !may(&caller, order.call, needed) => Forbidden,
                    _ if kind == "missing" => Missing,
                    _ if is_protected && caller.rank != Admin => Forbidden,
                    _ if unsuited.contains(&kind) => Unsuited,
                    _ => Done,
                };
                if outcome != expected {
                    wrong.push(format!(
                        "{}: {row} on {kind}: {outcome:?}, not {expected:?}",
                        caller.label
                    ));
                } else if outcome == Done && effect != Effect::Reads {
                    due.push(json!([order.call, caller.name, target["id"]]));
                }
                if (order.call, outcome) == ("rename", Done) {
                    target["name"] = json!(order.parameters[1].1);
                }
                case_count += 1;
            }
            let logged = new_entries();
            if logged != due {
                wrong.push(format!("{} on {kind}: logged {logged:?}, not {due:?}", caller.label));
            }
        }
        for &(row, needed) in ON_THE_SERVER {
            let order = Order::parse(row, &Value::Null);
            let Some(outcome) = order.give(&own, &mut caller.way) else { continue };
            if (outcome != Forbidden) != may(&caller, order.call, needed) {
                wrong.push(format!("{}: {row}: {outcome:?}", caller.label));
            }
            case_count += 1;
        }
    }
    assert!(wrong.is_empty(), "{} of {case_count} cases:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn the_tables_have_every_call_that_changes_anything() {
    let api: Value = serde_json::from_str(&Operated::start("").get("/openapi.json").1).unwrap();
    let changing =
        api["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods["get"].is_null());
    let rows = ON_ACCOUNTS.iter().map(|row| row.0).chain(ON_THE_SERVER.iter().map(|row| row.0));
    let tried = BTreeSet::from_iter(rows.map(|row| row.split(' ').next().unwrap()));
    let left = changing
        .map(|(path, _)| path.trim_start_matches("/api/"))
        .filter(|call| !tried.contains(call));
    assert_eq!(BTreeSet::from_iter(left), ["sign-in", "sign-out"].into());
}

#[test]
fn the_only_admin_cannot_shut_themselves_out() {
    let own = Operated::start("");
    let pass = own.staff("ada", "admin");
    let orders = [
        ("ban", json!({ "name": "ada" })),
        ("erase", json!({ "name": "ada", "confirm": true })),
        ("revoke", json!({ "name": "ada", "role": "admin" })),
    ];
    for (call, parameters) in orders.clone() {
        let (status, answer) = own.call(&pass, call, parameters);
        assert!(status == 409 && answer["error"].to_string().contains("only admin"), "{answer}");
    }
    own.staff("bob", "admin");
    assert_eq!(own.call(&pass, "revoke", orders[2].1.clone()).0, 200);
}
