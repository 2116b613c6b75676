mod access;
mod automatch;
pub mod client;
mod flows;
mod launcher;
mod lobbies;
mod results;
mod sessions;
mod vectors;
