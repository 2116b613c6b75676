//! The routes that log in, log out and poll a session.

use super::ladders::{self, Stats};
use super::profiles::Relationships;
use super::{Action, FAILED, Route, handled, open};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{AvatarStat, Lib, ProfileInfo, Relay, account_id};
use crate::protocols::rlink::route_context::{
    Member, Recipient, RouteContext, SUCCESS, Step, answer, ask, client_info, fixed,
};
use crate::protocols::rlink::row::{EMPTY, Each, NULL, record, row};
use muster_model::{
    ClientInfo, Command, Credential, OpenedProfile, Origin, Platform, PlatformLogin, ProfileQuery,
    ProfileRow, Refusal, Reply, Timestamp,
};

pub const ROUTES: &[Route] = &[
    open(handled(
        "/game/login/platformlogin",
        r#"[2,"",0,0,[],[],0,0,null,null,[],[],0,[]]"#,
        log_in,
    )),
    handled("/game/login/logout", FAILED, log_out),
    Route { path: "/game/login/readSession", needs_session: true, action: Action::ReadSession },
];

/// It is unknown which of these the client needs. The publisher's telemetry hosts are left out.
const CLIENT_SETTINGS: &[[&str; 2]] = &[
    ["RL_USE_WEBSOCKET_PERCENT", "100"],
    ["RL_KEEPALIVE", "20"],
    ["RL_DISCONNECT", "30"],
    ["RL_MISSPOLL", "3"],
    ["RL_USE_AUTOMATCH2", "1"],
    ["RL_AUTOMATCH2_FAILSAFE_SEC", "180"],
    ["RL_AUTOMATCH2_TEAM_FACTION_TYPE", "1"],
    ["RL_NUMBER_OF_GAMES_TO_RANK", "10"],
    ["RL_NUMBER_OF_EVENT_GAMES_TO_RANK", "5"],
    ["RL_CLUSTERNAME", "aoelive_"],
    ["RL_TITLEID", "24"],
    ["RL_OBSERVERCUSTOMDELAY", "180"],
    ["RL_OBSERVERMAX", "0"],
    ["RL_ITEM_LOADOUTS_MAX", "50"],
    ["RL_CLAN_INVITE_EXPIRE_TIME_SEC", "43200"],
    ["RL_GLOBAL_REWARD_CURRENCY", ""],
    ["PHX_LOG_SYNCPLAYER", "1"],
    ["PHX_LOG_SYNCAI", "1"],
    ["PHX_LOG_SYNCRANDOM", "1"],
    ["RL_CLOUD_CREDENTIAL_PROVIDER", "AZURE"],
    ["RL_CLOUDCACHETIME", "21600"],
    ["RL_UPLOAD_TIMEOUT", "300000"],
    ["RL_TELEMSERVICE", "0"],
    ["RL_TELEMREPORTPCT", "1.0"],
    ["RL_MATCHTELEMPERIOD", "600"],
];

/// Many unrelated clients send this, so it names no machine.
const SHARED_MAC: &str = "57-4F-4C-4F-4C-4F";

fn log_in(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let platform = match params.get("accountType")? {
        "STEAM" => Platform::Steam,
        "XBOXLIVE" => Platform::Xbox,
        _ => return None,
    };
    let (platform_id, lib) =
        (params.number("platformUserID")?, Lib(params.number("clientLibVersion").unwrap_or(0)));
    let login = PlatformLogin {
        platform,
        platform_id,
        alias: params.text("alias"),
        country: params.text("country"),
        device: Some(params.secret("macAddress"))
            .filter(|mac| !mac.text().is_empty())
            .map(|mac| mac.hash()),
        may_create: ctx.recipient.settings.per_address.registrations.permits(ctx.address, ctx.now),
    };
    let then = move |ctx: &mut RouteContext, result: Result<Reply, Refusal>| match result {
        Ok(Reply::ProfileOpened(opened)) => welcome(ctx, opened, lib),
        other => {
            let (name, address) = (platform.account_name(platform_id), ctx.address);
            *ctx.remark =
                other.err().map(|refusal| format!("refused {name} from {address}: {refusal}"));
            answer(row![
                2, "", 0, ctx.clock, EMPTY, EMPTY, 0, 0, NULL, NULL, EMPTY, EMPTY, 0, EMPTY
            ])
        }
    };
    let device = login.device.filter(|_| params.get("macAddress") != Some(SHARED_MAC));
    let machine = device.and_then(|hash| Origin::of_machine(&hex::encode(&hash[..8])).ok());
    let (credential, client) =
        (Credential::Platform(Box::new(login)), ClientInfo { machine, ..client_info() });
    Some(Step::Ask(Command::LogIn { credential, client, consent: None }, Box::new(then)))
}

fn welcome(ctx: &mut RouteContext, opened: OpenedProfile, lib: Lib) -> Option<Step> {
    let (user, settings) = (opened.profile.user, ctx.recipient.settings);
    *ctx.member = Some(Member { user, lib });
    if opened.is_new {
        settings.per_address.registrations.charge(ctx.address, ctx.now);
    }
    ask(ladders::all_standings(settings, ProfileQuery::Ids(vec![user])), move |ctx, reply| {
        let Reply::ProfileRows(rows) = reply else { return None };
        answer(Welcome(&opened, &rows, ctx.session_id, ctx.clock, &ctx.recipient))
    })
}

record! {
    Welcome(opened: &'a OpenedProfile, rows: &'a [ProfileRow], session: &'a str, now: Timestamp, recipient: &'a Recipient<'a>) => row![
        0,
        session,
        549_000_000,
        now,
        row![account_id(recipient.user), &opened.profile.name, opened.profile.platform as u8, -1, 0, "en", "eur", 2, NULL],
        [ProfileInfo(&opened.profile, None, recipient.lib)],
        0,
        0,
        NULL,
        CLIENT_SETTINGS,
        row![
            0,
            ProfileInfo(&opened.profile, None, recipient.lib),
            Relationships(&[], recipient.lib),
            Stats(rows, &recipient.settings.ladders, recipient.lib),
            Each(opened.stats.iter().map(AvatarStat)),
            NULL,
            EMPTY,
            NULL,
            1,
            EMPTY,
            when recipient.lib.has_long_login() => -1,
        ],
        EMPTY,
        0,
        Each(recipient.settings.all_relays(recipient.local_address).iter().map(Relay)),
    ]
}

fn log_out(ctx: &mut RouteContext, _: &Params) -> Option<Step> {
    *ctx.member = None;
    fixed(SUCCESS)
}
