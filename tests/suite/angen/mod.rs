mod accounts;
mod api;
mod frames;
mod lobbies;
mod matchmaking;
mod social;
mod websockets;
