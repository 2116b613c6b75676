use muster::matrix::Departure;

use super::raw::{CLOSE, ID, POKE, Raw, Seen, TIME_REQUEST, login};
use crate::support::{bytes, millis, seconds};

#[test]
fn a_poke_makes_no_state_and_no_answer_is_longer_than_its_request() {
    let mut raw = Raw::new(None);
    for port in 1..500 {
        raw.port = port;
        assert_eq!(raw.send(POKE).concat().len() / 2, bytes(POKE).len());
    }
    assert_eq!(raw.server.deadline(), None);
    assert_eq!(raw.shake_hands().1.unwrap().len() / 2, 12);
    assert!(raw.send("00000000 504f4b45 0004").is_empty());
}

#[test]
fn a_flood_of_pokes_is_answered_only_in_part_and_holds_up_nothing_else() {
    let mut raw = Raw::new(None);
    let answered = |raw: &mut Raw, count| (0..count).filter(|_| !raw.send(POKE).is_empty()).count();
    let id = raw.send(POKE)[0][16..].to_owned();
    assert_eq!(answered(&mut raw, 9000), 8191);
    assert!(raw.kiss(&id).is_some());
    raw.server.advance(millis(2));
    assert_eq!(answered(&mut raw, 200), 128);
}

#[test]
fn a_repeated_kiss_gets_the_same_hugg_and_resets_nothing() {
    let mut raw = Raw::logged_in(7);
    assert_eq!(raw.kiss(ID).unwrap(), "0000000048554747000761a8");
    assert_eq!(raw.packets("4005 0008 19"), ["00070200090008"]);
}

#[test]
fn a_kiss_needs_an_id_given_to_that_address_within_two_epochs() {
    let mut raw = Raw::new(None);
    let id = raw.send(POKE)[0][16..].to_owned();
    assert_eq!(raw.kiss("00000002"), None);
    raw.port = 2;
    assert_eq!(raw.kiss(&id), None);
    raw.port = 1;
    raw.server.advance(seconds(20));
    assert_eq!(raw.kiss(&id), None);
}

#[test]
fn after_a_lost_hugg_a_new_handshake_finishes() {
    let mut raw = Raw::new(None);
    let [(first, _), (second, hugg)] = [raw.shake_hands(), raw.shake_hands()];
    assert!(first != second && hugg.is_some());
}

#[test]
fn a_closed_id_stays_refused() {
    let mut raw = Raw::new(None);
    let (id, _) = raw.shake_hands();
    assert_eq!(raw.send(&format!("{id}{CLOSE}")), [format!("{id}{CLOSE}")]);
    assert!(raw.send(&format!("{id}{CLOSE}")).is_empty());
    assert_eq!(raw.kiss(&id), None);
}

#[test]
fn an_address_holds_a_bounded_number_of_connections() {
    let mut raw = Raw::new(None);
    let open = |raw: &mut Raw| {
        raw.port += 1;
        raw.shake_hands().1.is_some()
    };
    assert_eq!((0..30).filter(|_| open(&mut raw)).count(), 20);
    raw.server.advance(seconds(11));
    assert!(open(&mut raw));
}

#[test]
fn a_datagram_on_the_wrong_shard_is_forwarded_and_counted() {
    let mut raw = Raw::new(None);
    let id = raw.send(POKE)[0][16..].to_owned();
    raw.shard = 1;
    assert!(raw.kiss(&id).is_some());
    assert_eq!(raw.send(&format!("{id}{TIME_REQUEST}")).len(), 1);
    assert_eq!(raw.server.counters().get("matrix_forwarded"), 2);
}

#[test]
fn a_live_id_from_another_port_changes_nothing() {
    let mut raw = Raw::logged_in(1);
    raw.server.advance(seconds(29));
    raw.port = 2;
    assert!(raw.packets(TIME_REQUEST).is_empty() && raw.packets(CLOSE).is_empty());
    assert_eq!(raw.seen(), []);
    raw.server.advance(millis(1001));
    assert_eq!(raw.take(), [format!("{ID}{CLOSE}")]);
    assert_eq!(raw.seen(), [Seen::Left(Departure::Silent)]);
}

#[test]
fn silence_before_login_ends_without_a_word() {
    let mut raw = Raw::connected(1);
    raw.server.advance(millis(10_001));
    assert!(raw.take().is_empty() && raw.packets(TIME_REQUEST).is_empty());
}

#[test]
fn nothing_is_sent_on_a_channel_before_the_second_time_reply() {
    let mut raw = Raw::new(Some(1));
    raw.kiss(ID);
    assert_eq!(raw.packets(&login(1)), ["00070200020001"]);
    assert_eq!(raw.packets(TIME_REQUEST), ["00130501020304050607080000000000000000"]);
    assert!(raw.packets(TIME_REQUEST)[0].ends_with("400f00012205000000000000000000"));
}
