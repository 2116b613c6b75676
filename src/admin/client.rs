//! How `muster admin` reaches the API: through the socket in the data directory.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::Call;
use super::exchange::Answer;
use super::listener::at_socket;

/// Reading it gives the body, or an error if that was cut short.
pub struct Response {
    pub is_success: bool,
    /// A body of unknown length, to be passed on as it comes.
    pub is_streamed: bool,
    stream: BufReader<UnixStream>,
    /// Of the body or its current chunk.
    left: u64,
    has_more_chunks: bool,
}

/// `upload` is the file of an import, with its length.
pub fn send(
    data_dir: &Path,
    call: &Call,
    reason: &str,
    upload: Option<(u64, &mut dyn Read)>,
    wants_json: bool,
) -> io::Result<Response> {
    let (name, mut parameters) = call.parts();
    parameters.insert("reason".to_owned(), reason.into());
    let json = serde_json::to_vec(&parameters)?;
    let (query, length, body): (_, _, &mut dyn Read) = match upload {
        Some((length, file)) => {
            parameters.retain(|_, value| !value.is_null());
            let query = serde_urlencoded::to_string(&parameters);
            (query.map_err(io::Error::other)?, length, file)
        }
        None => (String::new(), json.len() as u64, &mut &json[..]),
    };
    let accepted = if wants_json { Answer::JSON } else { "*/*" };
    let mut stream = at_socket(data_dir, UnixStream::connect)?;
    let head = format!(
        "POST /api/{name}?{query} HTTP/1.1\r\nHost: muster\r\nAccept: {accepted}\r\nContent-Length: {length}\r\n\r\n"
    );
    // The server may have refused it before its end, and then its answer says why.
    let sent = io::copy(&mut head.as_bytes().chain(body.take(length)), &mut stream);
    if sent.ok() != Some(head.len() as u64 + length) {
        // Or the server would wait for the rest of a file that cannot be read.
        let _ = stream.shutdown(Shutdown::Write);
    }
    Response::read_head(BufReader::new(stream))
}

impl Response {
    fn read_head(mut stream: BufReader<UnixStream>) -> io::Result<Self> {
        let lines =
            (&mut stream).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let lines = Result::<Vec<_>, _>::from_iter(lines)?;
        let is_success = lines.first().ok_or(ErrorKind::UnexpectedEof)?.starts_with("HTTP/1.1 2");
        let length =
            lines.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let is_streamed = length.is_none();
        Ok(Self {
            is_success,
            is_streamed,
            stream,
            left: length.unwrap_or(0),
            has_more_chunks: is_streamed,
        })
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cut_short = || io::Error::other("the server's answer was cut short");
        if self.left == 0 && self.has_more_chunks {
            let size =
                (&mut self.stream).lines().map_while(Result::ok).find(|line| !line.is_empty());
            self.left =
                size.and_then(|size| u64::from_str_radix(&size, 16).ok()).ok_or_else(cut_short)?;
            self.has_more_chunks = self.left > 0;
        }
        let count = (&mut self.stream).take(self.left).read(buffer)?;
        self.left -= count as u64;
        if count == 0 && self.left > 0 && !buffer.is_empty() { Err(cut_short()) } else { Ok(count) }
    }
}
