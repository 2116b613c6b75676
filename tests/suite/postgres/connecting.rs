//! The URL, its hosts, its password and TLS.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use muster::store::NodeRegistry;
use muster_model::Secret;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::{directory, meet, pair, serve};
use crate::support::millis;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::process::MUSTER;
use crate::support::simulated::Simulated;

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[test]
fn each_sslmode_believes_only_whom_it_should() {
    let Some(mut postgres) = Postgres::start() else { return };
    let (url, directory) = (postgres.url(), directory());
    let connect = |url: &str, query: &str| {
        let query = query.replace("DIR", directory.path().to_str().unwrap());
        let register = NodeRegistry::connect(&Secret::new(format!("{url}?{query}")));
        register.map(drop).map_err(|error| format!("{error:#}"))
    };
    assert_eq!(connect(&url, "sslmode=prefer"), Ok(()));
    assert!(connect(&url, "sslmode=require").unwrap_err().contains("does not support TLS"));

    let (root, key) = (authority(), KeyPair::generate().unwrap());
    let own = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &root);
    std::fs::write(directory.path().join("root.pem"), root.pem()).unwrap();
    std::fs::write(directory.path().join("other.pem"), authority().pem()).unwrap();
    let rule = "hostssl all all 127.0.0.1/32 scram-sha-256";
    postgres.use_tls(&own.unwrap().pem(), &key.serialize_pem(), "", rule);
    let named = url.replace("127.0.0.1", "localhost");
    for (url, query, problem) in [
        (&url, "", None),
        (&url, "sslmode=require", None),
        (&url, "sslmode=verify-ca&sslrootcert=DIR/root.pem", None),
        (&named, "sslmode=verify-full&hostaddr=127.0.0.1&sslrootcert=DIR/root.pem", None),
        (&url, "sslrootcert=DIR/other.pem", Some("invalid peer certificate")),
        (&named, "sslrootcert=system&hostaddr=127.0.0.1", Some("certificate")),
        (&url, "sslmode=disable", Some("no encryption")),
        (&url, "sslmode=verify-full&sslrootcert=DIR/root.pem", Some("NotValidForName")),
        (&url, "sslmode=verify-full&sslrootcert=DIR/other.pem", Some("invalid peer certificate")),
        (&url, "sslmode=require&sslrootcert=DIR/other.pem", Some("invalid peer certificate")),
        (&url, "sslmode=verify-full&sslrootcert=DIR/none.pem", Some("cannot use the root")),
        (&named, "sslmode=verify-full&hostaddr=127.0.0.1", Some("certificate")),
    ] {
        match (connect(url, query), problem) {
            (Err(error), Some(problem)) => assert!(error.contains(problem), "{query}: {error}"),
            (outcome, _) => assert_eq!((outcome, problem), (Ok(()), None), "{query}"),
        }
    }

    let log = serve(&directory, &url.replace(PASSWORD, "hunter2")).err().unwrap();
    assert!(log.contains("password authentication failed") && !log.contains("hunter2"), "{log}");
}

#[test]
fn the_url_is_never_printed_with_its_password_and_needs_a_restart() {
    let directory = directory();
    let file = directory.path().join("muster.toml");
    for (command, text, expected) in [
        ("check-config", "url = 'postgres://ada:hunter2@db/x'", "postgres://ada:***@db/x"),
        ("check-config", "uri = 'postgres://ada:hunter2@db/x'", "Did you mean `url`?"),
        ("check-config", "url = 'mysql://ada:hunter2@db/x'", "line 2: store.url: expected"),
        ("backup nowhere --config", "url = 'postgres://ada:hunter2@db/x'", "use pg_dump"),
    ] {
        std::fs::write(&file, format!("[store]\n{text}")).unwrap();
        let output = Command::new(MUSTER).args(command.split(' ')).arg(&file).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains(expected) && !printed.contains("hunter2"), "{printed}");
    }
    assert_eq!(Simulated::new("").reload("store.url = 'postgres://db'"), ["store.url"]);
}

#[test]
fn a_silent_host_is_passed_over_and_the_next_connection_does_not_wait_for_it() {
    let Some(postgres) = Postgres::start() else { return };
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = postgres.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    let registry = NodeRegistry::connect(&Secret::new(url + "?connect_timeout=2")).unwrap();
    assert_eq!(registry.acquire(1, millis(1)).unwrap(), Some(1));
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn a_database_that_is_a_quarter_of_a_second_away_can_be_used() {
    let Some(postgres) = Postgres::start() else { return };
    NodeRegistry::connect(&Secret::new(postgres.url())).unwrap();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (url, port) = (postgres.url_by(listener.local_addr().unwrap().port()), postgres.port);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(2) {
            let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            let [mut from, mut to] = [&server, &client].map(|own| own.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = client.read(&mut buffer) {
                // The delay is the fault, so this waits for time itself.
                std::thread::park_timeout(millis(250));
                let _ = server.write_all(&buffer[..count]);
            }
        }
    });
    let registry = NodeRegistry::connect(&Secret::new(url)).unwrap();
    assert_eq!(registry.acquire(1, millis(1)).unwrap(), Some(1));
}

#[test]
fn every_table_can_be_published() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.query("CREATE PUBLICATION everything FOR ALL TABLES");
    let directory = directory();
    let server = serve(&directory, &postgres.url()).unwrap();
    meet(&mut pair(&server));
    let unidentified = "
        SELECT relname FROM pg_class
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relreplident <> 'f'
            AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)";
    assert_eq!(postgres.query(unidentified), [""; 0]);
}
