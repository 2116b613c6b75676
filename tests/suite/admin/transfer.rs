use serde_json::json;

use super::{Operated, TOKEN};

impl Operated {
    pub fn import(&self, kind: &str, file: impl AsRef<[u8]>) -> Result<String, String> {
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
        Box::new(|text| text.replace("ë", "e\u{308}").replace("duel", "DUEL").into()),
        Box::new(move |text| utf16(&format!("\u{FEFF}{}", text.replace(',', "\t")))),
        Box::new(|text| text.replace(',', "|").replacen('\n', "\n--|--|--|--\n", 1).into()),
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
        ("accounts", "name\nbob\nTotal", "row 3: it looks like a footer"),
        ("accounts", "name,clan\nbob,\nTotal: 1,\n(1 row)", "row 3: it looks like a footer"),
        ("accounts", "```csv\nname\nbob\n```\n", "row 4: it is a code fence"),
        ("accounts", "name\nbob\nname\ncat", "row 3: it repeats the header"),
        ("accounts", "name,password\nbob,X03MO1qnZdYdgyfeuILPmQ==", "row 2: password: it looks"),
        ("accounts", "name\nb\u{200B}ob", "row 2: name: can't have invisible"),
        ("accounts", "name\n\u{430}da", "row 2: name: it looks like the account \"ada\""),
        ("accounts", "name\nplayer1\nplayerl", "row 3: name: it looks like that of row 2"),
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

#[test]
fn a_file_in_another_encoding_is_refused_until_that_is_named() {
    let own = Operated::start("");
    for file in [&b"n\0a\0m\0e\0\n\0a\0"[..], b"name\n\xC8\xE2\xE0\xED\n"] {
        assert!(own.import("accounts", file).unwrap_err().contains("--encoding"));
    }
    let import = |label| own.admin(&format!("import-accounts import.csv --encoding {label}"));
    assert!(import("klingon").unwrap_err().contains("no encoding is named"));
    import("windows-1251").unwrap();
    assert_eq!(own.json("export-accounts")[0]["name"], "Иван");
}

#[test]
fn a_community_moves_in_with_its_own_columns_dates_hashes_and_names() {
    let own = Operated::start("");
    let file = ",Name,Country,Password hash,Banned until,E-mail\n0,Total,no,,2030/06/05,NULL\n\
                1,player1,no,X03MO1qnZdYdgyfeuILPmQ==,,\n2,playerl,se,,5 Jun 2030,\n";
    assert!(own.import("accounts", file).unwrap_err().contains("--keep-lookalikes"));
    assert_eq!(
        own.admin("import-accounts import.csv --keep-lookalikes").unwrap(),
        "column not used: column 1\ncolumn not used: Country\nrows imported: 3\n"
    );
    let accounts = own.json("export-accounts");
    assert_eq!([0, 2].map(|row| &accounts[row]["banned_until"]), ["2030-06-05T00:00:00Z"; 2]);
    own.admin("grant player1 admin").unwrap();
    assert_eq!(
        own.call("", "sign-in", json!({ "name": "player1", "password": "password" })).0,
        200
    );
    let refusal = own.admin_with(&["add-account", "playerI"], "long secret\n").unwrap_err();
    assert!(refusal.contains("has already been taken"), "{refusal}");

    own.import("ratings", "name,ladder,rating\nplayerl,DUEL,\"1,375.25\"").unwrap();
    let row = &own.json("export-ratings")[0];
    assert_eq!(
        json!([row["name"], row["ladder"], row["rating"]]),
        json!(["playerl", "duel", 1375.25])
    );
}
