//! Finding a player, and what can be done about one.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::staff::Mandate;
use crate::accounts::{Moderation, Role};
use crate::credentials::Password;
use crate::ids::{LobbyId, Person, UserId};
use crate::input::{Caller, UserKey};
use crate::output::{Announcement, Dismissal, Reply};
use crate::ratings::{LadderView, Ranked};
use crate::records::{Account, Request};
use crate::refusal::{Field, Refusal};
use crate::results::{Conduct, JudgeCommand};
use crate::rules::Game;
use crate::world::{DONE, Outcome, World};

#[derive(Debug, Serialize, Deserialize)]
pub enum PlayerOrder {
    Describe,
    ExplainWait,
    Moderate(Moderation),
    Kick,
    ResetDevice,
    VoidMatches,
    /// Also deletes the account's tokens.
    SetPassword(Password),
    /// All that is stored about the account.
    Export,
    Erase,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlayerSummary {
    pub account: Account,
    /// That of a platform's account.
    pub alias: Option<String>,
    pub is_online: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlayerSheet {
    pub summary: PlayerSummary,
    pub played: Duration,
    /// Each with its program's name.
    pub connections: Vec<(Game, String, IpAddr)>,
    pub party: Vec<Person>,
    pub lobby: Option<LobbyId>,
    pub is_queued: bool,
    pub ratings: Vec<(LadderView, Ranked)>,
    pub conduct: Conduct,
}

impl PlayerSummary {
    pub const FOUND_MAX: usize = 50;
}

impl PlayerOrder {
    pub(super) fn needs_admin(&self) -> bool {
        matches!(
            self,
            Self::Moderate(Moderation::Grant(_) | Moderation::Revoke(_))
                | Self::SetPassword(_)
                | Self::Export
                | Self::Erase
        )
    }
}

impl World {
    pub(super) fn find_players(&mut self, from: Caller, text: String) -> Outcome {
        let request = match text.trim() {
            "" => Request::Summarise(self.presence.ids().take(PlayerSummary::FOUND_MAX).collect()),
            part => Request::SearchAccounts(part.to_owned()),
        };
        self.ask(from, request, |world, mut found: Vec<PlayerSummary>| {
            found
                .iter_mut()
                .for_each(|one| one.is_online = world.presence.is_reachable(one.account.person.id));
            Ok(Reply::Players(found).into())
        })
    }

    pub(super) fn act_on_player(
        &mut self,
        from: Caller,
        by: Mandate,
        key: UserKey,
        order: PlayerOrder,
    ) -> Outcome {
        self.with_account(from, key, move |world, account| {
            let deed = match &order {
                PlayerOrder::Describe | PlayerOrder::ExplainWait => None,
                // `judge` checks and logs it, since game clients can order it too.
                PlayerOrder::VoidMatches => None,
                PlayerOrder::Moderate(action) => Some(action.deed(world.clock)),
                PlayerOrder::Kick => Some(("kick", String::new())),
                PlayerOrder::ResetDevice => Some(("reset-device", String::new())),
                PlayerOrder::SetPassword(_) => Some(("set-password", String::new())),
                PlayerOrder::Export => Some(("export-account", String::new())),
                PlayerOrder::Erase => Some(("erase", String::new())),
            };
            if let Some((action, details)) = deed {
                by.check_may_act_on(&account)?;
                world.audit(from, &by, action, Some(account.person.id), details);
            }
            world.carry_out(from, &by, account.person, order)
        })
    }

    fn carry_out(
        &mut self,
        from: Caller,
        by: &Mandate,
        person: Person,
        order: PlayerOrder,
    ) -> Outcome {
        let (user, name) = (person.id, person.name.clone());
        match order {
            PlayerOrder::Describe => {
                self.ask(from, Request::Conduct(user), move |world, conduct| {
                    world.describe_player(from, user, conduct)
                })
            }
            PlayerOrder::ExplainWait => self.explain_wait(from, user),
            PlayerOrder::Moderate(action) => self.moderate(from, name, action),
            PlayerOrder::Kick => self.once_audited(from, move |world| {
                world.expel(user, Dismissal::Kicked);
                DONE
            }),
            PlayerOrder::ResetDevice => {
                self.ask(from, Request::ResetDevice(name), |_, is_found| {
                    Refusal::NoUser.unless(is_found).and(DONE)
                })
            }
            PlayerOrder::VoidMatches => {
                self.judge(from, by, JudgeCommand::VoidMatchesOf(UserKey::Id(user)))
            }
            PlayerOrder::SetPassword(password) => {
                Refusal::Unverifiable.unless(!person.is_of_platform())?;
                Field::Password.refuse(password.problem())?;
                self.hash_password(from, password, move |world, hash| {
                    world.revoke(from, user, Some(hash))
                })
            }
            PlayerOrder::Export => {
                self.ask(from, Request::ExportAccount(user), |_, all: serde_json::Value| {
                    Ok(Reply::Document(all).into())
                })
            }
            PlayerOrder::Erase => self.erase(from, user),
        }
    }

    fn describe_player(&mut self, from: Caller, user: UserId, conduct: Conduct) -> Outcome {
        self.with_account(from, UserKey::Id(user), move |world, account| {
            world.ask(
                from,
                Request::Summarise(vec![user]),
                move |world, mut found: Vec<PlayerSummary>| {
                    let summary = found.pop().ok_or(Refusal::NoUser)?;
                    let present = world.presence.get(user);
                    let connections = present.into_iter().flat_map(|user| &user.connections);
                    let party = present.and_then(|_| world.party_of(user).ok());
                    let sheet = PlayerSheet {
                        summary: PlayerSummary {
                            is_online: world.presence.is_reachable(user),
                            ..summary
                        },
                        played: account.played,
                        connections: connections
                            .map(|(from, client)| (client.game, client.name.clone(), from.address))
                            .collect(),
                        party: party.map(|party| party.members.clone()).unwrap_or_default(),
                        lobby: present.and_then(|user| user.view.lobby),
                        is_queued: world.matchmaking.leader_of(user).is_some(),
                        ratings: world.ladders.ratings_of(user),
                        conduct,
                    };
                    Ok(Reply::Player(Box::new(sheet)).into())
                },
            )
        })
    }

    /// They leave first, so that nothing of theirs is written afterwards, and again in case they
    /// were just logging in.
    fn erase(&mut self, from: Caller, user: UserId) -> Outcome {
        self.expel(user, Dismissal::Banned);
        let request = Request::Erase { user, uuid: self.random_uuid(), now: self.clock };
        self.ask(from, request, move |world, erased: Person| {
            world.expel(user, Dismissal::Banned);
            world.rename_in_rooms(&erased);
            world.rename_at_tables(&erased);
            world.announce(Announcement::Erased(erased));
            world.forget_profile(user);
            world.ladders.0.iter_mut().for_each(|ladder| ladder.set(user, None));
            DONE
        })
    }

    pub(super) fn create_for_operator(
        &mut self,
        from: Caller,
        by: Mandate,
        name: String,
        password: Password,
        role: Option<Role>,
    ) -> Outcome {
        self.open_account(from, name, None, password, move |world, person| {
            let details = role.map(|role| role.name().to_owned()).unwrap_or_default();
            world.audit(from, &by, "add-account", Some(person.id), details);
            role.map_or(DONE, |role| {
                world.moderate(from, person.name.clone(), Moderation::Grant(role))
            })
        })
    }
}
