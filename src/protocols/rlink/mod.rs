//! RLink, the backend of Age of Empires II: Definitive Edition. See `docs/rlink.md`.
//!
//! A session belongs to the shard that took its login, and stands for a connection towards the
//! world. Its requests and its socket may land on any shard, which passes them on.

mod catalogues;
mod cloud;
mod launcher;
mod mail;
mod outbox;
mod params;
mod pushes;
mod reach;
mod records;
mod resume;
mod routes;
mod row;
mod sessions;
mod settings;
mod site;
mod sockets;
mod visit;

pub use catalogues::Catalogues;
pub use launcher::answer_discovery;
pub use mail::Mail;
pub use resume::SessionRecord;
pub use settings::{LadderEntry, QueueEntry, Relay, Settings};
pub use site::Rlink;
