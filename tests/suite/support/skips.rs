//! What some tests need and a fresh machine may lack. CI sets `MUSTER_NO_SKIPS`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use muster::matrix::IoMode;

pub fn skip(need: &str) {
    assert!(std::env::var_os("MUSTER_NO_SKIPS").is_none(), "this test needs {need}");
    let thread = std::thread::current();
    let notice = format!("SKIPPED for lack of {need}: {}\n", thread.name().unwrap_or("a test"));
    // Not `eprintln!`, which the harness would hide.
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// A path in the outside test data, which lies beside the project.
pub fn vectors(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/vectors").join(path);
    if !path.exists() {
        skip("../shared");
    }
    path.exists().then_some(path)
}

/// Both drivers, or epoll alone where the host refuses io_uring.
pub fn drivers() -> Vec<IoMode> {
    static HAS_URING: LazyLock<bool> =
        LazyLock::new(|| muster_engine::try_uring(std::num::NonZeroUsize::MIN).is_ok());
    if *HAS_URING {
        return vec![IoMode::Uring, IoMode::Epoll];
    }
    skip("io_uring");
    vec![IoMode::Epoll]
}

/// What curl prints, or its error. `None` if it is not installed.
pub fn curl(arguments: &[&str]) -> Option<Result<String, String>> {
    let mut command = std::process::Command::new("curl");
    let output =
        command.args(["--silent", "--show-error", "--noproxy", "*"]).args(arguments).output();
    let output = output.inspect_err(|_| skip("curl")).ok()?;
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Some(if output.status.success() { Ok(out) } else { Err(error) })
}
