//! Item loadouts. They are kept among the account's settings, and a session's calls come one at a
//! time, so nothing changes them between a read and the write that follows.

use serde::{Deserialize, Serialize};

use super::{NO_LIST, NO_LISTS, Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::row::{EMPTY, Each, record, row};
use crate::protocols::rlink::visit::{Step, Visit, answer, ask};
use muster_model::{AccountCommand, Command, JsonObject, Reply, UserId};

const SETTINGS_KEY: &str = "rlink_loadouts";
/// Clients are told so at login.
const LOADOUTS_MAX: usize = 50;
const NAME_BYTES_MAX: usize = 128;

pub const ROUTES: &[Route] = &[
    handled("/game/item/getItemLoadouts", list, NO_LIST),
    handled("/game/item/createItemLoadout", |visit, params| save(visit, params, None), NO_LIST),
    handled(
        "/game/item/updateItemLoadout",
        |visit, params| save(visit, params, Some(index(params)?)),
        NO_LIST,
    ),
    handled("/game/item/equipItemLoadout", equip, NO_LISTS),
];

/// Its form is stored. None is ever deleted, so its id is its place in the list, from 1.
#[derive(Serialize, Deserialize)]
pub struct Loadout {
    name: String,
    kind: i32,
}

record! {
    /// Inventories are empty, and so is the list of its items.
    LoadoutRow(index: usize, owner: UserId, loadout: &'a Loadout) => row![index + 1, owner, &loadout.name, loadout.kind, "[]"]
}

fn index(params: &Params) -> Option<usize> {
    params.number::<usize>("id")?.checked_sub(1)
}

fn with_loadouts(
    then: impl FnOnce(UserId, Vec<Loadout>) -> Option<Step> + 'static,
) -> Option<Step> {
    ask(Command::Account(AccountCommand::GetSettings), |visit, reply| {
        let Reply::Settings(settings) = reply else { return None };
        let stored =
            settings.entries().get(SETTINGS_KEY).map(|own| serde_json::from_str(own.get()));
        then(visit.viewer.user, stored.transpose().ok()?.unwrap_or_default())
    })
}

fn list(_: &mut Visit, _: &Params) -> Option<Step> {
    with_loadouts(|user, all| {
        answer(row![
            0,
            Each(all.iter().enumerate().map(|(index, one)| LoadoutRow(index, user, one)))
        ])
    })
}

fn equip(_: &mut Visit, params: &Params) -> Option<Step> {
    let index = index(params)?;
    with_loadouts(move |user, all| answer(row![0, LoadoutRow(index, user, all.get(index)?), EMPTY]))
}

/// With no `index`, it is a new one.
fn save(visit: &mut Visit, params: &Params, index: Option<usize>) -> Option<Step> {
    let loadout = Loadout { name: params.text("name"), kind: params.number("type").unwrap_or(0) };
    let locations = &visit.viewer.settings.catalogues.item_locations;
    let is_location = |&id: &i64| locations.iter().any(|location| location[0] == id);
    if loadout.name.len() > NAME_BYTES_MAX
        || !params.numbers("itemOrLocIDs")?.iter().all(is_location)
    {
        return None;
    }
    with_loadouts(move |user, mut all| {
        match index {
            Some(index) => *all.get_mut(index)? = loadout,
            None if all.len() < LOADOUTS_MAX => all.push(loadout),
            None => return None,
        }
        let index = index.unwrap_or(all.len() - 1);
        let patch = JsonObject::new(&serde_json::json!({ SETTINGS_KEY: all }));
        ask(Command::Account(AccountCommand::MergeSettings(patch)), move |_, _| {
            answer(row![0, LoadoutRow(index, user, &all[index])])
        })
    })
}
