use serde_json::json;

use super::{Operated, TOKEN};

impl Operated {
    fn import(&self, kind: &str, file: impl AsRef<[u8]>) -> Result<String, String> {
        std::fs::write(self.path("import.csv"), file).unwrap();
        self.admin(&format!("import-{kind} import.csv"))
    }
}

#[test]
fn a_table_means_the_same_however_it_was_saved() {
    let own = Operated::start("");
    own.import("accounts", "name\nzoë\n").unwrap();
    let plain = "name,ladder,rating,wins\nzoë,duel,RATING.5,7\n";
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    type Save = Box<dyn Fn(&str) -> Vec<u8>>;
    let saves: [Save; 8] = [
        Box::new(|text| text.into()),
        Box::new(|text| format!("\u{FEFF}{}\r\n,,,\r\n", text.replace('\n', " \r\n")).into()),
        Box::new(|text| text.replace('\n', "\r").into()),
        Box::new(|text| format!("sep=;\n{}", text.replace(',', ";").replace('.', ",")).into()),
        Box::new(|text| {
            format!("Season 3,,,\n\n{}", text.replace("name,ladder", "\"Name\", LADDER")).into()
        }),
        Box::new(|text| text.chars().map(|one| one as u8).collect()),
        Box::new(move |text| utf16(&format!("\u{FEFF}{}", text.replace(',', "\t")))),
        Box::new(move |text| utf16(text)),
    ];
    for (index, save) in saves.iter().enumerate() {
        assert_eq!(
            own.import("ratings", save(&plain.replace("RATING", &index.to_string()))).as_deref(),
            Ok("rows imported: 1\n"),
            "{index}"
        );
        let row = &own.json("ratings zoë")[0];
        assert_eq!(
            (&row["rating"], &row["wins"], &row["rank"]),
            (&json!(index as f64 + 0.5), &json!(7), &json!(1))
        );
    }
}

#[test]
fn an_import_takes_every_row_or_none_and_names_those_at_fault() {
    let own = Operated::start("");
    own.import("accounts", "name\nada").unwrap();
    let file = "name,password,roles,banned_until\nbob,,,\n\nBOB,,,\ncat,abc,,\ndan,,king,\neve,,,1/2/2030\n,,bot,\nfay,,,,x\n\"gus,,,\nhal,,,\n";
    let error = own.import("accounts", file).unwrap_err();
    let expected = [
        "4: row 2 has the same name",
        "5: password",
        "6: roles",
        "7: banned_until",
        "8: name is empty",
        "9: cell 5",
        "10: a cell spans",
    ];
    assert!(
        error.lines().count() == 1 + expected.len()
            && expected.iter().all(|line| error.contains(&format!("row {line}"))),
        "{error}"
    );
    for (kind, file, problem) in [
        ("accounts", "name\nbob\nAda", "row 3: name: has already been taken"),
        ("accounts", "name,emial\nbob,b@example.org", "\"emial\" is unknown"),
        ("accounts", "", "header row"),
        ("accounts", "name,password\nbob,long secret ", "a space at one end"),
        ("accounts", "PK\x03\x04", "save it as CSV"),
        ("ratings", "name,ladder,rating\nada,duel,30\nbob,duel,30", "row 3: no account"),
        ("ratings", "name,ladder,rating\nada,dual,30", "row 2: no ladder"),
        ("ratings", "name,ladder,rating\nada,duel,\"1,500\"", "thousands"),
        ("ratings", "name,ladder,rating\nada,duel,NaN", "expected a number"),
    ] {
        let error = own.import(kind, file).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
    assert_eq!(
        (own.json("export-accounts").as_array().unwrap().len(), own.json("export-ratings")),
        (1, json!([]))
    );
}

#[test]
fn an_export_is_safe_in_a_spreadsheet_and_moves_a_world() {
    let [old, new] = ["", ""].map(Operated::start);
    let many = String::from_iter((0..3000).map(|number| format!("player{number},,,,\n")));
    let file = format!(
        "name,password,roles,clan,banned_until\nada,long secret,admin bot,=1+1,\nbob,,,@x,2030-01-31 18:00\n{many}"
    );
    let bearer = format!("Bearer {TOKEN}");
    assert_eq!(
        old.request("POST", "/api/import-accounts", &[("Authorization", &bearer)], file.as_bytes())
            .1,
        "{\"count\":3002}\n"
    );
    old.import("ratings", "name,ladder,rating,uncertainty,wins\nada,duel,-3.25,2,9").unwrap();

    let accounts = old.admin("export-accounts --hashes").unwrap();
    assert!(
        accounts.contains(",\"'=1+1\",") && accounts.contains("\"'@x\",\"2030-01-31T18:00:00Z\""),
        "{}",
        &accounts[..500]
    );
    assert!(!old.admin("export-accounts").unwrap().contains("argon2"));
    assert_eq!(old.json("audit")[1]["details"], "accounts, with password hashes");
    new.import("accounts", accounts).unwrap();
    new.import("ratings", old.admin("export-ratings").unwrap()).unwrap();
    assert_eq!(
        (new.json("export-ratings"), &new.json("player ada")["clan"]),
        (old.json("export-ratings"), &json!("=1+1"))
    );
    assert_eq!(new.call("", "sign-in", json!({ "name": "ada", "password": "long secret" })).0, 200);
    assert_eq!(new.json("player player2999")["id"], 3002);
}
