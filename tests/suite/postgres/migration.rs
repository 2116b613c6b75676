//! `muster migrate`, and that both databases answer alike afterwards.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use muster::store::Store;
use muster_model::{
    EmailTrust, ProfileQuery, Reader, RecordingQuery, Request, Timestamp, UserId, UserKey, query,
};
use serde_json::json;
use tempfile::TempDir;

use super::{directory, meet, pair, serve, wins};
use crate::support::live::LiveLobby;
use crate::support::postgres::{PASSWORD, Postgres, take_over};
use crate::support::process::MUSTER;

fn migrate(directory: &TempDir, url: &str) -> Result<String, String> {
    let mut command = Command::new(MUSTER);
    command.args(["migrate", "--data-dir=data"]).env("MUSTER_STORE_URL", url);
    let output = command.current_dir(directory).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!text.contains(PASSWORD));
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn files(directory: &TempDir) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = std::fs::read_dir(directory.path().join("data")).unwrap();
    paths
        .map(|entry| entry.unwrap().path())
        .map(|at| (at.clone(), std::fs::read(at).ok()))
        .collect()
}

#[test]
fn a_world_moves_whole_or_not_at_all_and_its_source_stays_as_it_was() {
    let Some(postgres) = Postgres::start() else { return };
    let (directory, url) = (directory(), postgres.url());
    assert!(migrate(&directory, &url).unwrap_err().contains("cannot find"));
    let server = serve(&directory, "").unwrap();
    let mut players = pair(&server);
    let report = meet(&mut players);
    players[1].call("rating/report", report);
    assert!(migrate(&directory, &url).unwrap_err().contains("another server holds it"));
    // The kill leaves the latest commits in SQLite's log.
    drop(server);
    let before = files(&directory);

    // It spoils each report as it arrives, which only comparing can show.
    postgres.query(
        "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN NEW.outcome := 'draw'; RETURN NEW; END $$;
         CREATE FUNCTION plant() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
             IF to_regclass('reports') IS NOT NULL THEN
                 CREATE OR REPLACE TRIGGER spoil BEFORE INSERT ON reports FOR EACH ROW EXECUTE FUNCTION spoil();
             END IF; END $$;
         CREATE EVENT TRIGGER plant ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION plant()",
    );
    let refusal = migrate(&directory, &url).unwrap_err();
    assert!(refusal.contains("table reports: row 1 of the copy differs"), "{refusal}");
    assert_eq!(postgres.query("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), ["0"]);
    postgres.query("DROP EVENT TRIGGER plant");

    assert!(migrate(&directory, &url).unwrap().contains(" 2 rating_history\n"));
    assert!(migrate(&directory, &url).unwrap_err().contains("is not empty"));
    assert!(files(&directory) == before);

    let server = serve(&directory, &url).unwrap();
    let mut players = pair(&server);
    let report = meet(&mut players);
    players[1].call("rating/report", report);
    assert_eq!(wins(&mut players[0]), 2);
    LiveLobby::angen(&server, "new");
    assert_eq!(postgres.query("SELECT id FROM accounts WHERE name = 'new'"), ["3"]);
}

/// Beside a database of the first format: odd text, wide numbers and many rows.
const ODDITIES: &str = "
    WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 399)
    INSERT INTO accounts (id, uuid, name, name_key, created_at)
    SELECT i, randomblob(16), 'x' || i, 'x' || char(i % 7 * 40, i % 3) || i, 1 << 62 FROM n;
    INSERT INTO profiles (user_id, platform, platform_id, alias, country, metadata)
    SELECT id, 3, id, 'aaa', 'no', 'a' || char(0, 1, 2, 1, 1, 233) FROM accounts WHERE id >= 100;
    INSERT INTO alias_suffixes SELECT column1, column2, id
    FROM accounts, (VALUES ('aaa', 0), ('aa', 1), ('a', 1)) WHERE id BETWEEN 100 AND 140;
    UPDATE sqlite_sequence SET seq = 5000 WHERE name = 'accounts';";

#[test]
fn an_old_database_with_odd_values_answers_alike_on_both() {
    let Some(postgres) = Postgres::start() else { return };
    let [own, other] = [directory(), directory()];
    let data = own.path().join("data");
    std::fs::create_dir(&data).unwrap();
    let first = include_str!("../../../src/store/migrations/001.sql");
    let script = [first, include_str!("../restart/format_1.sql"), ODDITIES].concat();
    rusqlite::Connection::open(data.join("muster.db")).unwrap().execute_batch(&script).unwrap();
    migrate(&own, &postgres.url()).unwrap();
    let collations = "SELECT DISTINCT collation_name FROM information_schema.columns
                      WHERE table_schema = 'public' AND data_type = 'text'";
    assert_eq!(postgres.query(collations), ["C"]);

    let requests: [Request; _] = [
        query::CreateAccount {
            uuid: uuid::Uuid::max(),
            name: "x\0\x01".to_owned(),
            email: Some(("\0@b".to_owned(), EmailTrust::AsGiven)),
            password_hash: None,
            at: Timestamp::NEVER,
        }
        .into(),
        query::FindAccount(UserKey::Email("\0@b".to_owned())).into(),
        query::FindAccount(UserKey::Id(UserId(u32::MAX))).into(),
        query::SetMetadata { user: UserId(101), metadata: "\x01\0\x02".to_owned() }.into(),
        query::SearchAccounts("x".to_owned()).into(),
        query::SearchAccounts("x\0".to_owned()).into(),
        query::SearchAccounts("39".to_owned()).into(),
        query::FindProfiles(ProfileQuery::AliasPart("a".to_owned())).into(),
        query::AccountsAfter(0).into(),
        query::ExportAccount(UserId(1)).into(),
        query::ExportAccount(UserId(100)).into(),
        query::RecentMatches(UserId(1)).into(),
        query::FindAccount(UserKey::Id(UserId(1))).into(),
        query::Predictions("duel".into()).into(),
        query::Complaints { before: None, includes_closed: true, hidden: None }.into(),
        query::Erase { user: UserId(1), uuid: uuid::Uuid::nil(), now: Timestamp(0) }.into(),
        query::ExportAccount(UserId(1)).into(),
    ];
    let [sqlite, moved] = [Store::open(&data).unwrap(), take_over(&postgres.url(), other.path())]
        .map(|mut store| store.answer_all(&requests));
    for ((request, expected), found) in requests.iter().zip(sqlite).zip(moved) {
        assert_eq!(json!(found.unwrap()), json!(expected.unwrap()), "{request:?}");
    }
}

/// Ada has played for 100 s and 50 s and is in a third match, and ignores Bob.
const FORMAT_2_ROWS: &str = "
    INSERT INTO accounts (id, uuid, name, name_key, created_at)
    VALUES (1, UUID_1, 'ada', 'ada', 0), (2, UUID_2, 'bob', 'bob', 0);
    INSERT INTO bonds VALUES (1, 2, 0, 1);
    INSERT INTO matches (id, uuid, game, name, started_at, ended_at)
    VALUES (1, UUID_1, 1, '', 0, 100), (2, UUID_2, 1, '', 200, 250), (3, UUID_2, 1, '', 300, NULL);
    INSERT INTO match_players (match_id, user_id) VALUES (1, 1), (2, 1), (3, 1), (3, 2);
    INSERT INTO recordings VALUES
        (UUID_1, UUID_1, 1, 0, 0, '', '', 'ada', '{\"metadata\":{\"players\":[{\"id\":\"1\",\"name\":\"ada\"}]}}'),
        (UUID_2, NULL, 2, 0, 0, '', '', '', '{}');";

fn format_2_rows(literal: impl Fn(String) -> String) -> String {
    let uuid = |number: u128| literal(format!("{number:032x}"));
    FORMAT_2_ROWS.replace("UUID_1", &uuid(1)).replace("UUID_2", &uuid(2))
}

fn assert_format_2_rows_are_whole(mut store: Store) {
    store.load_state(&[]).unwrap();
    let lookalike = query::IsNameTaken("B0B".to_owned()).into();
    assert_eq!(json!(store.answer_all(&[lookalike]))[0]["Ok"]["IsNameTaken"], json!(true));
    let requests = [1, 2].map(|id| query::ExportAccount(UserId(id)).into());
    let found = json!(store.answer_all(&requests));
    let [ada, bob] = [0, 1].map(|index| &found[index]["Ok"]["ExportAccount"]);
    assert_eq!([ada, bob].map(|own| &own["account"][0]["seconds_played"]), [150, 0]);
    assert_eq!(
        ada["relationships"],
        json!([{
            "name": "bob", "friendship": 0, "is_ignoring": 1, "ignore_level": 0, "ignore_reason": null,
        }])
    );

    // The first recording is of a room of Ada's, and the second of a producer's lobby.
    let search = |reader, id| {
        query::FindRecordings {
            query: RecordingQuery { reader, id, ..Default::default() },
            now_millis: 9,
        }
        .into()
    };
    let readers =
        [Reader::Anyone, Reader::Player(UserId(9)), Reader::Player(UserId(1)), Reader::Staff];
    for (id, counts) in [(None, [1, 1, 2, 2]), (Some(uuid::Uuid::from_u128(1)), [0, 0, 1, 1])] {
        let found = json!(store.answer_all(&readers.map(|reader| search(reader, id))));
        let count = |index: usize| found[index]["Ok"]["FindRecordings"].as_array().unwrap().len();
        assert_eq!([0, 1, 2, 3].map(count), counts);
    }
    let erase = query::Erase { user: UserId(1), uuid: uuid::Uuid::nil(), now: Timestamp(0) }.into();
    let found = json!(store.answer_all(&[erase, search(Reader::Staff, None)]))[1].to_string();
    assert!(found.contains("/erased/1") && !found.contains("\"ada"), "{found}");
}

#[test]
fn sqlite_of_format_2_is_upgraded_whole() {
    let data = tempfile::tempdir().unwrap();
    let script = [
        include_str!("../../../src/store/migrations/001.sql"),
        include_str!("../../../src/store/migrations/002.sql"),
        "PRAGMA application_id = 1297437524; PRAGMA user_version = 2;",
        &format_2_rows(|digits| format!("X'{digits}'")),
    ];
    let database = rusqlite::Connection::open(data.path().join("muster.db"));
    database.unwrap().execute_batch(&script.concat()).unwrap();
    assert_format_2_rows_are_whole(Store::open(data.path()).unwrap());
}

#[test]
fn postgres_of_format_2_is_upgraded_whole() {
    let Some(postgres) = Postgres::start() else { return };
    let script = [
        include_str!("../../../src/store/migrations/postgres/001.sql"),
        include_str!("../../../src/store/migrations/postgres/002.sql"),
        "UPDATE muster_format SET version = 2;",
        &format_2_rows(|digits| format!("'\\x{digits}'")),
    ];
    postgres.query(&script.concat());
    let data = tempfile::tempdir().unwrap();
    assert_format_2_rows_are_whole(take_over(&postgres.url(), data.path()));
}
