mod accounts;
mod battles;
mod chat;
pub mod crowd;
mod lines;
mod matchmaking;
pub mod mirror;
mod parties;
