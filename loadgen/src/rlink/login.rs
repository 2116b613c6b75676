//! Logging in and out, and what that costs the server.

use std::time::Instant;

use super::client::{Client, Outcome, expect_fields, number, require};
use crate::tally::Violation;
use crate::usage::Usage;

pub const PROFILE_FIELDS: usize = 15;
const BARE_LOGINS: u32 = 100;
const WHOLE_LOGINS: u32 = 20;

pub async fn arrive(client: &mut Client<'_>) -> Outcome {
    let began = Instant::now();
    log_in(client).await?;
    client.open_socket().await?;
    client.shared.tally.borrow_mut().sign_ins.record(began, Instant::now());
    Ok(())
}

/// Logs out. Every expected push has been taken by now, so any other is a violation.
pub async fn depart(client: &mut Client<'_>) -> Outcome {
    log_out(client).await?;
    client.drain_socket().await?;
    client.hang_up();
    let has_second_match = client.pushes.iter().any(|push| push.0 == "Automatch2GameMessage");
    require(!has_second_match, Violation::TwoMatches)?;
    require(client.pushes.is_empty(), Violation::Repeated)
}

/// Returns the server's CPU microseconds for a login and logout: on an open connection, and on new
/// ones.
pub async fn measure(client: &mut Client<'_>, pid: u32) -> Outcome<Option<[f64; 2]>> {
    // The first login creates the account and the connection, so it is not timed.
    log_in(client).await?;
    log_out(client).await?;
    let first = Usage::of(pid);
    for _ in 0..BARE_LOGINS {
        log_in(client).await?;
        log_out(client).await?;
    }
    let second = Usage::of(pid);
    client.hang_up();
    for _ in 0..WHOLE_LOGINS {
        log_in(client).await?;
        client.open_socket().await?;
        depart(client).await?;
    }
    let micros = |from: Option<Usage>, to: Option<Usage>, count: u32| {
        Some((to?.cpu.saturating_sub(from?.cpu) / count).as_secs_f64() * 1e6)
    };
    let costs =
        micros(first, second, BARE_LOGINS).zip(micros(second, Usage::of(pid), WHOLE_LOGINS));
    Ok(costs.map(Into::into))
}

async fn log_in(client: &mut Client<'_>) -> Outcome {
    let (player, platform_id) =
        (client.number, client.shared.first_platform_id + client.number as u64);
    let form = format!(
        "accountType=STEAM&platformUserID={platform_id}&alias=Player{player}&clientLibVersion=194\
         &macAddress=02-00&country=DE"
    );
    let welcome = client.call("login/platformlogin", &form, 14).await?;
    expect_fields(&welcome[5][0], PROFILE_FIELDS)?;
    expect_fields(&welcome[10], 11)?;
    client.id = number(&welcome[5][0][1])?;
    client.stat = welcome[10][3][0].clone();
    client.session = welcome[1].as_str().ok_or(Violation::WrongShape)?.to_owned();
    Ok(())
}

async fn log_out(client: &mut Client<'_>) -> Outcome {
    client.call("login/logout", "", 1).await.map(drop)
}
