//! The routes for accounts, presence and relationships.

use super::{FAILED, NO_LIST, NO_LISTS, Route, constant, handled, signed};
use crate::protocols::rlink::catalogues::Signed;
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{AvatarStat, Lib, ProfileInfo};
use crate::protocols::rlink::route_context::{RouteContext, SUCCESS, Step, answer, ask, order};
use crate::protocols::rlink::row::{EMPTY, Each, record, row};
use muster_model::{
    AdvertCommand, AdvertPresence, Command, Platform, ProfileCommand, ProfileQuery, RelationAction,
    Reply, UserKey,
};

pub const ROUTES: &[Route] = &[
    handled("/game/account/getProfileName", NO_LIST, |_, params| {
        list(ProfileQuery::Ids(params.users("profile_ids")))
    }),
    handled("/game/account/FindProfiles", NO_LIST, |_, params| {
        list(ProfileQuery::AliasPart(params.text("name")))
    }),
    handled("/game/account/FindProfilesByPlatformID", NO_LIST, find_by_platform),
    handled("/game/account/setAvatarMetadata", NO_LIST, set_metadata),
    constant("/game/account/setLanguage", SUCCESS),
    constant("/game/account/setCrossplayEnabled", SUCCESS),
    constant("/game/account/getProfileProperty", "[0,[]]"),
    handled("/game/leaderboard/setAvatarStatValues", NO_LISTS, set_avatar_stats),
    handled("/game/relationship/getRelationships", "[2,[],[],[],[],[],[],[]]", relationships),
    signed("/game/relationship/getPresenceData", Signed::Presence),
    handled("/game/relationship/setPresence", FAILED, |_, params| {
        order(AdvertCommand::SetPresence(params.number("presence_id")?))
    }),
    handled("/game/relationship/setPresenceProperty", FAILED, set_presence_property),
    handled("/game/relationship/ignore", NO_LISTS, ignore),
    handled("/game/relationship/clearRelationship", FAILED, |_, params| {
        order(relate(params, RelationAction::Unignore)?)
    }),
    handled("/game/playerreport/reportUser", "[2,0]", complain),
    constant("/game/chat/getChatChannels", "[0,[],100]"),
    handled("/game/chat/getOfflineMessages", "[2,[],[],[],[],[]]", offline_messages),
    constant("/game/chat/deleteOfflineMessage", SUCCESS),
];

record! {
    /// The other members of the user's advert are listed as recent players.
    Relationships(mates: &'a [AdvertPresence], lib: Lib) => row![
        0,
        EMPTY,
        EMPTY,
        EMPTY,
        EMPTY,
        Each(mates.iter().map(|mate| ProfileInfo(&mate.profile, Some(mate), lib))),
        EMPTY,
        EMPTY,
    ]
}

fn list(query: ProfileQuery) -> Option<Step> {
    ask(ProfileCommand::Find(query), |ctx, reply| {
        let Reply::Profiles(profiles) = reply else { return None };
        let rows = profiles.iter().map(|profile| ProfileInfo(profile, None, ctx.recipient.lib));
        answer(row![0, Each(rows)])
    })
}

fn find_by_platform(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let ids = params.list("platformIDs").into_iter().filter_map(|id| id.parse().ok());
    let names_of = |id| [Platform::Steam, Platform::Xbox].map(|platform| platform.account_name(id));
    let names = ids.take(ProfileQuery::NAMES_MAX / 2).flat_map(names_of);
    list(ProfileQuery::Names(names.collect()))
}

fn set_metadata(_: &mut RouteContext, params: &Params) -> Option<Step> {
    ask(ProfileCommand::SetMetadata(params.text("metaData")), |ctx, reply| {
        let Reply::Profiles(profiles) = reply else { return None };
        answer(row![0, ProfileInfo(profiles.first()?, None, ctx.recipient.lib)])
    })
}

fn set_avatar_stats(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let values = params.numbers("avatarStat_ids")?.into_iter().zip(params.numbers("values")?);
    ask(ProfileCommand::SetAvatarStats(values.collect()), |ctx, reply| {
        let Reply::AvatarStats(stats) = reply else { return None };
        let rows = || Each(stats.iter().map(AvatarStat));
        ctx.outbox.add(ctx.recipient.user, "AvatarStatsUpdatedMessage", [rows()]);
        answer(row![0, vec![0; stats.len()], rows()])
    })
}

fn relationships(_: &mut RouteContext, _: &Params) -> Option<Step> {
    ask(AdvertCommand::ListMates, |ctx, reply| {
        let Reply::Presences(mates) = reply else { return None };
        answer(Relationships(&mates, ctx.recipient.lib))
    })
}

fn set_presence_property(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let property = params.number("presencePropertyDef_id")?;
    order(AdvertCommand::SetPresenceProperty(property, params.text("value")))
}

fn relate(params: &Params, action: RelationAction) -> Option<Command> {
    Some(Command::Relate(UserKey::Id(params.user("targetProfileID")?), action))
}

fn ignore(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (target, command) =
        (params.user("targetProfileID")?, relate(params, RelationAction::Ignore)?);
    ask(ProfileCommand::Find(ProfileQuery::Ids(vec![target])), |_, reply| {
        let Reply::Profiles(mut profiles) = reply else { return None };
        let target = profiles.pop()?;
        ask(command, move |ctx, _| {
            answer(row![0, ProfileInfo(&target, None, ctx.recipient.lib), EMPTY])
        })
    })
}

fn complain(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (about, reason) =
        (params.user("reportee_profile_id")?, params.number("reportReason").unwrap_or(0));
    ask(
        Command::Complain { about: UserKey::Id(about), reason, comment: params.text("comment") },
        |_, reply| {
            let Reply::Count(number) = reply else { return None };
            answer([0, number])
        },
    )
}

fn offline_messages(ctx: &mut RouteContext, _: &Params) -> Option<Step> {
    answer(row![0, EMPTY, [(ctx.recipient.user.to_string(), EMPTY)], EMPTY, EMPTY, EMPTY])
}
