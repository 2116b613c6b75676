//! The documented ways from uberserver and Teiserver, on made-up databases in their formats.

use muster_model::{HashJob, Password};
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use super::Operated;
use crate::support::live::LiveLobby;
use crate::support::postgres::Postgres;

/// What a Spring client sends for `correct horse`.
const DIGEST: &str = "PLTnMmMfR+brlh80VUt83g==";

const UBERSERVER: &str = "
    CREATE TABLE users (id, username, password, register_date, ingame_time, access, email, bot);
    CREATE TABLE ban (id, user_id, ip, reason, end_date);
    CREATE TABLE friends (first_user_id, second_user_id);
    CREATE TABLE ignores (user_id, ignored_user_id, reason);
    INSERT INTO users VALUES
        (17, 'ada', 'HASH', '2012-03-04 05:06:07.000000', 6000, 'mod', 'ada@example.org', 0),
        (4000, '[X]host', 'HASH', '2015-01-01 00:00:00.000000', 0, 'user', NULL, 1),
        (9001, 'eve', 'HASH', '2020-01-01 00:00:00.000000', 5, 'user', '', 0),
        (9002, 'unread', 'HASH', '2020-01-01 00:00:00.000000', 0, 'agreement', NULL, 0);
    INSERT INTO ban VALUES
        (1, 9001, NULL, 'spam', '2021-01-01 00:00:00.000000'),
        (2, 9001, '203.0.113.5', 'cheats, again', '2100-01-01 00:00:00.000000');
    INSERT INTO friends VALUES (4000, 17);
    INSERT INTO ignores VALUES (17, 9001, NULL);";

const TEISERVER: &str = "
    CREATE TABLE account_users (id BIGINT, name VARCHAR, email VARCHAR, password VARCHAR,
        roles VARCHAR[], smurf_of_id BIGINT, inserted_at TIMESTAMP(0));
    CREATE TABLE teiserver_account_user_stats (user_id BIGINT, data JSONB);
    CREATE TABLE moderation_actions (target_id BIGINT, reason TEXT, restrictions VARCHAR[],
        expires TIMESTAMP(0), inserted_at TIMESTAMP(0));
    CREATE TABLE account_friends (user1_id BIGINT, user2_id BIGINT);
    CREATE TABLE account_relationships (from_user_id BIGINT, to_user_id BIGINT, state VARCHAR, ignore BOOLEAN);
    INSERT INTO account_users VALUES
        (17, 'ada', 'ada@example.org', 'HASH', '{Verified,Senior moderator}', NULL, '2012-03-04 05:06:07'),
        (4000, '[X]host', 'host@example.org', 'HASH', '{Bot}', NULL, '2015-01-01'),
        (9001, 'eve', 'eve@example.org', 'HASH', '{Verified}', NULL, '2020-01-01'),
        (9002, 'unread', 'unread@example.org', 'HASH', '{}', NULL, '2020-01-01');
    INSERT INTO teiserver_account_user_stats VALUES (17, '{\"player_minutes\": 6000}');
    INSERT INTO moderation_actions VALUES
        (9001, 'spam', '{Login}', '2021-01-01'),
        (9001, E'cheats,\\nagain', '{Login,Site}', '2100-01-01'),
        (17, 'long ago', '{\"All chat\"}', '2013-01-01');
    INSERT INTO account_friends VALUES (4000, 17), (17, 9002);
    INSERT INTO account_relationships VALUES (17, 9001, NULL, TRUE), (4000, 9001, 'follow', FALSE);";

fn query(name: &str) -> String {
    let directory = env!("CARGO_MANIFEST_DIR");
    std::fs::read_to_string(format!("{directory}/docs/deploy/moving-in/{name}.sql")).unwrap()
}

/// The result as `mysql --batch` prints it.
fn run_on_sqlite(database: &Connection, sql: &str) -> String {
    let mut statement = database.prepare(sql).unwrap();
    let (header, width) =
        (Vec::from_iter(statement.column_names()).join("\t"), statement.column_count());
    let rows = statement.query_map([], |row| {
        let cells = (0..width).map(|index| match row.get_unwrap(index) {
            Cell::Text(text) => text,
            Cell::Integer(number) => number.to_string(),
            _ => "NULL".to_owned(),
        });
        Ok(format!("\n{}", Vec::from_iter(cells).join("\t")))
    });
    header + &String::from_iter(rows.unwrap().map(Result::unwrap))
}

fn log_in(own: &Operated, name: &str) -> LiveLobby {
    let mut lobby = LiveLobby::connect(own.server.listener("spring"));
    lobby.send(&format!("LOGIN {name} {DIGEST} 0 * test"));
    lobby
}

/// Both databases hold the same community.
fn move_in(accounts: &str, relationships: &str) -> Operated {
    let own = Operated::start("");
    std::fs::write(own.path("accounts.csv"), accounts).unwrap();
    let plan = own.json("import-accounts accounts.csv --dry-run");
    let figures = ["/count", "/summary/ids_kept", "/summary/staff", "/summary/banned"];
    assert_eq!(figures.map(|key| plan.pointer(key).unwrap().as_u64().unwrap()), [3, 3, 1, 1]);
    assert_eq!(plan["unused_columns"], Value::Null);
    assert_eq!((own.json("audit"), own.json("export-accounts")), (json!([]), json!([])));

    own.import("accounts", accounts).unwrap();
    own.import("relationships", relationships).unwrap();
    assert!(!own.admin("export-accounts --hashes").unwrap().contains(DIGEST));
    let ada = own.json("player ada");
    assert_eq!(
        ["roles", "email", "created_at", "played_seconds", "muted_until"]
            .map(|key| ada[key].clone()),
        [
            json!(["moderator"]),
            json!("ada@example.org"),
            json!("2012-03-04T05:06:07Z"),
            json!(360_000),
            Value::Null
        ]
    );
    assert_eq!(own.json("player [X]host")["roles"], json!(["bot"]));

    let mut lobby = log_in(&own, "ada");
    assert!(lobby.wait_for("ADDUSER ada").contains(" 17 "));
    lobby.send("FRIENDLIST\nIGNORELIST");
    assert!(lobby.wait_for("FRIENDLIST userName=").ends_with("[X]host"));
    assert!(lobby.wait_for("IGNORELIST userName=").ends_with("eve"));
    assert!(log_in(&own, "eve").wait_for("DENIED").contains("Banned"));
    let log = own.json("audit");
    let ban = log.as_array().unwrap().iter().find(|entry| entry["action"] == "ban").unwrap();
    assert_eq!(ban["reason"], "cheats, again");
    assert_eq!(ban["details"], "until 2100-01-01T00:00:00Z, imported");

    own.admin_with(&["add-account", "newcomer"], "long secret").unwrap();
    assert_eq!(own.json("player newcomer")["id"], 9002);
    own
}

#[test]
fn a_community_moves_in_from_uberserver() {
    let database = Connection::open_in_memory().unwrap();
    database.execute_batch(&UBERSERVER.replace("HASH", DIGEST)).unwrap();
    let [accounts, relationships] = ["uberserver-accounts", "uberserver-relationships"]
        .map(|name| run_on_sqlite(&database, &query(name)));
    let own = move_in(&accounts, &relationships);
    own.import("bans", run_on_sqlite(&database, &query("uberserver-bans"))).unwrap();
    let ban = &own.json("bans")["bans"][0];
    assert_eq!([&ban["origin"], &ban["reason"]], ["203.0.113.5", "cheats, again"]);
}

#[test]
fn a_community_moves_in_from_teiserver() {
    let Some(postgres) = Postgres::start() else { return };
    let hash = HashJob::Hash { password: Password::from_digest(DIGEST), salt: [7; 16] }.run();
    postgres.query(&TEISERVER.replace("HASH", hash.0.unwrap().text()));
    let [accounts, relationships] =
        ["teiserver-accounts", "teiserver-relationships"].map(|name| postgres.csv(&query(name)));
    move_in(&accounts, &relationships);
}

#[test]
fn an_id_is_kept_or_refused_and_never_changed() {
    let own = Operated::start("");
    own.import("accounts", "id,name,ip\n,ada,x\n5,bob,x").unwrap();
    assert_eq!(
        ["ada", "bob"].map(|name| own.json(&format!("player {name}"))["id"].clone()),
        [6, 5]
    );
    for (file, problem) in [
        ("id,name\n5,cat", "row 2: id: the account \"bob\" has it"),
        ("id,name\n8,cat\n8,dan", "row 3: row 2 has the same id"),
        ("id,name\n0,cat", "row 2: id must be from 1"),
        ("id,name\n15000001,cat", "row 2: id must be from 1"),
        ("name,external_id,password\ncat,x1,long secret", "row 2: A service can log in"),
        ("name,external_id\ncat,x1\ndan,x1", "row 3: row 2 has the same external_id"),
    ] {
        let error = own.import("accounts", file).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
    own.import("accounts", "id,name,external_id\n2,cat,x1\n3,dan,X1").unwrap();
    assert_eq!(own.json("issue-token X1")["name"], "dan");
    own.admin_with(&["add-account", "eve"], "long secret").unwrap();
    assert_eq!(own.json("player eve")["id"], 7);
}

#[test]
fn an_import_does_not_undo_the_ban_of_an_erased_account() {
    let own = Operated::start("");
    for (name, row) in
        [("ada", "ada,x1"), ("/steam/76561190000000001", "/steam/76561190000000001,")]
    {
        let file = format!("name,external_id\n{row}");
        own.import("accounts", &file).unwrap();
        own.admin(&format!("ban {name}")).unwrap();
        own.admin(&format!("erase {name} --confirm")).unwrap();
        assert!(own.import("accounts", file).unwrap_err().contains("erased while it was banned"));
    }
}

#[test]
fn relationships_are_checked_take_effect_at_once_and_survive_an_export() {
    let [old, new] = ["", ""].map(Operated::start);
    let names = String::from_iter((0..1001).map(|number| format!("p{number},\n")));
    let accounts =
        format!("name,password\nada,correct horse\nbob,correct horse\ncat,correct horse\n{names}");
    old.import("accounts", accounts).unwrap();
    let friends = |count| String::from_iter((0..count).map(|at| format!("p{at},friend,cat,\n")));
    let import =
        |rows: &str| old.import("relationships", format!("name,relation,other,reason\n{rows}"));
    for (rows, problem) in [
        ("ada,friend,nobody,", "row 2: no account is named \"nobody\""),
        ("ada,friend,ADA,", "row 2: both names are of one account"),
        ("ada,rival,bob,", "row 2: relation: expected"),
        (&friends(1001), "row 1002: account 3 would have over 1000"),
    ] {
        let error = import(rows).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }

    let [mut ada, mut bob, mut cat] = ["ada", "bob", "cat"].map(|name| log_in(&old, name));
    for lobby in [&mut ada, &mut bob, &mut cat] {
        lobby.wait_for("LOGININFOEND");
    }
    let rows = format!("ada,block,bob,=rude\nada,friend,bob,\n{}", friends(1000));
    assert_eq!([(); 2].map(|()| import(&rows).unwrap()), ["rows imported: 1002\n"; 2]);
    for lobby in [&mut bob, &mut cat] {
        lobby.send("SAYPRIVATE ada hello");
        lobby.wait_for("SAYPRIVATE");
    }
    assert!(ada.wait_for("SAIDPRIVATE").contains("cat hello"));

    for table in ["accounts", "relationships"] {
        new.import(table, old.admin(&format!("export-{table}")).unwrap()).unwrap();
        let call = format!("export-{table}");
        assert_eq!(new.json(&call), old.json(&call));
    }
    let exported = new.json("export-relationships");
    assert_eq!(exported.as_array().unwrap().len(), 1002);
    let block = json!({ "name": "ada", "relation": "block", "other": "bob", "reason": "=rude" });
    assert_eq!(exported[1], block);
}
