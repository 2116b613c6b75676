//! The operator's catalogues. Those here are made up.

use muster::server::Config;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::{Backend, Virtual, post};

const LEADERBOARDS: &str = r#"[0, [[40,86,1,-1,-1]], [[40,"JOUST",1]], [[86,"1V1",1,2,null,1.0,2,"","x",1]],
    [[0,"Ångs",0,null],[300,"Geats",0,null]], [], [[0,"Here",null]], [], [[1,"STAT_JOUSTS",null,4,0]]]"#;
const MAPS: &str = r#"[0, [[5,"Fen.rms",2,2,6,null,null,""], [7,"Moor.rms",2,2,86,null,null,""],
    [8,"Heath.rms",2,2,86,null,null,""], [9,"Fen.rms",1,2,15,null,null,""]]]"#;
const ITEMS: &str = r#"{"result":0, "itemDefinitions":[{"id":5}], "dataSignature":"c2ln"}"#;
const ACHIEVEMENTS: &str = r#"[0, [[1,"FIRST",null,null,"",9,0,-1]], "c2ln"]"#;

/// Returns it with the line that names it.
fn directory(files: &[(&str, impl AsRef<[u8]>)]) -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let config = format!("rlink.catalogues = {:?}\n", directory.path());
    (directory, config)
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_signed_catalogue_goes_whole_to_a_client_that_lacks_it() {
    let (_kept, config) =
        directory(&[("itemDefinitions.json", ITEMS), ("achievements.json", ACHIEVEMENTS)]);
    let (mut game, [own]) = Virtual::with_players(&config);
    for (route, whole, unchanged) in [
        (
            "item/getItemDefinitionsJson",
            parse(ITEMS),
            json!({ "result": 0, "dataSignature": "c2ln" }),
        ),
        ("Achievement/getAvailableAchievements", parse(ACHIEVEMENTS), json!([0, [], "c2ln"])),
        ("Challenge/getChallenges", json!([0, [], [], ""]), json!([0, [], [], ""])),
    ] {
        let answers =
            ["", "old", "c2ln"].map(|known| game.call(&own, route, &format!("signature={known}")));
        assert_eq!(answers, [whole.clone(), whole, unchanged]);
    }
}

#[test]
fn long_catalogues_count_against_an_addresss_requests() {
    let long = json!([0, [], vec![[0; 8]; 100], "c2ln"]).to_string();
    let (_kept, config) = directory(&[("challenges.json", long)]);
    let mut game =
        Virtual::new(&format!("{config}limits.http_requests_per_address_per_minute = 2"));
    let statuses = ["", "", "", "signature=c2ln"]
        .map(|form| game.send(&post("/game/Challenge/getChallenges", form)).0);
    assert_eq!(statuses, [200, 200, 429, 200]);
}

#[test]
fn the_catalogues_give_queues_their_maps_ladders_and_civilisations() {
    let (_kept, config) =
        directory(&[("leaderboards.json", LEADERBOARDS), ("automatchMaps.json", MAPS)]);
    let (mut game, [host, joiner]) = Virtual::with_players(&config);
    assert_eq!(game.call(&host, "automatch2/getAutomatchMap", ""), parse(MAPS));
    let (served, file) =
        (game.call(&host, "Leaderboard/getAvailableLeaderboards", ""), parse(LEADERBOARDS));
    assert_eq!(served.as_array().unwrap()[4..], file.as_array().unwrap()[4..]);
    assert_eq!(served[1], json!([[40, 86, 1, -1, -1], [3, 6, 1, -1, -1]]));
    assert_eq!([&served[2][0], &served[3][0]], [&file[2][0], &file[3][0]]);
    assert_eq!(game.community("leaderboard/getAvailableLeaderboards")["races"][1]["name"], "Geats");

    let form = |race| {
        format!(
            "matchTypes=[86]&vetoMapKey=[0]&raceInfoKey=[0]&raceInfoProfileID=[{}]&raceInfoRaceID=[{race}]",
            host.id
        )
    };
    game.is_refused(&host, "automatch2/polling", &form(1));
    let id = game.automatch(&[&host, &joiner], &form(300));
    game.report_win(&joiner, &id, [&host, &joiner]);
    let result = game.push(&host, "GameResultNotificationMessage").unwrap();
    assert_eq!([&result[0][0][2], &result[1][0][1], &result[1][0][12]], [300, 40, 1016]);
    assert_eq!(game.history(&host)[0][2], "Heath.rms");
}

#[test]
fn a_reload_reads_the_files_again_and_listed_queues_keep_their_own_maps() {
    let (kept, config) = directory(&[("automatchMaps.json", MAPS)]);
    let (mut game, [own]) = Virtual::with_players(&config);
    std::fs::write(kept.path().join("automatchMaps.json"), MAPS.replace("Fen", "Bog")).unwrap();
    let queues = "rlink.queues = [{ id = 6, name = 'rm', rated = false, maps = ['Mine.rms'] }]";
    for (more, map) in [("", "Bog.rms"), (queues, "Mine.rms")] {
        game.simulated.reload(&format!("{config}{more}"));
        assert_eq!(game.call(&own, "automatch2/getAutomatchMap", "")[1][0][1], map);
    }
}

#[test]
fn a_file_that_windows_saved_reads_the_same() {
    let text = format!("\u{FEFF}{}\r\n", LEADERBOARDS.replace('\n', "\r\n"));
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        let (_kept, config) = directory(&[("leaderboards.json", bytes)]);
        let (mut game, [own]) = Virtual::with_players(&config);
        assert_eq!(
            game.call(&own, "Leaderboard/getAvailableLeaderboards", "")[4],
            parse(LEADERBOARDS)[4]
        );
    }
}

#[test]
fn a_bad_catalogue_is_refused_with_its_file_and_the_reason() {
    for (name, bytes, reason) in [
        ("leaderboards.json", &b"[0,\n[],]"[..], "leaderboards.json: trailing comma at line 2"),
        ("leaderboards.json", b"[0,[]]", "at least eight lists"),
        ("leaderboards.json", b"[0,[],[],[],[[1,2]],[],[],[],[]]", "row 1 of the civilisations"),
        ("leaderboards.json", b"[\"\xC5\"]", "not UTF-8"),
        (
            "achievements.json",
            ITEMS.as_bytes(),
            r#"achievements.json: it must have the form of [0,[],""]"#,
        ),
        ("challenges.json", b"[]", "must have the form"),
        ("itemDefinitions.json", b"{\"result\":0}", "dataSignature"),
        ("itemLocations.json", &[b' '; (1 << 20) + 1], "over 1 MiB"),
        (
            "automatchMaps.json",
            MAPS.replace(",1,2,", ",0,2,").as_bytes(),
            "map 9: 2 players cannot form 0 teams",
        ),
        (
            "automatchMaps.json",
            MAPS.replace("Heath.rms\",2,2", "x\",2,4").as_bytes(),
            "map 8: match type 86",
        ),
        ("automatchMaps.json", MAPS.replace("Moor", " Moor").as_bytes(), "map 7: the name"),
        ("README.md", b"", "has no catalogue"),
    ] {
        let problem = Config::parse(&directory(&[(name, bytes)]).1).unwrap_err();
        assert!(problem.contains(reason), "{problem}");
    }
}
