//! Tracks which shard owns each lobby that is shown, on this node and on others.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::mail::{Down, LobbyId};
use super::rpcs::{close_lobby, create_lobby, json_text};
use muster_model::NodeId;

#[derive(Default, Serialize, Deserialize)]
pub struct Owners(HashMap<LobbyId, usize>);

impl Owners {
    pub fn owner(&self, lobby: &str) -> Option<usize> {
        self.0.get(lobby).copied()
    }

    /// Passes mail on. A node that comes or goes looks like its lobbies opening or closing.
    pub fn translate(&mut self, mail: Down, bytes: &[u8], mut pass: impl FnMut(Down, &[u8])) {
        match mail {
            Down::Owner(lobby, shard, listing) => {
                let is_new = self.0.insert(lobby.clone(), shard).is_none();
                if let Some(lines) = listing {
                    let opening = is_new.then(|| json_text(&create_lobby(&lobby)));
                    for line in opening.iter().chain(&*lines) {
                        pass(Down::ListText, line.as_bytes());
                    }
                    pass(Down::Listing(lobby, Some(lines)), &[]);
                }
            }
            Down::Lost(node) => {
                for (lobby, _) in self.0.extract_if(|_, shard| NodeId::of_shard(*shard) == node) {
                    pass(Down::ListText, json_text(&close_lobby(&lobby)).as_bytes());
                    pass(Down::Listing(lobby, None), &[]);
                }
            }
            Down::Gap(shard) => {
                self.0.retain(|_, owner| *owner != shard);
                pass(mail, bytes);
            }
            Down::Listing(ref lobby, None) => {
                self.0.remove(lobby);
                pass(mail, bytes);
            }
            _ => pass(mail, bytes),
        }
    }
}
