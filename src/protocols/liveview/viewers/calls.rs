//! Handles the RPCs that a viewer sends.

use std::time::Duration;

use uuid::Uuid;

use super::viewer::{Question, Viewer};
use super::{Audiences, Viewers};
use crate::protocols::liveview::mail::{LobbyId, Requester, Up, ViewerRequest};
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::settings::ViewerAge;
use crate::protocols::liveview::tokens::Token;
use crate::protocols::web::Web;
use muster_model::{
    ConnectionId, RecordingQuery, Refusal, Secret, Spectator, SpectatorAdminCommand,
    SpectatorCommand,
};
use muster_wire::rate_limit::RateLimit;
use muster_wire::vtgr::{Rpc, Value};
use muster_wire::websocket::CloseCode;

const CALLS: RateLimit = RateLimit::new(120, Duration::from_mins(1));
const WAITING_CALLS_MAX: usize = 32;
const CALL_BYTES_MAX: usize = 4096;

const NEEDS_LOGIN: &str = "Sign in to watch live";
pub const NEEDS_ADMIN: &str = "That needs the admin role";

/// An error is shown to the viewer as a banner.
type Verdict = Result<(), String>;

/// One call in progress.
struct Call<'a, 'w> {
    web: &'a mut Web<'w>,
    viewer: &'a mut Viewer,
    audiences: &'a mut Audiences,
    services: &'a mut Services,
    args: &'a [Value],
}

impl Viewers {
    pub(super) fn call(
        &mut self,
        web: &mut Web,
        id: ConnectionId,
        frame: &[u8],
        services: &mut Services,
    ) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        let call = Some(frame).filter(|frame| frame.len() <= CALL_BYTES_MAX);
        let Some(call) = call.and_then(|frame| serde_json::from_slice::<Rpc>(frame).ok()) else {
            return;
        };
        match (&*call.class_name, &*call.method) {
            ("Client", _) if call.id.as_ref() != Some(&viewer.name) => {}
            ("Client", "pong") => viewer.note_script_ran(web),
            ("Client", "cancelRequestReplayLobbies") => {
                viewer.calls.retain(|call| call.method != "requestReplayLobbies");
                if matches!(viewer.question, Some(Question::Search)) {
                    viewer.question = Some(Question::Other);
                }
            }
            _ if viewer.calls.len() >= WAITING_CALLS_MAX => {
                web.close(id, CloseCode::POLICY_VIOLATION)
            }
            _ => {
                viewer.calls.push_back(call);
                self.run_calls(web, id, services);
            }
        }
    }

    /// Runs calls in order: each waits until the home has answered those before it.
    pub(super) fn run_calls(&mut self, web: &mut Web, id: ConnectionId, services: &mut Services) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        while viewer.question.is_none()
            && let Some(Rpc { class_name, method, args, .. }) = viewer.calls.pop_front()
        {
            let paid = Refusal::TooManyAttempts
                .unless(CALLS.try_take(1, &mut viewer.paid_until, web.io.now))
                .map_err(|refusal| refusal.to_string());
            let call = Call { web, viewer, audiences: &mut self.audiences, services, args: &args };
            if let Err(message) = paid.and_then(|()| call.run(&class_name, &method)) {
                viewer.refuse(web, &message);
            }
        }
    }
}

impl<'a> Call<'a, '_> {
    fn run(mut self, class: &str, method: &str) -> Verdict {
        match (class, method) {
            ("Client", "setUser") => {
                if self.viewer.age == ViewerAge::Chunks {
                    self.viewer.age = ViewerAge::Current;
                }
                self.identify(Question::User)
            }
            ("Client", "setAlphaKey") => {
                self.viewer.age = ViewerAge::Chunks;
                self.identify(Question::AlphaKey)
            }
            ("Client", "unsubscribeFromLiveLobbyList") => {
                self.viewer.follows_list = false;
                Ok(())
            }
            ("Client", "subscribe") => self.subscribe(),
            ("Client", "enableRecordLobby") => self.join(ViewerRequest::Record),
            ("Application", "requestJoinLobby" | "requestJoinPrivateLobby") => {
                self.join(ViewerRequest::Join)
            }
            ("Client", "requestReplayLobbies") => self.search(),
            ("Client", "replayGame") => self.text(0).parse().map_or(Ok(()), |id| {
                let query = RecordingQuery { id: Some(id), ..Default::default() };
                self.find(Question::Replay(id), query)
            }),
            ("Application", "genNewAlphaKey") => self.invite(),
            ("Client", "kickUser") => self.kick(),
            ("Client", "adminSearchUsers") => self.administer(
                Question::UserSearch,
                SpectatorAdminCommand::FindUser(self.text(0).to_owned()),
            ),
            // Scripts can read a viewer's token, so it must not be able to change roles.
            ("Client", "adminSetUserScopes") => {
                Err("Roles are set with `muster admin grant`".to_owned())
            }
            ("Client", "requestAutoJoinTokenFor") => {
                Err("This server issues no auto-join tokens".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn text(&self, index: usize) -> &'a str {
        self.args.get(index).and_then(Value::as_str).unwrap_or_default()
    }

    fn ask(&mut self, question: Question, command: SpectatorCommand) -> Verdict {
        self.viewer.ask(self.web, question, command, self.services);
        Ok(())
    }

    fn pay_for_address(&self) -> Verdict {
        let is_admitted =
            self.services.settings.costly_calls.admit(self.viewer.peer.address, self.web.io.now);
        is_admitted.then_some(()).ok_or_else(|| Refusal::TooManyAttempts.to_string())
    }

    fn identify(&mut self, question: fn(Token) -> Question) -> Verdict {
        let token = Token::read(self.text(0));
        self.ask(question(token.clone()), SpectatorCommand::Identify(token.pass))
    }

    fn check_may_watch(&mut self, lobby: &str) -> Verdict {
        self.viewer.login.as_ref().ok_or(NEEDS_LOGIN)?;
        if self.services.is_congested(self.services.owner(lobby), self.web.io.now) {
            Err(Refusal::Busy.to_string())
        } else {
            Ok(())
        }
    }

    fn request(&mut self, lobby: &LobbyId, request: ViewerRequest, password: Option<Secret>) {
        let (viewer, sees_private) = (self.viewer.peer.id, self.viewer.sees_private());
        let requester = Requester { viewer, sees_private, password };
        self.services.send_up(lobby, Up::Request(lobby.clone(), request, requester));
    }

    fn subscribe(&mut self) -> Verdict {
        let lobby = LobbyId::from(self.text(0));
        self.check_may_watch(&lobby)?;
        // A repeated subscription is left as it is, so that the viewer misses no batch.
        if self.viewer.subscription.as_ref().is_none_or(|(old, _)| *old != lobby) {
            self.audiences.unsubscribe(self.viewer, self.services);
            self.viewer.subscription = Some((lobby.clone(), false));
        }
        self.request(&lobby, ViewerRequest::Subscribe, self.viewer.password_for(&lobby));
        Ok(())
    }

    fn join(&mut self, request: ViewerRequest) -> Verdict {
        let lobby = LobbyId::from(self.text(0));
        self.check_may_watch(&lobby)?;
        let password = Some(self.text(1)).filter(|text| !text.is_empty()).map(Secret::new);
        if let Some(password) = &password {
            self.pay_for_address()?;
            self.viewer.password = Some((lobby.clone(), password.clone()));
            if self.viewer.subscription == Some((lobby.clone(), false))
                && !self.viewer.sees_private()
            {
                self.viewer.refuse_at = None;
                self.request(&lobby, ViewerRequest::Subscribe, Some(password.clone()));
            }
        }
        self.request(&lobby, request, password);
        Ok(())
    }

    fn search(&mut self) -> Verdict {
        self.pay_for_address()?;
        let id = Some(self.text(0)).filter(|id| !id.is_empty());
        let id = id.map(|id| id.parse().unwrap_or(Uuid::nil()));
        let [lobby_name, player_name, host_name] =
            [1, 2, 3].map(|index| self.text(index).to_owned());
        let [from_millis, to_millis] = [4, 5].map(|index| {
            self.args.get(index)?.as_f64().map(|time| time as i64).filter(|&time| time != 0)
        });
        let before = to_millis.map(|time| (time, Uuid::max()));
        let query = RecordingQuery {
            id,
            lobby_name,
            player_name,
            host_name,
            from_millis,
            before,
            ..Default::default()
        };
        self.find(Question::Search, query)
    }

    fn find(&mut self, question: Question, query: RecordingQuery) -> Verdict {
        let reader = self.viewer.login.as_ref().map(|(one, _)| one.reader()).unwrap_or_default();
        let query = RecordingQuery { reader, ..query };
        self.ask(question, SpectatorCommand::Search(query))
    }

    fn invite(&mut self) -> Verdict {
        let (key, least) = (Token::read(self.text(0)).pass, Spectator::GUEST_KEY_CHARACTERS_MIN);
        if key.text().chars().count() < least {
            return Err(format!("A key needs at least {least} characters"));
        }
        let (pass, command) =
            (Token::read(self.text(1)).pass, SpectatorAdminCommand::Invite(key.clone()));
        self.ask(Question::Invitation(key), SpectatorCommand::Administer(pass, command))
    }

    fn admin_pass(&self) -> Result<Secret, &'static str> {
        let login = self.viewer.login.clone().filter(|(one, _)| one.is_admin());
        login.map(|(_, pass)| pass).ok_or(NEEDS_ADMIN)
    }

    fn administer(&mut self, question: Question, command: SpectatorAdminCommand) -> Verdict {
        self.ask(question, SpectatorCommand::Administer(self.admin_pass()?, command))
    }

    fn kick(&mut self) -> Verdict {
        self.admin_pass()?;
        let (lobby, _) =
            self.viewer.subscription.clone().ok_or("Subscribe to the player's lobby first")?;
        self.check_may_watch(&lobby)?;
        let player = self.text(0);
        if player.is_empty() || !player.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Refusal::NoUser.to_string());
        }
        self.services.send_up(&lobby, Up::Kick(lobby.clone(), player.to_owned()));
        Ok(())
    }
}
