//! The VTGR format: chunks, files and `muster vtgr`.

mod chunks;
mod command_line;
mod damage;
mod files;
pub mod fixtures;
mod properties;
mod vectors;
