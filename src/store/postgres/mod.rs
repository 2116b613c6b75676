//! What only PostgreSQL has: the lease, the fenced writer, and moving in from SQLite.

mod import;
mod registry;
pub(super) mod schema;
mod writer;

pub use self::import::migrate;
pub use self::registry::{LeaseStatus, NodeIdentity, NodeRegistry};
pub(super) use self::writer::Writer;
