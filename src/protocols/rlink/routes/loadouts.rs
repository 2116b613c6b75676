//! The routes for item loadouts, which are stored among the account's settings.

use serde::{Deserialize, Serialize};

use super::{NO_LIST, NO_LISTS, Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::route_context::{RouteContext, Step, answer, ask};
use crate::protocols::rlink::row::{EMPTY, Each, record, row};
use muster_model::{AccountCommand, Command, JsonObject, Reply, UserId};

const SETTINGS_KEY: &str = "rlink_loadouts";
/// Clients are told this limit at login.
const LOADOUTS_MAX: usize = 50;
const NAME_BYTES_MAX: usize = 128;

pub const ROUTES: &[Route] = &[
    handled("/game/item/getItemLoadouts", NO_LIST, list),
    handled("/game/item/createItemLoadout", NO_LIST, |ctx, params| save(ctx, params, None)),
    handled("/game/item/updateItemLoadout", NO_LIST, |ctx, params| {
        save(ctx, params, Some(index(params)?))
    }),
    handled("/game/item/equipItemLoadout", NO_LISTS, equip),
];

/// Stored as JSON. Loadouts are never deleted, so an id is a position in the list, from 1. A
/// session runs one call at a time, so reading the list and writing it back needs no lock.
#[derive(Serialize, Deserialize)]
pub struct Loadout {
    name: String,
    kind: i32,
}

record! {
    /// Inventories are empty, so a loadout lists no items.
    LoadoutRow(index: usize, owner: UserId, loadout: &'a Loadout) => row![index + 1, owner, &loadout.name, loadout.kind, "[]"]
}

fn index(params: &Params) -> Option<usize> {
    params.number::<usize>("id")?.checked_sub(1)
}

fn with_loadouts(
    then: impl FnOnce(UserId, Vec<Loadout>) -> Option<Step> + 'static,
) -> Option<Step> {
    ask(Command::Account(AccountCommand::GetSettings), |ctx, reply| {
        let Reply::Settings(settings) = reply else { return None };
        let stored =
            settings.entries().get(SETTINGS_KEY).map(|text| serde_json::from_str(text.get()));
        then(ctx.recipient.user, stored.transpose().ok()?.unwrap_or_default())
    })
}

fn list(_: &mut RouteContext, _: &Params) -> Option<Step> {
    with_loadouts(|user, all| {
        let rows = all.iter().enumerate().map(|(index, one)| LoadoutRow(index, user, one));
        answer(row![0, Each(rows)])
    })
}

fn equip(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let index = index(params)?;
    with_loadouts(move |user, all| answer(row![0, LoadoutRow(index, user, all.get(index)?), EMPTY]))
}

/// With no `index`, adds a new loadout.
fn save(ctx: &mut RouteContext, params: &Params, index: Option<usize>) -> Option<Step> {
    let loadout = Loadout { name: params.text("name"), kind: params.number("type").unwrap_or(0) };
    let locations = &ctx.recipient.settings.catalogues.item_locations;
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
