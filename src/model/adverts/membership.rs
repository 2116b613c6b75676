//! Hosting, joining, leaving and watching. A player is in one party and one other advert at most.

use std::sync::Arc;

use super::attendance::Attendance;
use super::view::{AdvertSettings, AdvertView, Peer, PeerRole, RelaySite};
use super::{Advert, AdvertEvent, Automatch};
use crate::credentials::Secret;
use crate::ids::{MatchId, UserId};
use crate::refusal::Refusal;
use crate::world::World;

type Shown = Result<Arc<AdvertView>, Refusal>;

impl World {
    pub(super) fn host_advert(
        &mut self,
        user: UserId,
        settings: AdvertSettings,
        site: RelaySite,
        role: PeerRole,
        is_party: bool,
    ) -> Shown {
        settings.check()?;
        if let Some(number) = self.reserved_for(user)
            && settings.match_type == Automatch::MATCH_TYPE
        {
            return self.update_advert(user, number, settings);
        }
        self.adverts.visitor(user)?;
        self.spend_start(user, None)?;
        let id = self.new_match_id();
        self.open_advert(id, user, settings, site, role, is_party);
        Ok(self.adverts.get(id.number())?.view.clone())
    }

    pub(super) fn open_advert(
        &mut self,
        id: MatchId,
        host: UserId,
        settings: AdvertSettings,
        site: RelaySite,
        role: PeerRole,
        is_party: bool,
    ) {
        let number = id.number();
        let view = AdvertView {
            number,
            settings: Arc::new(settings),
            peers: Vec::new(),
            site,
            tags: Arc::default(),
            platform_session: 0,
            observer_count: 0,
            started_at: None,
        };
        let party = is_party.then(|| self.open_party());
        let advert = Advert {
            id,
            view: Arc::new(view),
            party,
            automatch: None,
            attendance: Attendance::new(vec![host], self.now),
            record: None,
            invitations: Vec::new(),
        };
        self.adverts.by_number.insert(number, advert);
        self.seat_peer(host, number, role);
    }

    pub(super) fn update_advert(
        &mut self,
        user: UserId,
        number: u32,
        mut settings: AdvertSettings,
    ) -> Shown {
        settings.check()?;
        if self.reserved_for(user) == Some(number) {
            self.accept_match(user)?;
        }
        let advert = self.adverts.hosted_by(user, number)?;
        if let Some(automatch) = &advert.automatch {
            automatch.impose_on(&mut settings);
        }
        if settings.players_max == 0 {
            settings.players_max = advert.view.settings.players_max;
        }
        if advert.view.started_at.is_some() {
            settings.close();
        }
        advert.edit().settings = Arc::new(settings);
        Ok(advert.view.clone())
    }

    pub(super) fn set_platform_session(
        &mut self,
        user: UserId,
        number: u32,
        session: u64,
    ) -> Result<(), Refusal> {
        if self.reserved_for(user) == Some(number) || self.is_only_expected(user, number) {
            self.adverts.visitor(user)?.polling.platform_session = session;
            return Ok(());
        }
        let advert = self.adverts.joined_by(user, number)?;
        advert.edit().platform_session = session;
        let view = advert.view.clone();
        self.tell(view.users(), AdvertEvent::PlatformSessionSet(view.clone()));
        Ok(())
    }

    pub(super) fn join_advert(
        &mut self,
        user: UserId,
        number: u32,
        version: &str,
        password: &Secret,
        role: PeerRole,
    ) -> Shown {
        self.adverts.visitor(user)?;
        let advert = self.adverts.get(number)?;
        let Advert { view, automatch, party, .. } = &*advert;
        if view.peer(user).is_none() {
            // Any member can take a party into a rated match.
            Refusal::NotInvited.unless(party.is_none() || advert.has_invited(user))?;
            let role = match automatch {
                Some(automatch) => automatch.role_of(user).ok_or(Refusal::NotInvited)?,
                None => Refusal::WrongPassword
                    .unless(view.settings.password == *password)
                    .map(|()| role)?,
            };
            // A queue has compared its players' versions already.
            Refusal::NoLobby.unless(automatch.is_some() || view.settings.version == version)?;
            Refusal::LobbyLocked.unless(view.settings.is_joinable)?;
            self.check_room(number, 1)?;
            self.seat_peer(user, number, role);
        }
        let advert = self.adverts.get(number)?;
        advert.attendance.note_join(user);
        advert.end_invitations_of(user);
        Ok(advert.view.clone())
    }

    /// All or none. Since a party can be taken into a rated match, it gains only those who join it.
    pub(super) fn add_peers(
        &mut self,
        host: UserId,
        number: u32,
        mut peers: Vec<(UserId, PeerRole)>,
    ) -> Result<(), Refusal> {
        let advert = self.adverts.hosted_by(host, number)?;
        let (view, automatch, is_party) =
            (advert.view.clone(), advert.automatch.clone(), advert.party.is_some());
        peers.retain(|&(user, _)| view.peer(user).is_none());
        peers.sort_unstable_by_key(|peer| peer.0);
        peers.dedup_by_key(|peer| peer.0);
        for (user, role) in &mut peers {
            let visitor = self.adverts.visitor(*user)?;
            let is_available = visitor.polling.expected_in == Some(number)
                || automatch.is_none()
                    && visitor.lobby.is_none()
                    && !self.presence.ignores(*user, host);
            Refusal::NotInvited.unless(is_available && !is_party && view.started_at.is_none())?;
            if let Some(automatch) = &automatch {
                *role = automatch.role_of(*user).ok_or(Refusal::NotInvited)?;
            }
        }
        if !peers.is_empty() {
            self.check_room(number, peers.len())?;
        }
        peers.into_iter().for_each(|(user, role)| self.seat_peer(user, number, role));
        Ok(())
    }

    /// In a match that a queue has made, only the races can change.
    pub(super) fn update_peers(
        &mut self,
        host: UserId,
        number: u32,
        roles: &[(UserId, PeerRole)],
    ) -> Result<(), Refusal> {
        let advert = self.adverts.hosted_by(host, number)?;
        let is_fixed = advert.automatch.is_some();
        for peer in &mut advert.edit().peers {
            if let Some(&(_, role)) = roles.iter().find(|(user, _)| *user == peer.profile.user) {
                if !is_fixed {
                    peer.role = role;
                } else if role.race >= 0 {
                    peer.role.race = role.race;
                }
            }
        }
        Ok(())
    }

    fn check_room(&mut self, number: u32, count: usize) -> Result<(), Refusal> {
        let advert = self.adverts.get(number)?;
        Refusal::LobbyFull.unless(advert.view.has_room_for(count))?;
        advert.party.map_or(Ok(()), |party| self.check_party_is_open(party))
    }

    /// Takes the player out of any other advert of the same kind.
    pub(super) fn seat_peer(&mut self, user: UserId, number: u32, role: PeerRole) {
        let party = self.adverts.by_number[&number].party;
        let Ok(visitor) = self.adverts.visitor(user) else { return };
        let profile = visitor.presence.profile.clone();
        if let Some(old) = if party.is_some() { visitor.party } else { visitor.lobby } {
            self.leave_advert(user, old);
        }
        if let Ok(visitor) = self.adverts.visitor(user) {
            *(if party.is_some() { &mut visitor.party } else { &mut visitor.lobby }) = Some(number);
            visitor.polling.expected_in.take_if(|own| party.is_none() && *own != number);
        }
        self.adverts
            .by_number
            .entry(number)
            .and_modify(|advert| advert.edit().peers.push(Peer { profile, role }));
        self.touch_circle(user);
        party.into_iter().for_each(|party| self.enter_party(party, user));
    }

    /// A queue has matched the user to this advert, which they have not joined.
    pub(super) fn is_only_expected(&self, user: UserId, number: u32) -> bool {
        let visitor = self.adverts.visitors.get(&user);
        visitor
            .is_some_and(|own| own.polling.expected_in == Some(number) && own.lobby != Some(number))
    }

    pub(super) fn ask_to_leave(&mut self, user: UserId, number: u32) -> Result<(), Refusal> {
        if self.is_only_expected(user, number) {
            self.judge_absentee(user);
            self.adverts.visitor(user)?.polling.forget(number);
        } else {
            self.adverts.joined_by(user, number)?;
            self.leave_advert(user, number);
        }
        Ok(())
    }

    /// An advert goes with its last peer.
    pub(super) fn leave_advert(&mut self, user: UserId, number: u32) {
        self.touch_circle(user);
        self.judge_leaver(user, number);
        if let Ok(visitor) = self.adverts.visitor(user) {
            for place in [&mut visitor.party, &mut visitor.lobby] {
                place.take_if(|own| *own == number);
            }
            visitor.polling.forget(number);
        }
        let Ok(advert) = self.adverts.get(number) else { return };
        advert.attendance.note_leave(user);
        advert.end_invitations_by(user);
        advert.edit().peers.retain(|peer| peer.profile.user != user);
        let (is_party, is_empty) = (advert.party.is_some(), advert.view.peers.is_empty());
        if is_party {
            self.leave_party(user, user, None);
        }
        if let Some(advert) = is_empty.then(|| self.adverts.by_number.remove(&number)).flatten() {
            advert.record.into_iter().for_each(|record| self.save_end(record));
        }
    }

    pub(super) fn observe(
        &mut self,
        user: UserId,
        number: u32,
        version: &str,
        password: &Secret,
    ) -> Shown {
        let view = &self.adverts.get(number)?.view;
        Refusal::NoOngoingMatch.unless(view.is_watchable() && view.settings.version == version)?;
        Refusal::AlreadyAMember.unless(view.peer(user).is_none())?;
        Refusal::WrongPassword.unless(view.settings.observer_password == *password)?;
        Refusal::LobbyFull.unless(view.observer_count < AdvertView::OBSERVERS_MAX)?;
        self.stop_observing(user, None);
        self.adverts.visitor(user)?.observed = Some(number);
        let advert = self.adverts.get(number)?;
        advert.edit().observer_count += 1;
        Ok(advert.view.clone())
    }

    /// With no number, whichever it is.
    pub(super) fn stop_observing(&mut self, user: UserId, number: Option<u32>) {
        let is_meant = |own: &mut u32| number.is_none_or(|number| number == *own);
        let observed =
            self.adverts.visitor(user).ok().and_then(|visitor| visitor.observed.take_if(is_meant));
        if let Some(advert) = observed.and_then(|number| self.adverts.get(number).ok()) {
            advert.edit().observer_count -= 1;
        }
    }
}
