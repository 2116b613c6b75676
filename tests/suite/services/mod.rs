//! What a studio's own services do: tokens, game servers, chosen matches and the feed.

mod api;
mod hosting;
pub mod tokens;
