//! One world over several nodes. Each shard keeps a mirror of its own players, from which another
//! node's world can go on. `docs/cluster.md` describes it.

mod chat_rooms;
mod mirror;
mod nodes;
mod rebuild;
mod reflection;

pub use mirror::Mirror;
pub(super) use nodes::Sites;
pub use nodes::{Node, NodeId, NodeView};
pub(super) use reflection::Changes;
pub use reflection::Reflection;
