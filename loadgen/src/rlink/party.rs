//! Forms parties. In RLink a party is an advert that its leader hosts, even when alone.

use super::client::{Client, Outcome, expect_fields, number, require};
use super::matches::{SETTINGS, VERSION, join};
use crate::tally::Violation;

/// The first of the members leads.
pub async fn form(client: &mut Client<'_>, members: &[u64]) -> Outcome {
    if client.id == members[0] {
        lead(client, &members[1..]).await
    } else {
        follow(client, members[0]).await
    }
}

async fn lead(client: &mut Client<'_>, invitees: &[u64]) -> Outcome {
    let form = format!(
        "advertisementid=-1&relayRegion=eu&party=-1&matchtype=1&maxplayers=4&{VERSION}&{SETTINGS}"
    );
    let id = number(&client.call("advertisement/host", &form, 15).await?[1])?;
    for &invitee in invitees {
        let form = format!("gatheringid={id}&gatheringpassword=&inviteeid={invitee}");
        client.call("invitation/extendInvitation", &form, 1).await?;
        let reply = client.push("ReplyInvitationMessage").await?;
        expect_fields(&reply, 3)?;
        require(reply[0][1] == invitee && reply[1] == id, Violation::Corrupt)?;
    }
    Ok(())
}

async fn follow(client: &mut Client<'_>, leader: u64) -> Outcome {
    let invitation = client.push("ExtendInvitationMessage").await?;
    expect_fields(&invitation, 3)?;
    require(invitation[0][1] == leader, Violation::Corrupt)?;
    let id = number(&invitation[1])?;
    let form = format!("gatheringid={id}&invitationreply=0&inviterid={leader}");
    client.call("invitation/replyToInvitation", &form, 1).await?;
    join(client, id).await
}
