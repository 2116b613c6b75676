//! A client's copy of the server's state. Like SPADS, it fails on any line that does not fit.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default, PartialEq)]
pub struct Public {
    /// Each user's status.
    pub users: BTreeMap<String, String>,
    /// Each battle's founder and members.
    pub battles: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default)]
pub struct Mirror {
    pub public: Public,
    pub name: String,
    /// The members and invitees of each party that this user is in or invited to.
    pub parties: BTreeMap<String, BTreeSet<String>>,
    own_party: String,
    channels: BTreeMap<String, BTreeSet<String>>,
    /// Each AI of this user's battle, with its owner.
    ais: BTreeMap<String, String>,
}

impl Mirror {
    /// `None` for an inconsistency.
    pub fn apply(&mut self, line: &str) -> Option<()> {
        let is_tidy =
            !line.contains('\r') && (!line.ends_with(' ') || line.ends_with("queue_list "));
        let words = Vec::from_iter(line.split([' ', '\t']));
        let fits = match words[..] {
            ["ACCEPTED", name] => std::mem::replace(&mut self.name, name.into()).is_empty(),
            ["ADDUSER", name, _, _, _, ..] => {
                self.public.users.insert(name.into(), "0".into()).is_none()
            }
            ["CLIENTSTATUS", name, status] => {
                self.public.users.insert(name.into(), status.into()).is_some()
            }
            ["REMOVEUSER", name] => {
                let mut groups = self.channels.values().chain(self.parties.values());
                self.public.users.remove(name).is_some()
                    && self.battle_of(name).is_none()
                    && !groups.any(|group| group.contains(name))
            }
            ["BATTLEOPENED", id, _, _, founder, ..] => {
                self.is_free(founder)
                    && self.public.battles.insert(id.into(), vec![founder.into()]).is_none()
            }
            ["JOINEDBATTLE", id, name, ref secret @ ..] => {
                let is_insider = name == self.name || self.public.battles.get(id)?[0] == self.name;
                let fits = self.is_free(name) && secret.len() == usize::from(is_insider);
                self.public.battles.get_mut(id)?.push(name.into());
                fits
            }
            ["LEFTBATTLE", id, name] => {
                let members = self.public.battles.get_mut(id)?;
                members.remove(members.iter().skip(1).position(|member| member == name)? + 1);
                let has_no_ai = !self.ais.values().any(|owner| owner == name);
                self.ais.retain(|_, _| name != self.name);
                has_no_ai
            }
            ["BATTLECLOSED", id] => {
                let was_inside = self.public.battles.remove(id)?.contains(&self.name);
                self.ais.retain(|_, _| !was_inside);
                true
            }
            ["UPDATEBATTLEINFO" | "JOINBATTLE" | "OPENBATTLE", id, ..] => {
                self.public.battles.contains_key(id)
            }
            ["CLIENTBATTLESTATUS", name, _, _] | ["SAIDBATTLE", name, ..] => {
                self.battle_of(name)? == self.battle_of(&self.name)?
            }
            ["ADDBOT", id, ai, owner, ..] => {
                self.battle_of(owner)? == id && self.ais.insert(ai.into(), owner.into()).is_none()
            }
            ["REMOVEBOT", _, ai] => self.ais.remove(ai).is_some(),
            ["SETSCRIPTTAGS", _, ..] | ["REQUESTBATTLESTATUS" | "FORCEQUITBATTLE"] => {
                self.battle_of(&self.name).is_some()
            }
            ["JOIN", channel] => self.channels.insert(channel.into(), BTreeSet::new()).is_none(),
            ["JOINED", channel, name] => {
                self.knows(name) && self.channels.get_mut(channel)?.insert(name.into())
            }
            ["CLIENTS", channel, ref names @ ..] => {
                self.channels.get_mut(channel)?.extend(names.iter().map(|&name| name.into()));
                names.iter().all(|name| self.knows(name))
            }
            ["LEFT", channel, name] if name == self.name => self.channels.remove(channel).is_some(),
            ["LEFT", channel, name] => self.channels.get_mut(channel)?.remove(name),
            ["SAID", channel, name, _, ..] => self.channels.get(channel)?.contains(name),
            ["SAIDPRIVATE" | "RING" | "JOINBATTLEREQUEST", name, ..]
            | ["CHANNELTOPIC", _, name] => self.knows(name),
            ["s.party.joined_party" | "s.party.invited_to_party", id, name] => {
                self.parties.entry(id.into()).or_default().insert(name.into());
                if name == self.name && words[0] == "s.party.joined_party" {
                    self.own_party = id.into();
                }
                self.knows(name)
            }
            ["s.party.left_party" | "s.party.invite_cancelled", id, name] => {
                let was_there = self.parties.get_mut(id).is_none_or(|party| party.remove(name));
                self.parties.retain(|_, party| party.contains(&self.name));
                was_there && self.knows(name)
            }
            ["OK", "cmd=c.party.leave_current_party"] => {
                self.parties.remove(&self.own_party).is_some()
            }
            [first, ..] => {
                let plain = [
                    "TASSERVER",
                    "MOTD",
                    "LOGININFOEND",
                    "SERVERMSG",
                    "SAYPRIVATE",
                    "JOINBATTLEFAILED",
                    "OPENBATTLEFAILED",
                    "NO",
                ];
                plain.contains(&first)
                    || first.starts_with("s.")
                    || first == "OK" && words.len() > 1
            }
            [] => false,
        };
        (fits && is_tidy).then_some(())
    }

    fn knows(&self, name: &str) -> bool {
        self.public.users.contains_key(name)
    }

    fn is_free(&self, name: &str) -> bool {
        self.knows(name) && self.battle_of(name).is_none()
    }

    fn battle_of(&self, name: &str) -> Option<&str> {
        let mut battles = self.public.battles.iter();
        battles
            .find(|(_, members)| members.iter().any(|member| member == name))
            .map(|(id, _)| id.as_str())
    }
}

#[test]
fn the_mirror_refuses_what_is_out_of_order() {
    for lines in [
        &["CLIENTSTATUS ada 0"][..],
        &["ADDUSER ada ?? 1 x", "ADDUSER ada ?? 1 x"],
        &["ADDUSER ada ?? 1 x", "BATTLEOPENED 1 0 0 ada", "REMOVEUSER ada"],
        &["ADDUSER ada ?? 1 x", "JOINEDBATTLE 1 ada"],
        &["OK"],
    ] {
        let mut mirror = Mirror::default();
        assert_eq!(
            lines.iter().position(|line| mirror.apply(line).is_none()),
            Some(lines.len() - 1)
        );
    }
}
