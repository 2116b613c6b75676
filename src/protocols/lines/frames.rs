//! Reads a line protocol from a WebSocket, where each text message is one line.

use serde::{Deserialize, Serialize};

use muster_wire::lines::LineBuffer;
use muster_wire::websocket::{CloseCode, Message, Reader};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Frames {
    reader: Reader,
    /// An incomplete frame.
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    unread: Vec<u8>,
}

impl Frames {
    pub fn new(line_bytes: usize) -> Self {
        Self { reader: Reader::new(true, line_bytes), unread: Vec::new() }
    }

    pub fn held_bytes(&self) -> usize {
        self.unread.capacity() + self.reader.held_bytes()
    }

    /// Adds a line for each frame, so that a frame with no text counts against the rate limit too.
    /// An error gives the code with which to close, once those lines are handled.
    pub fn read(
        &mut self,
        bytes: &[u8],
        lines: &mut LineBuffer,
        mut on_ping: impl FnMut(&[u8]),
    ) -> Result<(), CloseCode> {
        let (mut unread, mut used) = (std::mem::take(&mut self.unread), 0);
        unread.extend_from_slice(bytes);
        while let Some((length, message)) = self.reader.read(&mut unread[used..])? {
            match message {
                Some(Message::Text(text)) => lines.extend(text.replace('\n', " ").as_bytes()),
                Some(Message::Binary(_)) => return Err(CloseCode::UNSUPPORTED_DATA),
                Some(Message::Close(code)) => return Err(code.unwrap_or(CloseCode::NORMAL)),
                Some(Message::Ping(payload)) => on_ping(payload),
                Some(Message::Pong) | None => {}
            }
            lines.extend(b"\n");
            used += length;
        }
        if used < unread.len() {
            unread.drain(..used);
            self.unread = unread;
        }
        Ok(())
    }
}
