mod accounts;
mod lines;
mod matchmaking;
