use crate::support::seconds;
use crate::support::simulated::{Line, Simulated};

const OPEN: &str =
    "OPENBATTLE 0 0 * 8452 16 -123 2 -456 Spring\t105\tDelta Siege\tAll welcome\tBAR";
const OPENED: &str =
    "BATTLEOPENED 1 0 0 ada 192.0.2.1 8452 16 0 2 -456 Spring\t105\tDelta Siege\tAll welcome\tBAR";

/// Ada, Bob and Cat, with these flags.
fn players(config: &str, flags: [&str; 3]) -> (Simulated, [Line; 3]) {
    let names = ["ada", "bob", "cat"];
    let mut simulated = Simulated::seeded(config, &names);
    let lines = [0, 1, 2].map(|index| simulated.log_in_with(names[index], flags[index]));
    let lines = simulated.settle_in(lines);
    (simulated, lines)
}

#[test]
fn a_battle_is_opened_set_up_joined_and_left() {
    let (mut simulated, [ada, bob, cat]) = players("", ["sp"; 3]);
    assert_eq!(
        simulated.ask(ada, &format!("#1 {OPEN}")),
        [OPENED, "#1 OPENBATTLE 1", "#1 JOINBATTLE 1 -123", "REQUESTBATTLESTATUS"]
    );
    let setup = "SETSCRIPTTAGS Game/A=1\tgame/b=x y\nREMOVESCRIPTTAGS GAME/A none\nADDSTARTRECT 0 1 2 3 4\nDISABLEUNITS nuke\nMYBATTLESTATUS 4194304 7";
    assert_eq!(
        simulated.ask(ada, setup),
        [
            "SETSCRIPTTAGS game/a=1\tgame/b=x y",
            "REMOVESCRIPTTAGS game/a",
            "CLIENTBATTLESTATUS ada 4194304 7"
        ]
    );
    let sequence = [
        OPENED,
        "#2 JOINBATTLE 1 -123",
        "JOINEDBATTLE 1 bob word",
        "SETSCRIPTTAGS game/b=x y",
        "CLIENTBATTLESTATUS ada 4194304 7",
        "CLIENTBATTLESTATUS bob 0 0",
        "ADDSTARTRECT 0 1 2 3 4",
        "DISABLEUNITS nuke",
        "REQUESTBATTLESTATUS",
    ];
    assert_eq!(simulated.ask(bob, "#2 JOINBATTLE 1  word"), sequence);
    simulated.send(bob, "ADDBOT ai 5 6 Null AI\nUPDATEBOT ai 7 8\nSAYBATTLE hi\nSETSCRIPTTAGS a=b\nKICKFROMBATTLE ada\nLEAVEBATTLE");
    let seen = [
        "JOINEDBATTLE 1 bob word",
        "ADDBOT 1 ai bob 5 6 Null AI",
        "UPDATEBOT 1 ai 7 8",
        "SAIDBATTLE bob hi",
        "REMOVEBOT 1 ai",
        "LEFTBATTLE 1 bob",
    ];
    assert_eq!(simulated.read(ada), seen);
    simulated.send(ada, "UPDATEBATTLEINFO 1 1 9 New Map");
    let outside = [
        OPENED,
        "JOINEDBATTLE 1 bob",
        "LEFTBATTLE 1 bob",
        "UPDATEBATTLEINFO 1 1 1 9 New Map",
        "JOINBATTLEFAILED Battle locked",
    ];
    assert_eq!(simulated.ask(cat, "JOINBATTLE 1 empty"), outside);
    simulated.server.reset(ada);
    assert_eq!(simulated.read(cat), ["BATTLECLOSED 1", "REMOVEUSER ada"]);
}

#[test]
fn a_founder_vets_joins_and_commands_its_members() {
    let (mut simulated, [ada, bob, cat]) = players("", ["b sp", "sp", "sp"]);
    simulated.ask(ada, &OPEN.replace('*', "pw"));
    assert_eq!(
        simulated.ask(bob, "JOINBATTLE 1 wrong\nJOINBATTLE 1 pw word")[1..],
        ["JOINBATTLEFAILED Invalid password"]
    );
    simulated.ask(cat, "JOINBATTLE 1 pw");
    assert_eq!(simulated.read(ada), ["JOINBATTLEREQUEST bob *", "JOINBATTLEREQUEST cat *"]);
    simulated.send(ada, "JOINBATTLEDENY cat Not today\nJOINBATTLEACCEPT cat\nJOINBATTLEACCEPT bob");
    assert_eq!(simulated.read(cat), ["JOINBATTLEFAILED Not today", "JOINEDBATTLE 1 bob"]);
    simulated.read(bob);

    // Team 17 and ally team 128 use the high bits. The handicap bits are not the member's to set.
    let status: u32 = 1 << 2 | 1 << 18 | 8 << 28 | 1 << 10 | 1 << 22;
    let line = |status: u32, colour| format!("CLIENTBATTLESTATUS bob {} {colour}", status as i32);
    assert_eq!(
        simulated.ask(bob, &format!("MYBATTLESTATUS {} 3", status | 5 << 11)),
        [line(status, 3)]
    );
    simulated.send(ada, "FORCETEAMNO bob 0\nFORCEALLYNO bob 1\nFORCETEAMCOLOR bob 9\nHANDICAP bob 5\nFORCESPECTATORMODE bob");
    assert_eq!(simulated.read(bob).pop().unwrap(), line(1 << 6 | 5 << 11 | 1 << 22, 9));
    simulated.send(ada, "SAYBATTLEPRIVATEEX bob bye\nKICKFROMBATTLE bob");
    assert_eq!(
        simulated.read(bob),
        ["SAIDBATTLEEX ada bye", "FORCEQUITBATTLE", "LEFTBATTLE 1 bob"]
    );
    // The kick bars him for this long.
    simulated.wait(seconds(60));
    simulated.send(bob, "JOINBATTLE 1 pw");
    simulated.wait(seconds(30));
    assert_eq!(simulated.read(bob), ["JOINBATTLEFAILED The host did not answer"]);

    simulated.send(bob, "JOINBATTLE 1 pw");
    for command in ["join_queue 1", "ready"] {
        [bob, cat]
            .iter()
            .for_each(|&line| simulated.send(line, &format!("c.matchmaking.{command}")));
    }
    assert!(simulated.read(bob).iter().any(|line| line.starts_with("JOINBATTLEFAILED")));
}

#[test]
fn with_flag_u_battle_chat_goes_through_a_channel() {
    let (mut simulated, [ada, bob, _]) = players("", ["sp", "sp u", "sp"]);
    simulated.send(ada, OPEN);
    let joined = simulated.ask(bob, "JOINBATTLE 1 empty word");
    assert_eq!(joined[..2], [&format!("{OPENED}\t__battle__1"), "JOINBATTLE 1 -123 __battle__1"]);
    assert_eq!(joined.last().unwrap(), "CLIENTS __battle__1 ada bob");
    simulated.read(ada);
    simulated.send(bob, "SAY __battle__1 one\nSAYBATTLEEX two");
    assert_eq!(
        simulated.ask(ada, "LEAVEBATTLE"),
        ["SAIDBATTLE bob one", "SAIDBATTLEEX bob two", "BATTLECLOSED 1"]
    );
    assert_eq!(
        simulated.read(bob),
        [
            "SAID __battle__1 bob one",
            "SAIDEX __battle__1 bob two",
            "LEFT __battle__1 bob",
            "BATTLECLOSED 1"
        ]
    );
}
