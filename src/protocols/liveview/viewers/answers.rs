//! Sends a viewer the home's answers to its calls.

use serde_json::json;

use super::calls::NEEDS_ADMIN;
use super::viewer::{Question, Viewer};
use super::{Audiences, RECHECK_INTERVAL, Viewers};
use crate::protocols::liveview::downloads::Delivery;
use crate::protocols::liveview::files::Source;
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::settings::ViewerAge;
use crate::protocols::liveview::tokens::{self, Token};
use crate::protocols::recordings::shown_info;
use crate::protocols::web::Web;
use muster_model::{ConnectionId, Refusal, Reply, Secret, Spectator, SpectatorCommand};
use muster_wire::vtgr::{CHUNK_BYTES_MAX, DATA_NAME};

impl Viewers {
    pub fn has(&self, id: ConnectionId) -> bool {
        self.viewers.contains_key(&id)
    }

    pub fn answer(
        &mut self,
        web: &mut Web,
        id: ConnectionId,
        result: Result<Reply, Refusal>,
        services: &mut Services,
    ) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        let Some(question) = viewer.question.take() else { return };
        let mut log_in = |viewer: &mut Viewer, login| {
            viewer.recheck_at = web.io.now + RECHECK_INTERVAL;
            set_login(viewer, login, &mut self.audiences, services)
        };
        match (question, result) {
            (Question::User(token), Ok(Reply::Spectator(holder))) => {
                log_in(viewer, Some((holder.clone(), token.pass.clone())));
                refresh(web, viewer, &holder, token, services);
            }
            (Question::AlphaKey(token), Ok(Reply::Spectator(holder))) => {
                log_in(viewer, Some((holder, token.pass)));
                viewer.tell(web, "alphaAuthResult", [true.into()]);
            }
            (Question::Recheck, Ok(Reply::Spectator(holder))) => {
                log_in(viewer, viewer.login.clone().map(|(_, pass)| (holder, pass)))
            }
            (
                Question::User(_) | Question::Recheck,
                Err(Refusal::BadToken | Refusal::Banned | Refusal::BannedOrigin),
            ) => {
                log_in(viewer, None);
                viewer.tell(web, "invalidateToken", []);
            }
            (Question::AlphaKey(_), Err(_)) => {
                log_in(viewer, None);
                viewer.tell(web, "alphaAuthResult", [false.into()]);
            }
            (Question::Renewal, Ok(Reply::Pass { holder, code, expires_at })) => {
                let token = tokens::write(&holder, &code, web.clock(), expires_at);
                viewer.tell(web, "newToken", [token.into()])
            }
            // A failed recheck or renewal is tried again later.
            (Question::Recheck | Question::Renewal, _) => {}
            (Question::Search, Ok(Reply::Recordings(found))) => {
                viewer.allow(web, found.iter().map(|one| one.info.len()).sum());
                let infos = found.iter().filter_map(shown_info);
                infos.for_each(|info| viewer.tell(web, "replayLobbyInfo", [info]));
            }
            (Question::Replay(recording), Ok(Reply::Recordings(found))) => {
                if let Some(recordings) =
                    services.settings.recordings.clone().filter(|_| !found.is_empty())
                {
                    let delivery = match viewer.age {
                        ViewerAge::Current => Delivery::Header,
                        ViewerAge::Slices => Delivery::Slices,
                        ViewerAge::Chunks => Delivery::Chunks,
                    };
                    // This viewer is sent whole chunks, so its backlog must have room for one.
                    if viewer.age == ViewerAge::Chunks {
                        viewer.allowance = CHUNK_BYTES_MAX;
                    }
                    let source = Source::Entry(recordings, recording, DATA_NAME.to_owned());
                    let delivery = delivery(viewer.name.clone());
                    services.downloads.start(web, viewer.peer, source, delivery);
                }
            }
            (Question::Invitation(key), Ok(_)) => {
                viewer.tell(web, "createAlphaKey", [key.text().into()])
            }
            (Question::UserSearch, Ok(Reply::Spectator(user))) => {
                viewer.tell(web, "adminSearchUsersResult", [json!([tokens::describe(&user)])])
            }
            (Question::UserSearch, Err(Refusal::NoUser)) => {
                viewer.tell(web, "adminSearchUsersResult", [json!([])])
            }
            (_, Err(Refusal::BadToken)) => viewer.refuse(web, NEEDS_ADMIN),
            (_, Err(refusal)) => viewer.refuse(web, &refusal.to_string()),
            (_, Ok(_)) => {}
        }
        self.run_calls(web, id, services);
    }
}

/// Changes the login. A subscription ends if the rights that may have granted it are gone.
fn set_login(
    viewer: &mut Viewer,
    login: Option<(Spectator, Secret)>,
    audiences: &mut Audiences,
    services: &mut Services,
) {
    let saw_private = viewer.sees_private();
    viewer.login = login;
    if viewer.login.is_none() || saw_private && !viewer.sees_private() {
        audiences.unsubscribe(viewer, services);
    }
}

fn refresh(
    web: &mut Web,
    viewer: &mut Viewer,
    holder: &Spectator,
    token: Token,
    services: &mut Services,
) {
    let now = web.clock();
    if holder.is_guest {
        return;
    }
    if token.is_ending(now) {
        viewer.ask(web, Question::Renewal, SpectatorCommand::Renew(token.pass), services);
    } else if !token.has_scopes_of(holder) {
        let rewritten = tokens::write(holder, &token.pass, now, token.expires_at);
        viewer.tell(web, "newToken", [rewritten.into()]);
    }
}
