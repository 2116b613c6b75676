//! Bans an address, a range or a machine, and disconnects those who are using it.

use muster_model::{AuditAction, Caller, LogoutReason, Origin, Principal, Reply, Timestamp, query};

use crate::context::{Outcome, reply};
use crate::sessions::Scope;
use crate::{bans, sessions, store};

/// A time in the past lifts the ban.
pub fn ban(
    cx: &mut impl Scope,
    from: Caller,
    by: &Principal,
    origin: Origin,
    until: Timestamp,
) -> Outcome {
    let (now, reason) = (cx.clock(), AuditAction::shorten(&by.reason));
    let is_ban = until > now;
    let details =
        if is_ban { format!("{origin} {}", until.describe_as_end()) } else { origin.to_string() };
    store::audit(cx, from, by, origin.audit_action(is_ban), None, details);
    let change = query::BanOrigin { origin: origin.clone(), until, by: by.user(), reason, now };
    store::ask(cx, from, change, move |cx, verdict| {
        verdict?;
        reply(match apply(cx, vec![(origin, until)]) {
            (_, disconnected_count) if is_ban => Reply::OriginBanned { disconnected_count },
            (was_banned, _) => Reply::OriginUnbanned { was_banned },
        })
    })
}

/// For changes that the store has committed. Returns whether any of the origins was banned before,
/// and how many users were disconnected.
pub fn apply(cx: &mut impl Scope, changes: Vec<(Origin, Timestamp)>) -> (bool, usize) {
    let mut was_banned = false;
    for (origin, until) in changes {
        was_banned |= bans::set_origin_ban(cx, origin, until);
    }
    let is_caught = |id: &_| {
        let user = cx.presence().user(*id);
        let mut connections = user.connections.iter();
        !user.roles.is_staff()
            && connections
                .any(|(from, own)| bans::check_origin(cx, *from, own.machine.as_ref()).is_err())
    };
    let caught = Vec::from_iter(cx.presence().ids().filter(is_caught));
    caught.iter().for_each(|&user| sessions::expel(cx, user, LogoutReason::Banned));
    (was_banned, caught.len())
}
