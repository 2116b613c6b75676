//! The integration tests. They share one binary, which links once.

mod admin;
mod angen;
mod cluster;
mod command_line;
mod engine;
mod http;
mod http_clients;
mod layers;
mod liveview;
mod matchmaking;
mod matrix;
mod operations;
mod pairing;
mod postgres;
mod ratings;
mod reload;
mod restart;
mod rlink;
mod rooms;
mod simulate;
mod simulation;
mod spring;
mod store;
mod support;
mod tls;
mod vtgr;
