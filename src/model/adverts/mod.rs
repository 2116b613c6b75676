//! Adverts: gatherings of players whose game talks through a relay that the server only names.
//!
//! They are not lobbies, because an advert outlives its host, has no slots or secrets, and may
//! stand for a party. Parties, queues, matches and results are the same as everyone's.

mod attendance;
mod automatch;
mod invitations;
mod matches;
mod membership;
mod resume;
mod view;
mod visitors;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::attendance::Attendance;
pub use self::automatch::{Automatch, Poll, PollAnswer};
use self::invitations::Invitation;
pub use self::matches::AdvertDetails;
pub use self::resume::{AdvertRecord, VisitorRecord};
pub use self::view::{
    AdvertFilter, AdvertSettings, AdvertView, Peer, PeerRole, RelaySite, Tags, VisitorPresence,
};
use self::visitors::Visitor;
use super::credentials::Secret;
use super::ids::{MatchId, PartyId, UserId};
use super::input::Caller;
use super::lobbies::MatchRecord;
use super::operator::{Gathering, GatheringMember};
use super::output::{Push, Reply};
use super::profiles::Profile;
use super::refusal::Refusal;
use super::results::Claim;
use super::rules::Game;
use super::throttle::costs;
use super::world::{DONE, Outcome, World};

const LISTED_MAX: usize = 500;
const LAN_REGIONS_MAX: usize = 64;

/// An advert is named by its number. Only `Find` needs no login.
#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertCommand {
    Find(Box<AdvertFilter>),
    Get(Vec<u32>),
    /// `party` must exist if it is given.
    Host {
        settings: Box<AdvertSettings>,
        site: RelaySite,
        role: PeerRole,
        is_party: bool,
        party: Option<u32>,
    },
    /// For the host of a match that a queue has made, this also creates its advert.
    Update(u32, Box<AdvertSettings>),
    SetState(u32, i32),
    /// Its match's result, also after the advert has gone.
    Report(u32, Claim),
    SetTags(u32, Tags),
    SetPlatformSession(u32, u64),
    Join {
        number: u32,
        version: String,
        password: Secret,
        role: PeerRole,
    },
    Leave(u32),
    AddPeers(u32, Vec<(UserId, PeerRole)>),
    UpdatePeers(u32, Vec<(UserId, PeerRole)>),
    ClaimHost(u32),
    Observe {
        number: u32,
        version: String,
        password: Secret,
    },
    StopObserving(u32),
    /// With no list, to the other peers.
    Say {
        chat: AdvertChat,
        to: Option<Vec<UserId>>,
    },
    Invite {
        number: u32,
        user: UserId,
        password: Secret,
    },
    AnswerInvitation {
        number: u32,
        inviter: UserId,
        answer: i32,
    },
    CancelInvitation {
        number: u32,
        user: UserId,
    },
    SetPresence(i32),
    /// An empty value clears it.
    SetPresenceProperty(i32, String),
    /// Those who share an advert with the caller.
    ListMates,
    /// Joins queues, or stays in them.
    Poll(Box<Poll>),
    /// With `is_final`, the caller says that it has its match.
    StopPolling {
        is_final: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AdvertChat {
    pub number: u32,
    pub text: String,
    /// This and the next are the game's own.
    pub kind: i32,
    pub metadata: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AdvertEvent {
    Presence(VisitorPresence),
    PlatformSessionSet(Arc<AdvertView>),
    Started(Arc<AdvertView>),
    Said(UserId, AdvertChat),
    Invited {
        number: u32,
        by: Arc<Profile>,
        password: Secret,
    },
    InvitationAnswered {
        number: u32,
        by: Arc<Profile>,
        answer: i32,
    },
    InvitationCancelled {
        number: u32,
        by: Arc<Profile>,
    },
    /// Its advert now exists.
    Matched(Arc<Automatch>),
}

#[derive(Debug)]
struct Advert {
    id: MatchId,
    view: Arc<AdvertView>,
    party: Option<PartyId>,
    automatch: Option<Arc<Automatch>>,
    attendance: Attendance,
    /// Once its match has started or is taken as played. Until then there is nothing to report.
    record: Option<MatchRecord>,
    /// Oldest first.
    invitations: Vec<Invitation>,
}

#[derive(Debug, Default)]
pub(super) struct Adverts {
    by_number: BTreeMap<u32, Advert>,
    pub visitors: FxHashMap<UserId, Visitor>,
}

impl Advert {
    /// Numbers are easy to guess. Whoever has one can join a hidden advert that has no password, and
    /// so may see it.
    fn is_shown_to(&self, user: UserId) -> bool {
        let settings = &self.view.settings;
        settings.is_visible
            || self.view.is_watchable()
            || settings.password.text().is_empty() && !settings.is_passworded
            || self.view.peer(user).is_some()
            || self.has_invited(user)
            || self.automatch.as_ref().is_some_and(|own| own.role_of(user).is_some())
    }

    fn edit(&mut self) -> &mut AdvertView {
        Arc::make_mut(&mut self.view)
    }
}

impl Adverts {
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    fn get(&mut self, number: u32) -> Result<&mut Advert, Refusal> {
        self.by_number.get_mut(&number).ok_or(Refusal::NoLobby)
    }

    fn joined_by(&mut self, user: UserId, number: u32) -> Result<&mut Advert, Refusal> {
        let advert = self.get(number)?;
        Refusal::NotInLobby.unless(advert.view.peer(user).is_some()).map(|()| advert)
    }

    fn hosted_by(&mut self, user: UserId, number: u32) -> Result<&mut Advert, Refusal> {
        let advert = self.get(number)?;
        Refusal::NotHost.unless(advert.view.host() == user).map(|()| advert)
    }

    fn visitor(&mut self, user: UserId) -> Result<&mut Visitor, Refusal> {
        self.visitors.get_mut(&user).ok_or(Refusal::Offline)
    }
}

impl World {
    fn find_adverts(
        &mut self,
        filter: &AdvertFilter,
        seeker: Option<UserId>,
    ) -> Result<Vec<Arc<AdvertView>>, Refusal> {
        view::check_tags(&filter.tags)?;
        Refusal::TooMany
            .unless(filter.lan_regions.as_ref().is_none_or(|all| all.len() <= LAN_REGIONS_MAX))?;
        self.add_cost(
            costs::SCANNED_ITEM * (self.adverts.count() * (1 + filter.tags.len())) as u32,
        );
        let mut fitting = (self.adverts.by_number.values())
            .filter(|advert| advert.party.is_none())
            .map(|advert| &advert.view)
            .filter(|view| {
                filter.admits(view) && seeker.is_none_or(|user| view.peer(user).is_none())
            });
        let ordered = std::iter::from_fn(|| {
            if filter.newest_first { fitting.next_back() } else { fitting.next() }
        });
        Ok((self.order_fairly(ordered, |view| Some(view.host())).into_iter())
            .skip(filter.skipped)
            .take(filter.count.unwrap_or(LISTED_MAX).min(LISTED_MAX))
            .cloned()
            .collect())
    }

    pub(super) fn run_advert(&mut self, from: Caller, command: AdvertCommand) -> Outcome {
        let user = self.presence.user_behind(from);
        let shown = |view| Ok(Reply::Advert(view).into());
        match command {
            AdvertCommand::Find(filter) => {
                return Ok(Reply::Adverts(self.find_adverts(&filter, user.ok())?).into());
            }
            AdvertCommand::Get(numbers) => {
                let user = user?;
                let adverts = numbers
                    .iter()
                    .take(Profile::FOUND_MAX)
                    .filter_map(|number| self.adverts.by_number.get(number))
                    .filter(|advert| advert.is_shown_to(user));
                return Ok(
                    Reply::Adverts(adverts.map(|advert| advert.view.clone()).collect()).into()
                );
            }
            AdvertCommand::Host { settings, site, role, is_party, party } => {
                party.map(|number| self.adverts.get(number)).transpose()?;
                return shown(self.host_advert(user?, *settings, site, role, is_party)?);
            }
            AdvertCommand::Update(number, settings) => {
                return shown(self.update_advert(user?, number, *settings)?);
            }
            AdvertCommand::SetState(number, state) => {
                return self.set_advert_state(from, user?, number, state);
            }
            AdvertCommand::Report(number, claim) => {
                return self.report_advert(from, user?, number, claim);
            }
            AdvertCommand::SetTags(number, tags) => {
                view::check_tags(&tags)?;
                self.adverts.hosted_by(user?, number)?.edit().tags = Arc::new(tags);
            }
            AdvertCommand::SetPlatformSession(number, session) => {
                self.set_platform_session(user?, number, session)?
            }
            AdvertCommand::Join { number, version, password, role } => {
                return shown(self.join_advert(user?, number, &version, &password, role)?);
            }
            AdvertCommand::Leave(number) => self.ask_to_leave(user?, number)?,
            AdvertCommand::AddPeers(number, peers) => self.add_peers(user?, number, peers)?,
            AdvertCommand::UpdatePeers(number, peers) => {
                self.update_peers(user?, number, &peers)?
            }
            // The longest-standing peer hosts from the moment that the one before leaves.
            AdvertCommand::ClaimHost(number) => _ = self.adverts.hosted_by(user?, number)?,
            AdvertCommand::Observe { number, version, password } => {
                return shown(self.observe(user?, number, &version, &password)?);
            }
            AdvertCommand::StopObserving(number) => self.stop_observing(user?, Some(number)),
            AdvertCommand::Say { chat, to } => self.say_in_advert(user?, chat, to)?,
            AdvertCommand::Invite { number, user: other, password } => {
                self.invite_to_advert(user?, number, other, password)?
            }
            AdvertCommand::AnswerInvitation { number, inviter, answer } => {
                self.answer_invitation(user?, number, inviter, answer)?
            }
            AdvertCommand::CancelInvitation { number, user: other } => {
                self.withdraw_invitation(user?, number, other)?
            }
            AdvertCommand::SetPresence(state) => self.set_presence(user?, state)?,
            AdvertCommand::SetPresenceProperty(id, value) => {
                self.set_presence_property(user?, id, value)?
            }
            AdvertCommand::ListMates => return Ok(Reply::Presences(self.list_mates(user?)).into()),
            AdvertCommand::Poll(poll) => {
                return Ok(Reply::Automatch(self.poll(user?, *poll)?).into());
            }
            AdvertCommand::StopPolling { is_final } => self.stop_polling(user?, is_final)?,
        }
        DONE
    }

    pub(super) fn survey_adverts(&self, skipped: usize) -> impl Iterator<Item = Gathering> {
        let member = |Peer { profile, role }: &Peer| GatheringMember {
            person: self.presence.person(profile.user),
            team: Some(role.team).filter(|&team| team >= 0),
            is_player: role.is_playing,
            is_connected: self.presence.is_reachable(profile.user),
        };
        self.adverts.by_number.values().skip(skipped).map(move |Advert { view, .. }| Gathering {
            number: view.number,
            game: Game::Rlink,
            name: view.settings.description.clone(),
            map: Some(view.settings.map.clone()),
            host: Some(view.host()),
            match_number: view.number,
            started_at: view.started_at,
            members: view.peers.iter().map(member).collect(),
        })
    }

    fn tell(&mut self, users: impl IntoIterator<Item = UserId>, event: AdvertEvent) {
        self.push(users, Push::Advert(event));
    }
}
