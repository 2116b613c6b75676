mod accounts;
mod frames;
mod lobbies;
mod matchmaking;
mod social;
