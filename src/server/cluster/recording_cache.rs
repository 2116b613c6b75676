//! Caches other nodes' recordings in unnamed files, which vanish when the process ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

/// A few copies are enough for a viewer that opens one recording several times in a row.
const COPIES_MAX: usize = 8;
/// How long a miss is remembered. Asking a node that is down blocks the reader for seconds.
const MISSING_FOR: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct RecordingCache {
    /// Oldest first.
    kept: Mutex<VecDeque<(Uuid, Arc<File>)>>,
    /// The recordings that no node had, and when. Each miss takes seconds, so the list stays short.
    missing: Mutex<Vec<(Uuid, Instant)>>,
}

impl RecordingCache {
    /// `read` gives the piece at an offset, which is empty at the end of the file.
    pub fn get(
        &self,
        id: Uuid,
        directory: &Path,
        now: Instant,
        read: impl Fn(u64) -> io::Result<Vec<u8>>,
    ) -> io::Result<Arc<File>> {
        if let Some((_, copy)) = self.kept.lock().iter().find(|copy| copy.0 == id) {
            return Ok(copy.clone());
        }
        if self.is_missing(id, now) {
            return Err(ErrorKind::NotFound.into());
        }
        let copy = Arc::new(fetch(directory, read).inspect_err(|error| {
            if error.kind() == ErrorKind::NotFound {
                self.missing.lock().push((id, now));
            }
        })?);
        let mut kept = self.kept.lock();
        if kept.len() == COPIES_MAX {
            kept.pop_front();
        }
        kept.push_back((id, copy.clone()));
        Ok(copy)
    }

    fn is_missing(&self, id: Uuid, now: Instant) -> bool {
        let mut missing = self.missing.lock();
        missing.retain(|(_, since)| now < *since + MISSING_FOR);
        missing.iter().any(|one| one.0 == id)
    }
}

fn fetch(directory: &Path, read: impl Fn(u64) -> io::Result<Vec<u8>>) -> io::Result<File> {
    let (mut copy, mut offset) = (tempfile::tempfile_in(directory)?, 0);
    // A failure after the first piece must not count as a miss.
    let read = |offset| {
        read(offset).map_err(|error| if offset == 0 { error } else { io::Error::other(error) })
    };
    while let piece @ [_, ..] = &read(offset)?[..] {
        copy.write_all(piece)?;
        offset += piece.len() as u64;
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    const CONTENT: &[u8] = b"three pieces";
    const WHOLE: u64 = u64::MAX;

    /// Fetches from a node that sends five bytes at a time, and fails from offset `gone_at` on.
    fn get(
        cache: &RecordingCache,
        id: usize,
        now: Instant,
        gone_at: u64,
    ) -> Result<Vec<u8>, ErrorKind> {
        let read = |offset| {
            let piece = CONTENT[offset as usize..].iter().copied().take(5).collect();
            if offset < gone_at { Ok(piece) } else { Err(ErrorKind::NotFound.into()) }
        };
        let copy = cache
            .get(Uuid::from_u128(id as u128), &std::env::temp_dir(), now, read)
            .map_err(|error| error.kind())?;
        let mut content = vec![0; copy.metadata().unwrap().len() as usize];
        copy.read_exact_at(&mut content, 0).unwrap();
        Ok(content)
    }

    #[test]
    fn only_the_latest_copies_outlast_their_node() {
        let (cache, now) = (RecordingCache::default(), Instant::now());
        for id in 0..=COPIES_MAX {
            assert_eq!(get(&cache, id, now, WHOLE).unwrap(), CONTENT);
        }
        assert_eq!(get(&cache, 1, now, 0).unwrap(), CONTENT);
        assert_eq!(get(&cache, 0, now, 0), Err(ErrorKind::NotFound));
    }

    #[test]
    fn a_missing_recording_is_not_asked_for_again_for_a_while() {
        let (cache, now) = (RecordingCache::default(), Instant::now());
        assert_eq!(get(&cache, 1, now, 0), Err(ErrorKind::NotFound));
        assert_eq!(get(&cache, 1, now + MISSING_FOR / 2, WHOLE), Err(ErrorKind::NotFound));
        assert_eq!(get(&cache, 2, now + MISSING_FOR / 2, WHOLE).unwrap(), CONTENT);
        assert_eq!(get(&cache, 1, now + MISSING_FOR, WHOLE).unwrap(), CONTENT);
    }

    #[test]
    fn a_fetch_that_breaks_off_is_neither_kept_nor_counted_as_missing() {
        let (cache, now) = (RecordingCache::default(), Instant::now());
        assert_eq!(get(&cache, 1, now, 5), Err(ErrorKind::Other));
        assert_eq!(get(&cache, 1, now, WHOLE).unwrap(), CONTENT);
    }
}
