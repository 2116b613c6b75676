//! Certificates as people make them with the `openssl` command.

use std::process::Command;

use tempfile::TempDir;

use super::skips;

/// Before OpenSSL 3.2, a certificate that is signed with no extensions is of version 1.
const MAKE_CERTIFICATES: &str = r#"
    set -e
    new() { name=$1 subject=$2; shift 2
        [ -e $name.key ] || openssl ecparam -genkey -noout -name prime256v1 -out $name.key
        openssl req -new -key $name.key -out $name.crt -subj /CN=$subject "$@"; }
    sign() { name=$1 issuer=$2; shift 2
        openssl x509 -req -in $name.crt -CA $issuer.crt -CAkey $issuer.key -out $name.signed "$@"
        mv $name.signed $name.crt; }
    extend() { echo "$3" > extensions; sign $1 $2 -extfile extensions; }
    under() { new $1 localhost; sign $1 $2; cat $2.crt >> $1.crt; }

    new root root -x509; new impostor root -x509
    openssl genrsa -out own-root.key; new own-root localhost -x509
    new plain localhost; sign plain root
    new client muster; sign client root
    new expired localhost; sign expired root -days -1
    new elsewhere localhost; extend elsewhere root subjectAltName=DNS:db.example.org
    new for-clients localhost; extend for-clients root extendedKeyUsage=clientAuth
    new middle middle; extend middle root basicConstraints=CA:true
    under chained middle
    under by-a-leaf client
    new narrow narrow; extend narrow root "basicConstraints=CA:true
        nameConstraints=permitted;DNS:example.org"
    new outside db; extend outside narrow subjectAltName=DNS:localhost; cat narrow.crt >> outside.crt
"#;

/// Returns a directory with `NAME.crt` and `NAME.key` for each certificate above.
pub fn make_certificates() -> Option<TempDir> {
    if Command::new("openssl").arg("version").output().is_err() {
        skips::skip("openssl");
        return None;
    }
    let directory = tempfile::tempdir().unwrap();
    let made = Command::new("sh").args(["-c", MAKE_CERTIFICATES]).current_dir(&directory).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    Some(directory)
}
