use muster::matrix::{Channel, Departure};

use super::raw::{CLOSE, ID, Raw, Seen, TIME_REQUEST, reliable};
use crate::support::{millis, seconds};

#[test]
fn a_resend_is_acked_again_and_delivered_once() {
    let mut raw = Raw::logged_in(1);
    for packet in ["8005 0001 01", "b005 0001 cd", "9005 0001 fe"] {
        assert_eq!(raw.packets(packet), ["00070300020001"]);
    }
    assert_eq!(raw.seen(), [reliable(&[1])]);
}

#[test]
fn a_masked_copy_may_be_the_first_to_arrive() {
    let mut raw = Raw::logged_in(1);
    raw.packets("b005 0001 cd  9005 0002 fd  a005 0003 a9");
    assert_eq!(raw.seen(), [reliable(&[1]), reliable(&[2]), reliable(&[3])]);
}

#[test]
fn a_message_may_have_more_pieces_than_the_window() {
    let mut raw = Raw::logged_in(65500);
    for piece in 0..257u16 {
        let (header, sequence) =
            (if piece < 256 { "8805" } else { "8005" }, piece.wrapping_add(65500));
        let ack = format!("000703{:04x}{sequence:04x}", sequence.wrapping_add(1));
        assert_eq!(raw.packets(&format!("{header}{sequence:04x}{:02x}", piece as u8)), [ack]);
    }
    assert_eq!(raw.seen(), [reliable(&Vec::from_iter((0..=255).chain([0])))]);
}

#[test]
fn a_message_over_the_cap_gets_a_close() {
    let mut raw = Raw::logged_in(0);
    let mut piece =
        |sequence: u16| raw.packets(&format!("8d70{sequence:04x}{}", "07".repeat(1388))).concat();
    assert!((0..47).all(|sequence| !piece(sequence).ends_with(CLOSE)));
    assert_eq!(piece(47), CLOSE);
    assert_eq!(raw.seen(), [Seen::Left(Departure::MessageTooLarge)]);
}

#[test]
fn packets_are_ordered_across_the_wrap_and_a_gap_is_acked_selectively() {
    let mut raw = Raw::logged_in(65535);
    assert_eq!(raw.packets("8005 0000 02"), ["000903fffffffe0000"]);
    assert_eq!(raw.seen(), []);
    assert_eq!(raw.packets("8005 ffff 01"), ["00070300010000"]);
    assert_eq!(raw.seen(), [reliable(&[1]), reliable(&[2])]);
}

#[test]
fn a_packet_outside_the_window_is_neither_kept_nor_acked() {
    let mut raw = Raw::logged_in(0);
    assert!(raw.packets("8005 0100 01").is_empty());
    assert_eq!(raw.packets("8005 00ff 01"), ["0009030000ffff00ff"]);
}

#[test]
fn an_ack_names_the_next_number_expected_from_the_peer() {
    let mut raw = Raw::logged_in(10);
    assert_eq!(raw.packets("4005 000b 19"), ["000702000c000b"]);
    assert_eq!(raw.packets("4005 000c 19"), ["000702000d000c"]);
}

#[test]
fn an_early_last_piece_does_not_end_its_message() {
    let mut raw = Raw::logged_in(1);
    raw.packets("8805 0001 01  8005 0003 03");
    assert_eq!(raw.seen(), []);
    raw.packets("8805 0002 02");
    assert_eq!(raw.seen(), [reliable(&[1, 2, 3])]);
}

#[test]
fn an_unreliable_packet_is_never_acked_and_a_stale_one_is_dropped() {
    let mut raw = Raw::logged_in(65535);
    assert!(raw.packets("c005 0001 01  c005 ffff 02  c005 0001 03").is_empty());
    assert_eq!(raw.seen(), [Seen::Message(Channel::Unreliable, vec![1])]);
}

#[test]
fn resends_mask_a_copy_with_marks_3_1_2_and_stop_after_16_sendings() {
    let mut raw = Raw::logged_in(1);
    let mut sent = vec![raw.packets("8005 0001 45").concat().replace("00070300020001", "")];
    while raw.seen.try_iter().all(|seen| seen != Seen::Left(Departure::Unacknowledged)) {
        raw.packets(TIME_REQUEST);
        raw.server.advance(seconds(5));
        sent.extend(raw.take().iter().map(|datagram| datagram.replace(ID, "")));
    }
    let masked = ["b005000189", "90050001ba", "a0050001ef"].repeat(5);
    assert_eq!(sent, [&["8005000145"][..], &masked, &[CLOSE]].concat());
}

#[test]
fn a_selective_ack_spares_what_it_lists_and_a_false_one_is_ignored() {
    let mut raw = Raw::logged_in(1);
    raw.packets("8005 0001 45  8005 0002 45  8005 0003 45");
    raw.packets("0007 03 0009 0008");
    raw.server.advance(millis(260));
    assert_eq!(raw.packets("000b 03 0001 0000 0002 0003"), ["b005000189"]);
    raw.packets("0007 03 0004 0003");
    raw.server.advance(seconds(10));
    assert!(raw.take().is_empty());
}

#[test]
fn a_gap_is_filled_after_two_round_trips_twice_and_then_at_the_usual_pace() {
    let mut raw = Raw::logged_in(1);
    raw.packets("8005 0001 45");
    raw.server.advance(millis(40));
    raw.packets("0007 03 0002 0001");
    raw.packets("8005 0002 45  8005 0003 45");
    let resends = ["b005000289", "90050002ba", "a0050002ef"];
    for (waits, resend) in [10..=80, 10..=80, 250..=1000].into_iter().zip(resends) {
        assert!(raw.packets("0009 03 0002 0001 0003").is_empty());
        let (wait, sent) = (1..=1000)
            .find_map(|wait| {
                raw.server.advance(millis(1));
                Some(wait).zip(raw.take().pop())
            })
            .unwrap();
        assert!(waits.contains(&wait) && sent.ends_with(resend), "{sent} after {wait} ms");
    }
}

#[test]
fn a_peer_that_goes_on_acking_others_is_not_given_up_over_one_packet() {
    let mut raw = Raw::logged_in(0);
    (0..100).for_each(|sequence| drop(raw.packets(&format!("8005{sequence:04x}45"))));
    for sequence in 1..100 {
        raw.packets(&format!("0009 03 0000 ffff {sequence:04x}"));
        raw.server.advance(seconds(2));
        raw.take();
    }
    raw.packets("0007 03 0064 0063");
    assert!(!raw.seen().iter().any(|seen| matches!(seen, Seen::Left(_))));
}

#[test]
fn a_turns_messages_share_a_datagram_in_the_order_they_were_made() {
    let mut raw = Raw::logged_in(1);
    let answer = raw.packets("c006 0001 4501  8006 0001 4502  c006 0002 4503");
    assert_eq!(answer, ["00070300020001c00600014501800600014502c00600024503"]);
}

#[test]
fn the_sender_keeps_within_the_peers_window() {
    let mut raw = Raw::logged_in(0);
    let mut echoes = 0;
    for sequence in 0..300 {
        let packet = format!("8005{sequence:04x}45");
        echoes += usize::from(raw.packets(&packet).concat().ends_with(&packet));
    }
    assert_eq!(echoes, 256);
    assert_eq!(raw.packets("0007 03 0001 0000"), ["8005010045"]);
}

#[test]
fn a_datagram_of_1400_bytes_is_taken_and_its_message_goes_back_in_smaller_ones() {
    let mut raw = Raw::logged_in(0);
    let answers = raw.packets(&format!("8570 0000 {} 0004 0101", "45".repeat(1388)));
    assert_eq!(raw.seen(), [reliable(&[0x45; 1388])]);
    assert_eq!(Vec::from_iter(answers.iter().map(|hex| 4 + hex.len() / 2)), [11, 1232, 172]);
}

#[test]
fn a_long_message_is_split_into_full_pieces_and_paced() {
    let mut raw = Raw::logged_in(0);
    raw.server.advance(seconds(1));
    let piece = |sequence| {
        format!(
            "{}{sequence:04x}{}",
            if sequence < 39 { "8ccc" } else { "84cc" },
            "45".repeat(1224)
        )
    };
    let burst = (0..40).map(|sequence| raw.packets(&piece(sequence))).last().unwrap();
    assert!(burst.len() <= 20, "{} datagrams left at once", burst.len());
    raw.server.advance(millis(200));
    let rest = raw.take().into_iter().map(|datagram| datagram[ID.len()..].to_owned());
    let pieces =
        Vec::from_iter(burst.into_iter().chain(rest).filter(|datagram| datagram.len() > 100));
    assert_eq!(pieces.len(), 40);
    assert!((0..).zip(pieces).all(|(sequence, sent)| sent.ends_with(&piece(sequence))));
}
