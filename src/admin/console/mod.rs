//! The console's files, which are part of the binary.

/// Its type and its text.
pub fn file(path: &str) -> Option<(&'static str, &'static str)> {
    (path == "/").then_some(("text/html; charset=utf-8", include_str!("index.html")))
}
