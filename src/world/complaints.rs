//! Files one player's complaint about another, with the chat that shows what happened.

use muster_model::{Caller, Complaint, Refusal, Reply, UserKey, query};

use crate::chat::{self, Scope};
use crate::context::{Outcome, reply};
use crate::{presence, store};

const COMMENT_BYTES_MAX: usize = 2048;

pub fn file(
    cx: &mut impl Scope,
    from: Caller,
    about: UserKey,
    reason: i32,
    mut comment: String,
) -> Outcome {
    cx.presence().login_of(from)?;
    comment.truncate(comment.floor_char_boundary(COMMENT_BYTES_MAX));
    presence::find_user(cx, from, about, move |cx, by, about| {
        Refusal::TargetIsSelf.unless(by != about.id)?;
        let chat = chat::quote(cx, by, about.id);
        let complaint = Complaint { by, about: about.id, reason, comment, at: cx.clock() };
        store::ask(cx, from, query::Complain { complaint, chat }, |_, number| {
            reply(Reply::Count(number?))
        })
    })
}
