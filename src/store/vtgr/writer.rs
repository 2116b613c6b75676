//! Writes a `.vtgr` file in one pass.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use serde_json::{Map, Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{Archive, DATA_NAME, HEADER_BYTES_MAX, HEADER_NAME, invalid};

/// Less than 4 GiB, since deflating can add a little.
const ZIP64_FROM_BYTES: u64 = 4_000_000_000;

/// `data` yields the chunks back to back, with these `lengths`. This adds "chunks" to `header`. The
/// caller must sync the returned file.
pub fn write_file(
    out: File,
    header: &Map<String, Value>,
    lengths: &[u64],
    data: impl Read,
) -> io::Result<File> {
    write_file_with_maps(out, header, None, lengths, data)
}

/// Like `write_file`, and copies the map images of `maps`.
pub fn write_file_with_maps(
    out: File,
    header: &Map<String, Value>,
    maps: Option<&Archive>,
    lengths: &[u64],
    data: impl Read,
) -> io::Result<File> {
    let mut total = 0;
    // An empty chunk would stop a viewer's loading.
    let chunks = lengths.iter().filter(|&&length| length > 0).map(|&length| {
        total += length;
        json!({ "start": total - length, "length": length })
    });
    let mut header = header.clone();
    header.insert("chunks".into(), chunks.collect());
    let header = serde_json::to_vec(&header)?;
    if header.len() as u64 > HEADER_BYTES_MAX {
        return Err(invalid(format!("{HEADER_NAME} would exceed {HEADER_BYTES_MAX} bytes")));
    }

    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    let mut zip = ZipWriter::new_stream(BufWriter::new(out));
    zip.start_file(HEADER_NAME, options)?;
    zip.write_all(&header)?;
    if let Some(archive) = maps {
        for name in archive.map_names() {
            zip.start_file(&name, options)?;
            io::copy(&mut archive.read(&name)?, &mut zip)?;
        }
    }
    zip.start_file(DATA_NAME, options.large_file(total >= ZIP64_FROM_BYTES))?;
    let copied = io::copy(&mut data.take(total), &mut zip)?;
    if copied < total {
        let problem = format!("the chunks end after {copied} of {total} bytes");
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, problem));
    }
    Ok(zip.finish()?.into_inner().into_inner()?)
}
