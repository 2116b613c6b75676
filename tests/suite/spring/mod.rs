mod accounts;
mod battles;
mod chat;
mod crowd;
mod lines;
mod matchmaking;
mod mirror;
mod parties;
