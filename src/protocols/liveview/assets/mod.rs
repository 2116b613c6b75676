//! Finds the operator's static files: the viewer, maps and missions. It blocks, so use a worker.

mod directory;
mod mission;
mod workshop;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use self::directory::open_below;
pub use self::mission::MissionInfo;
pub use self::workshop::WorkshopItem;

pub enum Asset {
    /// The viewer's directory, and the decoded steps of a request's path.
    Page(PathBuf, Vec<String>),
    Workshop(PathBuf, WorkshopItem),
}

pub struct Content {
    pub content_type: &'static str,
    /// A weak ETag, so that it matches with and without compression.
    pub etag: Option<String>,
    pub size: u64,
    pub reader: Box<dyn Read + Send>,
}

impl Asset {
    pub fn open(&self) -> io::Result<Content> {
        match self {
            Self::Page(root, names) => open_page(root, names),
            Self::Workshop(root, item) => item.open(root),
        }
    }
}

impl Content {
    fn of_file(file: File, name: &str) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (size, seconds, nanos) = (metadata.len(), metadata.mtime(), metadata.mtime_nsec());
        let etag = Some(format!("W/\"{size:x}-{seconds:x}-{nanos:x}\""));
        Ok(Self { content_type: content_type(name), etag, size, reader: Box::new(file) })
    }

    /// Images are compressed already, and a short file gains nothing.
    pub fn is_worth_compressing(&self) -> bool {
        self.size >= 1024 && !matches!(self.content_type, "image/png" | "image/jpeg")
    }
}

/// The viewer has one page for all of its routes, and none of those has an extension.
fn open_page(root: &Path, names: &[String]) -> io::Result<Content> {
    let name = names.last().map_or("", String::as_str);
    match open_below(root, names) {
        Err(error) if error.kind() == ErrorKind::NotFound && !name.contains('.') => {
            Content::of_file(open_below(root, &["index.html"])?, "index.html")
        }
        opened => Content::of_file(opened?, name),
    }
}

pub fn content_type(name: &str) -> &'static str {
    match name.rsplit_once('.').unwrap_or_default().1 {
        "html" => "text/html;charset=utf-8",
        "css" => "text/css;charset=utf-8",
        "js" | "mjs" => "text/javascript;charset=utf-8",
        "json" | "map" => "application/json",
        "gltf" => "model/gltf+json",
        "ico" => "image/x-icon",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "svg" => "image/svg+xml",
        "wasm" => "application/wasm",
        _ => "application/octet-stream",
    }
}
