//! The routes for items, achievements, challenges, clans and news. They serve only catalogues.

use super::{FAILED, NO_LIST, NO_LISTS, Route, constant, handled, open, signed};
use crate::protocols::rlink::catalogues::Signed;
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::route_context::{RouteContext, SUCCESS, Step, answer};
use crate::protocols::rlink::row::{EMPTY, Each, row};

const NONE: &str = "[0,[]]";
const TWICE_NONE: &str = "[0,[],[]]";
const PROFILES_MAX: usize = 100;

pub const ROUTES: &[Route] = &[
    signed("/game/Achievement/getAvailableAchievements", Signed::Achievements),
    handled("/game/Achievement/getAchievements", NO_LIST, achievements),
    handled("/game/achievement/grantAchievement", "[2,0]", |ctx, _| answer(row![2, ctx.clock])),
    constant("/game/achievement/syncStats", SUCCESS),
    constant("/game/achievement/applyOfflineUpdates", TWICE_NONE),
    constant("/game/leaderboard/applyOfflineUpdates", TWICE_NONE),
    open(signed("/game/Challenge/getChallenges", Signed::Challenges)),
    constant("/game/Challenge/getChallengeProgress", NONE),
    constant("/game/Challenge/getChallengeProgressByProfileID", NONE),
    constant("/game/challenge/updateProgressBatched", SUCCESS),
    constant("/game/CommunityEvent/getAvailableCommunityEvents", "[0,[],[],[],[],[],[]]"),
    open(constant("/game/news/getNews", TWICE_NONE)),
    open(constant("/game/msstore/getStoreTokens", r#"[0,null,""]"#)),
    signed("/game/item/getItemDefinitionsJson", Signed::ItemDefinitions),
    open(signed("/game/item/getItemBundleItemsJson", Signed::ItemBundles)),
    signed("/game/item/getLevelRewardsTableJson", Signed::LevelRewards),
    handled("/game/item/getInventoryByProfileIDs", NO_LISTS, inventories),
    constant("/game/item/getItemPrices", "[0,[],0,[]]"),
    constant("/game/item/getScheduledSaleAndItems", "[0,[],[],0]"),
    constant("/game/item/getPersonalizedSaleItems", TWICE_NONE),
    constant("/game/item/signItems", r#"[2,""]"#),
    constant("/game/item/moveItem", NO_LISTS),
    constant("/game/item/detachItems", NO_LISTS),
    constant("/game/item/updateItemAttributes", NO_LISTS),
    constant("/game/clan/find", NONE),
    constant("/game/clan/getClan", NONE),
    constant("/game/clan/create", "[2,null,null,[]]"),
    constant("/game/clan/apply", FAILED),
    constant("/game/clan/disband", FAILED),
    constant("/game/clan/update", r#"[2,[0,"","","","","",0,0,0,"","",0]]"#),
    constant("/game/clan/getClanInfoFull", r#"[2,[0,"","","","","",0,0,0,"","",0,[],[]]]"#),
];

fn profile_ids(params: &Params) -> Vec<u32> {
    params.ids("profileIDs").into_iter().filter(|&id| id != 0).take(PROFILES_MAX).collect()
}

/// The lists must stay empty: an Xbox client really unlocks whatever is listed.
fn achievements(_: &mut RouteContext, params: &Params) -> Option<Step> {
    answer(row![0, Each(profile_ids(params).iter().map(|id| (id, EMPTY)))])
}

fn inventories(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let locations = &ctx.recipient.settings.catalogues.item_locations;
    let ids = Vec::from_iter(profile_ids(params).iter().map(u32::to_string));
    let items = Each(ids.iter().map(|id| (id, EMPTY)));
    answer(row![0, items, Each(ids.iter().map(|id| (id, locations)))])
}
