//! Reads which lobby a producer's line of JSON is for.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value as Json;

/// The fields of a line, except its RPC.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    #[serde(borrow, rename = "type")]
    kind: Kind<'a>,
    #[serde(default)]
    game_id: Json,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Kind<'a> {
    Bare(#[serde(borrow)] Cow<'a, str>),
    Wrapped { value: String },
}

/// Whether a line is for the lobby list or for one lobby.
pub enum Address {
    List,
    Lobby(String),
}

impl Address {
    /// `None` if the line is to be skipped.
    pub fn of(line: &[u8]) -> Option<Self> {
        let Envelope { kind, game_id } = serde_json::from_slice(line).ok()?;
        let is_rpc = match kind {
            Kind::Bare(value) => value == "rpcPacket",
            Kind::Wrapped { value } => value == "rpcPacket",
        };
        match game_id {
            _ if !is_rpc => None,
            Json::String(id) if !id.is_empty() => Some(Self::Lobby(id)),
            Json::Number(id) => Some(Self::Lobby(id.to_string())),
            _ => Some(Self::List),
        }
    }
}
