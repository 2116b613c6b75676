//! The certificates that PostgreSQL's manual teaches, each judged by Muster and by libpq.

use std::path::Path;

use muster::store::NodeRegistry;
use muster_model::Secret;

use crate::support::certificates::make_certificates;
use crate::support::postgres::Postgres;

const ANY_USER: &str = "hostssl all all 127.0.0.1/32 scram-sha-256";

/// Asserts that libpq agrees.
#[track_caller]
fn connects(postgres: &Postgres, files: &Path, host: &str, query: &str) -> bool {
    let query = query.replace("./", &format!("{}/", files.display()));
    let url = format!("{}?{query}", postgres.url().replace("127.0.0.1", host));
    let own = NodeRegistry::connect(&Secret::new(url.clone()));
    assert_eq!(own.is_ok(), postgres.admits_libpq(&url), "{url}: {own:?}");
    own.is_ok()
}

#[test]
fn muster_and_libpq_agree() {
    let Some((mut postgres, directory)) = Postgres::start().zip(make_certificates()) else {
        return;
    };
    let files = directory.path();
    let read = |name: String| std::fs::read_to_string(files.join(name)).unwrap();
    let serve = |postgres: &mut Postgres, name: &str, settings: &str, rule: &str| {
        let [certificate, key] = ["crt", "key"].map(|kind| read(format!("{name}.{kind}")));
        postgres.write("data/root.crt", &read("root.crt".to_owned()));
        postgres.use_tls(&certificate, &key, settings, rule);
    };

    for (certificate, root, is_signed, is_named) in [
        ("own-root", "own-root", true, true),
        ("own-root", "root", false, false),
        ("plain", "root", true, true),
        ("plain", "impostor", false, false),
        ("chained", "root", true, true),
        ("elsewhere", "root", true, false),
        ("expired", "root", false, false),
        ("for-clients", "root", false, false),
        ("by-a-leaf", "root", false, false),
        ("outside", "root", false, false),
    ] {
        serve(&mut postgres, certificate, "", ANY_USER);
        let verdicts = [
            ("localhost", "verify-ca"),
            ("localhost", "verify-full"),
            ("127.0.0.1", "verify-full"),
        ]
        .map(|(host, mode)| {
            connects(&postgres, files, host, &format!("sslmode={mode}&sslrootcert=./{root}.crt"))
        });
        assert_eq!(verdicts, [is_signed, is_named, false], "{certificate} under {root}");
    }

    let by_certificate = "hostssl all all 127.0.0.1/32 cert";
    let only_clear = "hostnossl all all 127.0.0.1/32 scram-sha-256";
    let old_tls = "ssl_max_protocol_version = 'TLSv1.2'";
    for (certificate, settings, rule, query, expected) in [
        ("plain", old_tls, ANY_USER, "sslmode=verify-ca&sslrootcert=./root.crt", true),
        ("own-root", old_tls, ANY_USER, "sslmode=allow", true),
        ("plain", "", only_clear, "sslmode=allow", true),
        ("plain", "", only_clear, "sslmode=prefer", true),
        ("plain", "", only_clear, "sslmode=require", false),
        ("plain", "", by_certificate, "sslcert=./client.crt&sslkey=./client.key", true),
        ("plain", "", by_certificate, "sslcert=./plain.crt&sslkey=./plain.key", false),
        ("plain", "", by_certificate, "sslmode=require", false),
    ] {
        serve(&mut postgres, certificate, &format!("ssl_ca_file = 'root.crt'\n{settings}"), rule);
        assert_eq!(connects(&postgres, files, "127.0.0.1", query), expected, "{rule}: {query}");
    }
    serve(&mut postgres, "plain", "", ANY_USER);
    assert!(connects(&postgres, files, "", "hostaddr=127.0.0.1&sslmode=require"));
}
