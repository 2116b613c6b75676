mod accounts;
mod battles;
mod chat;
pub mod crowd;
mod lines;
mod matchmaking;
mod mirror;
mod parties;
