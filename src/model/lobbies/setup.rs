//! What a host arranges besides the players: script tags, AIs, start areas and banned units.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ids::UserId;
use crate::refusal::Refusal;

/// Each tag and disabled unit counts as its text plus `ENTRY_BYTES`.
const SETUP_BYTES_MAX: usize = 256 * 1024;

const ENTRY_BYTES: usize = 32;

const AIS_MAX: usize = 256;

const AI_TEXT_BYTES_MAX: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub tags: BTreeMap<String, String>,
    pub ais: Vec<Ai>,
    /// Each team's rectangle: left, top, right and bottom.
    pub start_areas: BTreeMap<u8, [i32; 4]>,
    pub disabled_units: BTreeSet<String>,
}

/// A computer player, run by its owner's machine. The game defines `status` and `colour`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ai {
    pub name: String,
    pub owner: UserId,
    pub status: i32,
    pub colour: i64,
    pub library: String,
}

/// Any member may add an AI, and change or remove their own. Other edits need the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum SetupEdit {
    SetTags(Vec<(String, String)>),
    RemoveTags(Vec<String>),
    AddAi(Ai),
    UpdateAi { name: String, status: i32, colour: i64 },
    RemoveAi(String),
    SetStartArea(u8, [i32; 4]),
    RemoveStartArea(u8),
    DisableUnits(Vec<String>),
    EnableUnits(Vec<String>),
    EnableAllUnits,
}

impl Setup {
    pub fn bytes(&self) -> usize {
        let tags = self.tags.iter().map(|(key, value)| key.len() + value.len());
        tags.chain(self.disabled_units.iter().map(String::len))
            .map(|bytes| bytes + ENTRY_BYTES)
            .sum()
    }

    /// Also corrects `edit` for passing on: sets an AI's owner, and drops tags that were not set.
    pub fn apply(
        &mut self,
        edit: &mut SetupEdit,
        user: UserId,
        is_host: bool,
    ) -> Result<(), Refusal> {
        let own_ai = |ais: &[Ai], name: &str| {
            let position =
                ais.iter().position(|ai| ai.name == name && (is_host || ai.owner == user));
            position.ok_or(Refusal::NoChanges)
        };
        match edit {
            SetupEdit::AddAi(ai) => {
                Refusal::NoChanges.unless(self.ais.iter().all(|other| other.name != ai.name))?;
                Refusal::TooMany.unless(self.ais.len() < AIS_MAX)?;
                Refusal::TooLarge.unless(ai.name.len() + ai.library.len() <= AI_TEXT_BYTES_MAX)?;
                ai.owner = user;
                self.ais.push(ai.clone());
            }
            SetupEdit::UpdateAi { name, status, colour } => {
                let index = own_ai(&self.ais, name)?;
                (self.ais[index].status, self.ais[index].colour) = (*status, *colour);
            }
            SetupEdit::RemoveAi(name) => _ = self.ais.remove(own_ai(&self.ais, name)?),
            _ if !is_host => return Err(Refusal::NotHost),
            SetupEdit::SetTags(tags) => self.tags.extend(tags.iter().cloned()),
            SetupEdit::RemoveTags(keys) => {
                keys.retain(|key| self.tags.remove(key).is_some());
                Refusal::NoChanges.unless(!keys.is_empty())?;
            }
            SetupEdit::SetStartArea(team, area) => _ = self.start_areas.insert(*team, *area),
            SetupEdit::RemoveStartArea(team) => {
                _ = self.start_areas.remove(team).ok_or(Refusal::NoChanges)?
            }
            SetupEdit::DisableUnits(units) => self.disabled_units.extend(units.iter().cloned()),
            SetupEdit::EnableUnits(units) => {
                units.iter().for_each(|unit| _ = self.disabled_units.remove(unit))
            }
            SetupEdit::EnableAllUnits => self.disabled_units.clear(),
        }
        Refusal::TooLarge.unless(self.bytes() <= SETUP_BYTES_MAX)
    }
}
