use super::client::{Backend, PARTY, Virtual, settings};

#[test]
fn a_party_admits_only_the_invited_once_for_each_invitation() {
    let (mut game, [leader, friend, stranger]) = Virtual::with_players("");
    let id = game.host(&leader, PARTY);
    let form = format!(
        "gatheringid={id}&invitationreply=0&inviterid={}&inviteeid={}",
        leader.id, friend.id
    );
    game.invite(&leader, &id, &friend);
    for player in [&stranger, &friend] {
        game.succeeds(player, "invitation/replyToInvitation", &form);
    }
    assert_eq!([&stranger, &friend].map(|player| game.join(player, &id, "")[0].take()), [2, 0]);

    game.invite(&friend, &id, &stranger);
    game.leave(&friend, &id);
    assert_eq!([&stranger, &friend].map(|player| game.join(player, &id, "")[0].take()), [2, 2]);

    game.invite(&leader, &id, &friend);
    game.succeeds(&friend, "invitation/replyToInvitation", &form);
    game.succeeds(&leader, "invitation/cancelInvitation", &form);
    assert_eq!(game.join(&friend, &id, "")[0], 2);
}

#[test]
fn invitations_are_small_and_few() {
    let (mut game, [host, guest]) = Virtual::with_players("");
    let long = settings(&format!("password={}", "p".repeat(257)));
    game.is_refused(&host, "advertisement/host", &format!("relayRegion=eu&{long}"));
    let id = game.host(&host, PARTY);
    let answer = format!("gatheringid={id}&invitationreply=1&inviterid={}", host.id);
    for _ in 0..15 {
        assert_eq!(game.invite(&host, &id, &guest), 0);
        assert!(game.push(&guest, "ExtendInvitationMessage").is_some());
        game.succeeds(&guest, "invitation/replyToInvitation", &answer);
    }
    assert_eq!(game.invite(&host, &id, &guest), 2);
    assert_eq!(game.push(&guest, "ExtendInvitationMessage"), None);
    game.wait(4);
    assert_eq!(game.invite(&host, &id, &guest), 0);
}

#[test]
fn an_invitation_needs_the_gathering_its_password_a_peer_and_a_profile_id() {
    let (mut game, [leader, friend, stranger]) = Virtual::with_players("");
    let id = game.host(&leader, &format!("{PARTY}&password=open"));
    let form = format!("gatheringid={id}&gatheringpassword=open&inviteeid={}", friend.id);
    for (caller, more) in [
        (&leader, "gatheringid=999"),
        (&leader, "gatheringpassword="),
        (&stranger, ""),
        (&leader, &format!("inviteeid={}", friend.welcome[5][0][7])),
        (&leader, "inviteeid=76561190000000002"),
    ] {
        game.is_refused(caller, "invitation/extendInvitation", &format!("{form}&{more}"));
    }
    game.succeeds(&leader, "invitation/extendInvitation", &form);
    assert_eq!(game.push(&friend, "ExtendInvitationMessage").unwrap()[2], "open");
    assert_eq!(game.push(&friend, "ExtendInvitationMessage"), None);
}
