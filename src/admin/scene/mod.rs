//! What the console's map shows of a recording or a live stream, as lines of JSON.
//! `docs/admin.md` describes them.

mod event;
mod lobby;
mod playback;
mod reducer;
mod text;

pub use self::lobby::list_streams;
pub use self::playback::{follow, replay};
