//! `/game/party/` and `/game/invitation/`. Despite the name, they apply to any advert.

use super::{FAILED, Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::UNKNOWN;
use crate::protocols::rlink::route_context::{RouteContext, Step, order};
use muster_model::{AdvertChat, AdvertCommand, PeerRole, UserId};

pub const ROUTES: &[Route] = &[
    handled("/game/party/peerAdd", FAILED, |ctx, params| {
        order(AdvertCommand::AddPeers(number(params)?, roles(ctx, params)?))
    }),
    handled("/game/party/peerUpdate", FAILED, |ctx, params| {
        order(AdvertCommand::UpdatePeers(number(params)?, roles(ctx, params)?))
    }),
    handled("/game/party/updateHost", FAILED, |_, params| {
        order(AdvertCommand::ClaimHost(number(params)?))
    }),
    handled("/game/party/sendMatchChat", FAILED, say),
    handled("/game/invitation/extendInvitation", FAILED, invite),
    handled("/game/invitation/replyToInvitation", FAILED, answer_invitation),
    handled("/game/invitation/cancelInvitation", FAILED, cancel_invitation),
];

fn number(params: &Params) -> Option<u32> {
    params.number("match_id")
}

/// Clients may leave out whole lists. The missing values count as unknown.
fn roles(ctx: &RouteContext, params: &Params) -> Option<Vec<(UserId, PeerRole)>> {
    let (users, races, teams) =
        (params.users("profile_ids"), params.numbers("race_ids")?, params.numbers("teamIDs")?);
    let bystanders = params.list("isNonParticipants");
    let role = |index: usize| PeerRole {
        race: ctx.recipient.settings.catalogues.race_or_unknown(races.get(index).copied()),
        team: teams.get(index).copied().unwrap_or(UNKNOWN),
        is_playing: bystanders.get(index).is_none_or(|flag| flag != "1"),
    };
    Some(users.iter().enumerate().map(|(index, &user)| (user, role(index))).collect())
}

fn say(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (text, kind) = (params.text("message"), params.number("messageTypeID").unwrap_or(0));
    let chat =
        AdvertChat { number: number(params)?, text, kind, metadata: params.text("metadata") };
    let to = Some(params.users("to_profile_ids")).filter(|to| !to.is_empty());
    order(AdvertCommand::Say { chat, to })
}

fn invite(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (number, user) = (params.number("gatheringid")?, params.user("inviteeid")?);
    order(AdvertCommand::Invite { number, user, password: params.secret("gatheringpassword") })
}

/// Clients have been seen to send 0 on accepting, so an answer never cancels the invitation.
fn answer_invitation(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let (number, inviter) = (params.number("gatheringid")?, params.user("inviterid")?);
    let mut answer = params.number("invitationreply")?;
    if ctx.recipient.settings.translate_invitation_reply {
        answer = i32::from(answer == 0);
    }
    order(AdvertCommand::AnswerInvitation { number, inviter, answer })
}

fn cancel_invitation(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (number, user) = (params.number("gatheringid")?, params.user("inviteeid")?);
    order(AdvertCommand::CancelInvitation { number, user })
}
