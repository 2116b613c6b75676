//! Names that people cannot tell apart are one name.

use muster_model::{HashJob, Password};
use serde_json::{Value, json};

use crate::support::simulated::{Line, Simulated};

const TAKEN: &str = "name: has already been taken";
const INVISIBLE: &str = "name: can't have invisible characters, or a space at either end";

/// The reason, if it is refused.
fn ask(simulated: &mut Simulated, line: Line, name: &str, mut command: Value) -> Option<String> {
    command["password"] = "password".into();
    let reply = simulated.request(line, name, command);
    Some(reply["message"]["reason"].as_str()?.split_once(": ")?.1.to_owned())
}

fn register(simulated: &mut Simulated, name: &str) -> Option<String> {
    let (line, email) = (simulated.connect_angen(), format!("{}@example", hex::encode(name)));
    ask(simulated, line, "account/register", json!({ "name": name, "email": email }))
}

fn log_in(simulated: &mut Simulated, name: &str) -> Line {
    let line = simulated.connect_angen();
    let command = json!({ "name": name, "password": "password", "user_agent": "test" });
    let token = &simulated.get(line, "auth/get_token", command, "auth/token")["token"];
    let login = json!({ "token": token["identifier_code"], "user_agent": "test" });
    assert_eq!(simulated.get(line, "auth/login", login, "auth/logged_in")["user"]["name"], name);
    line
}

#[test]
fn a_lookalike_can_be_neither_registered_nor_taken_by_renaming() {
    let simulated = &mut Simulated::new("");
    assert_eq!(["anna", "bob"].map(|name| register(simulated, name)), [None, None]);
    let bob = log_in(simulated, "bob");
    let rename =
        |simulated: &mut _, name| ask(simulated, bob, "account/update", json!({ "name": name }));
    for (name, reason) in [
        ("\u{430}nna", TAKEN),
        ("anna ", INVISIBLE),
        ("an\u{200B}na", INVISIBLE),
        ("\u{202E}anna", INVISIBLE),
        ("anna\n", INVISIBLE),
        ("\u{3164}", INVISIBLE),
    ] {
        assert_eq!(register(simulated, name).as_deref(), Some(reason), "{name:?}");
        assert_eq!(rename(simulated, name).as_deref(), Some(reason), "{name:?}");
    }
    assert_eq!(["B0B", "mark"].map(|name| rename(simulated, name)), [None, None]);
    assert_eq!(register(simulated, "Bob").as_deref(), Some(TAKEN));

    let spring = simulated.connect();
    for name in ["rnark", "C00rdinator"] {
        let answer = simulated.ask(spring, &format!("REGISTER {name} secret")).pop();
        assert_eq!(answer.unwrap(), "REGISTRATIONDENIED Username already taken");
    }
}

#[test]
fn accounts_of_an_earlier_release_keep_their_names_and_guard_them() {
    let (directory, names) = (tempfile::tempdir().unwrap(), ["anna", "\u{430}nna", "anna "]);
    let database = rusqlite::Connection::open(directory.path().join("muster.db")).unwrap();
    let format_2 = [
        include_str!("../../src/store/migrations/001.sql"),
        include_str!("../../src/store/migrations/002.sql"),
        "PRAGMA application_id = 1297437524; PRAGMA user_version = 2;
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
         INSERT INTO accounts (uuid, name, name_key, created_at)
         SELECT randomblob(16), 'x' || i, 'x' || i, 0 FROM n;",
    ];
    database.execute_batch(&format_2.concat()).unwrap();
    let hash = HashJob::Hash { password: Password::from_plain("password"), salt: [7; 16] }.run().0;
    for name in names {
        let sql = "INSERT INTO accounts (uuid, name, name_key, password_hash, created_at)
                   VALUES (randomblob(16), ?1, ?1, ?2, 0)";
        database.execute(sql, [name, hash.as_ref().unwrap().text()]).unwrap();
    }
    drop(database);

    let simulated = &mut Simulated::lasting("", &[], directory.path(), None);
    assert_eq!(register(simulated, "ann\u{430}").as_deref(), Some(TAKEN));
    for (index, name) in names.into_iter().enumerate() {
        let line = log_in(simulated, name);
        let details = json!({ "name": name, "email": format!("{index}@example") });
        assert_eq!(ask(simulated, line, "account/update", details), None, "{name:?}");
    }
}
