//! Opens a `.vtgr` file, and reads its header and entries.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Map, Value};

use super::entry::{Entry, EntryReader};
use super::{Chunks, DATA_NAME, HEADER_BYTES_MAX, HEADER_NAME, Problems, invalid, salvage};

const MAP_LAYERS_MAX: usize = 16;

pub struct Archive {
    file: Arc<File>,
    /// Their names are relative to the folder that holds the header.
    entries: Vec<Entry>,
    header: Map<String, Value>,
    chunk_lengths: Vec<u64>,
}

impl Archive {
    /// Fails unless the zip's directory and the header are valid.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = Arc::new(File::open(path)?);
        let entries = Entry::list(&file).into_iter().collect::<Result<_, _>>()?;
        let mut archive = Self::new(entries, file);
        archive.read_header()?;
        Ok(archive)
    }

    /// Opens a file even if its zip directory or header is damaged, and returns the problems found.
    pub fn salvage(file: File) -> io::Result<(Self, Problems)> {
        let file = Arc::new(file);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(invalid("not a regular file"));
        }
        let (listed, unreadable): (Vec<_>, Vec<_>) =
            Entry::list(&file).into_iter().partition(Result::is_ok);
        let mut entries: Vec<_> = listed.into_iter().flatten().collect();
        let mut problems = Problems::default();
        if let Some(Err(error)) = unreadable.first() {
            let length = metadata.len();
            problems
                .add(format_args!("the zip of {length} bytes is cut short or damaged: {error}"));
            let mut found = salvage::entries(&file);
            found.retain(|found| entries.iter().all(|listed| listed.name != found.name));
            entries.extend(found);
        }
        if entries.is_empty() {
            return Err(invalid("not a .vtgr file: it has no zip entries"));
        }
        let mut archive = Self::new(entries, file);
        if let Err(error) = archive.read_header() {
            let Ok(data) = archive.read(DATA_NAME) else { return Err(error) };
            problems.add(error);
            archive.chunk_lengths = salvage::chunk_lengths(data);
        }
        Ok((archive, problems))
    }

    fn new(mut entries: Vec<Entry>, file: Arc<File>) -> Self {
        for entry in &mut entries {
            entry.name = entry.name.replace('\\', "/");
        }
        entries.retain(|entry| !entry.name.starts_with("__MACOSX/"));
        let folder_of = |wanted| {
            let folders = entries.iter().filter_map(|entry| entry.name.strip_suffix(wanted));
            let folders = folders.filter(|folder| folder.is_empty() || folder.ends_with('/'));
            folders.min_by_key(|folder| folder.len()).map(str::to_owned)
        };
        let folder = folder_of(HEADER_NAME).or_else(|| folder_of(DATA_NAME)).unwrap_or_default();
        entries.retain_mut(|entry| {
            entry.name = entry.name.strip_prefix(&folder).unwrap_or_default().to_owned();
            !entry.name.is_empty()
        });
        Self { file, entries, header: Map::new(), chunk_lengths: Vec::new() }
    }

    fn read_header(&mut self) -> io::Result<()> {
        let in_header =
            |problem: &dyn std::fmt::Display| invalid(format!("{HEADER_NAME}: {problem}"));
        let mut text = Vec::new();
        let mut reader = self.read(HEADER_NAME)?.take(HEADER_BYTES_MAX + 1);
        reader.read_to_end(&mut text).map_err(|error| in_header(&error))?;
        if reader.limit() == 0 {
            return Err(in_header(&format!("longer than {HEADER_BYTES_MAX} bytes")));
        }
        let text = String::from_utf8_lossy(&text);
        self.header = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| in_header(&error))?;
        let chunks = self.header.get("chunks").and_then(Value::as_array);
        let chunks = chunks.ok_or_else(|| in_header(&"no list of chunks"))?;
        // Lengths are limited to 32 bits, so that their sum cannot overflow.
        let length = |(index, chunk): (usize, &Value)| {
            let length = chunk["length"].as_u64().filter(|&length| length <= u32::MAX.into());
            length.ok_or_else(|| in_header(&format!("chunk {index} has no possible length")))
        };
        self.chunk_lengths = chunks.iter().enumerate().map(length).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// The whole of `header.json`, with "chunks".
    pub fn header(&self) -> &Map<String, Value> {
        &self.header
    }

    pub fn chunk_lengths(&self) -> Vec<u64> {
        self.chunk_lengths.clone()
    }

    /// Each entry's name and inflated size.
    pub fn entries(&self) -> impl Iterator<Item = (&str, u64)> {
        self.entries.iter().map(|entry| (entry.name.as_str(), entry.size))
    }

    /// An entry's inflated size, and a reader that outlives the archive.
    pub fn into_entry(self, name: &str) -> io::Result<Option<(u64, Box<dyn Read + Send>)>> {
        let Some(entry) = self.find(name) else { return Ok(None) };
        Ok(Some((entry.size, Box::new(entry.open(&self.file)?))))
    }

    /// Reads a whole entry, to check its size and checksum.
    pub fn check_entry(&self, name: &str) -> io::Result<()> {
        io::copy(&mut self.read(name)?, &mut io::sink()).map(drop)
    }

    /// The names of the height map's layers, in order. Viewers stop at the first gap.
    pub fn map_names(&self) -> impl Iterator<Item = String> {
        let names = (0..MAP_LAYERS_MAX).map(|layer| format!("map_{layer}.png"));
        names.take_while(|name| self.find(name).is_some())
    }

    pub fn chunks(&self) -> io::Result<Chunks<'_>> {
        Ok(Chunks::new(self.read(DATA_NAME)?, &self.chunk_lengths))
    }

    fn find(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    pub(super) fn read(&self, name: &str) -> io::Result<EntryReader> {
        self.find(name).ok_or_else(|| invalid(format!("the zip has no {name}")))?.open(&self.file)
    }
}

pub fn open_leniently(path: &Path) -> anyhow::Result<(Archive, Problems)> {
    File::open(path).and_then(Archive::salvage).with_context(|| path.display().to_string())
}
