//! Muster's data, and the rules that need no state: ratings, results and pairing. It does no I/O.
//!
//! Protocols turn their wire into [`Input`]s for the world, and its [`Output`]s back into bytes.
//! Both are plain data, so they can cross a mailbox or a network. The store answers the types in
//! [`query`].

mod accounts;
mod adverts;
mod chat;
mod client;
mod complaints;
mod export;
mod feed;
mod hosting;
mod ids;
mod input;
mod json;
mod lobbies;
mod matchmaking;
mod nodes;
mod operator;
mod origins;
mod output;
pub mod pairing;
mod parties;
mod pools;
mod presence;
mod profiles;
mod push;
pub mod query;
mod ratings;
mod recordings;
mod refusal;
mod reply;
mod results;
mod rooms;
mod rules;
mod services;
mod social;
mod spectators;
mod telemetry;
mod timestamp;

pub use accounts::*;
pub use adverts::*;
pub use chat::*;
pub use client::*;
pub use complaints::*;
pub use export::*;
pub use feed::*;
pub use hosting::*;
pub use ids::*;
pub use input::*;
pub use json::*;
pub use lobbies::*;
pub use matchmaking::*;
pub use nodes::*;
pub use operator::*;
pub use origins::*;
pub use output::*;
pub use parties::*;
pub use pools::*;
pub use presence::*;
pub use profiles::*;
pub use push::*;
pub use query::{Query, Request, Response, StoreError, StoredState};
pub use ratings::*;
pub use recordings::*;
pub use refusal::*;
pub use reply::*;
pub use results::*;
pub use rooms::*;
pub use rules::*;
pub use services::*;
pub use social::*;
pub use spectators::*;
pub use telemetry::*;
pub use timestamp::*;
