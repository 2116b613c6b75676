//! Maps, missions and previews, laid out as Steam's workshop stores them.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use super::Content;
use super::directory::open_below;
use super::mission::MissionInfo;

/// The workshop's `.pngb` and `.vtsb` files have this added to each byte.
const BYTE_SHIFT: u8 = 88;

pub struct WorkshopItem {
    /// A workshop id, or the id of a built-in campaign.
    pack: String,
    /// The id of a map or a mission.
    id: String,
    kind: Kind,
}

enum Kind {
    MapLayer(u8),
    Mission,
    Preview,
}

struct Unshifted(Box<dyn Read + Send>);

impl WorkshopItem {
    pub fn map_layer(pack: &str, map: &str, layer: u8) -> Self {
        Self { pack: pack.to_owned(), id: map.to_owned(), kind: Kind::MapLayer(layer) }
    }

    pub fn mission(pack: &str, mission: &str) -> Self {
        Self { pack: pack.to_owned(), id: mission.to_owned(), kind: Kind::Mission }
    }

    pub fn preview(pack: &str, mission: &str) -> Self {
        Self { pack: pack.to_owned(), id: mission.to_owned(), kind: Kind::Preview }
    }

    pub(super) fn open(&self, root: &Path) -> io::Result<Content> {
        match self.kind {
            Kind::MapLayer(0) => self.find(root, &["height0.png", "height.png", "height.pngb"]),
            Kind::MapLayer(layer) => self.find(root, &[&format!("height{layer}.png")]),
            Kind::Preview => self.find(root, &["image.jpg", "image.png"]),
            Kind::Mission => self.find(root, &["mission.json"]).or_else(|_| self.describe(root)),
        }
    }

    /// Opens the first of `names` that exists.
    fn find(&self, root: &Path, names: &[&str]) -> io::Result<Content> {
        let found = names.iter().find_map(|&name| Some((self.open_file(root, name)?, name)));
        let (file, name) = found.ok_or(ErrorKind::NotFound)?;
        if name.ends_with(".pngb") || name.ends_with(".vtsb") {
            let content = Content::of_file(file, &name[..name.len() - 1])?;
            Ok(Content { reader: Box::new(Unshifted(content.reader)), ..content })
        } else {
            Content::of_file(file, name)
        }
    }

    /// The folders of built-in campaigns are in lower case, though their ids are not.
    fn open_file(&self, root: &Path, name: &str) -> Option<File> {
        let names = [&self.pack, &self.id, name];
        open_below(root, &names).or_else(|_| open_below(root, &names.map(str::to_lowercase))).ok()
    }

    /// A mission that is missing or unreadable is an empty one, so that its map still loads.
    fn describe(&self, root: &Path) -> io::Result<Content> {
        let Self { pack, id, .. } = self;
        let mut info = MissionInfo::empty(pack, id);
        if let Ok(file) = self.find(root, &[&format!("{id}.vts"), &format!("{id}.vtsb")]) {
            match MissionInfo::read(pack, id, BufReader::new(file.reader)) {
                Ok(read) => info = read,
                Err(error) => tracing::warn!("cannot read the mission {id:?} of {pack:?}: {error}"),
            }
        }
        let json = info.to_json();
        let (size, reader) = (json.len() as u64, Box::new(Cursor::new(json)));
        Ok(Content { content_type: "application/json", etag: None, size, reader })
    }
}

impl Read for Unshifted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().for_each(|byte| *byte = byte.wrapping_sub(BYTE_SHIFT));
        Ok(count)
    }
}
