//! The codec, on bytes written out here.

use muster_wire::vtgr::{DecodeError, Encoder, Fault, Rpc, Value, decode};
use serde_json::json;

use super::fixtures::{encode, rpc};
use crate::support::bytes;

/// Version 5, the strings "C" and "M", and a base time of 1000.
const OPENING: &str = "05 02 0143 014d 0000000000408f40";

fn fault(after_opening: &str) -> Fault {
    decode(&bytes(&format!("{OPENING} {after_opening}"))).unwrap_err().fault
}

#[test]
fn version_5_has_the_documented_layout() {
    let vector = |x, y, z| json!({ "x": x, "y": y, "z": z });
    let rpcs = [
        rpc("300", json!([vector(50815.5, 274.25, 0.0), vector(1.0, 2.0, 3.0), -300]), 1000.0),
        rpc("", json!([-300, true, null, "a", 0.5]), 1200.0),
        rpc("1", json!([[1e21, "é日"]]), 1200.0),
    ];
    let chunk = bytes(&format!(
        "{OPENING} 01 052c01 03000000 \
         1d 01 ac02 00 03 1034807f4647495c 0f003c00400042 11 \
         18 01 c801 05 11 0a 0c 000161 080000003f \
         1f 01 01 c801 13 5b5b 31652b3231 2c 22e95c753635653522 5d5d"
    ));
    assert_eq!(encode(&rpcs), chunk);
    assert_eq!(decode(&chunk).unwrap(), rpcs);
}

#[test]
fn versions_1_to_4_are_read() {
    let (one, thousand) = ("000000000000f03f", "0000000000408f40");
    let body = "0d 0101e9 020000003f 0401 0400 08";
    let chunks = [
        (format!("01 02 0143 014d {one} 0001 5a 80ff {thousand} {body}"), "32640", "é"),
        (format!("02 02 0143 014d {thousand} {one} 0001 6a 00 00 {body}"), "C", "é"),
        (format!("03 02 0143 014d {thousand} {one} 008100 5a 80ff 00 {body}"), "32640", "é"),
        (format!("04 02 0143 014d {thousand} {one} 0001 5a 80ff01 00 {body}"), "32640", "i"),
    ];
    for (chunk, id, text) in chunks {
        let expected = rpc(id, json!([text, 0.5, true, false, null]), 1000.0);
        assert_eq!(decode(&bytes(&chunk)).unwrap(), [expected], "{chunk}");
    }
}

#[test]
fn recordings_sort_stably_and_live_frames_keep_their_order() {
    let rpcs = [("1", 100.0), ("2", 34.0), ("3", 34.0), ("4", 0.0)];
    let rpcs = rpcs.map(|(id, time)| rpc(id, json!([]), time));
    assert_eq!(decode(&encode(&rpcs)).unwrap(), [3, 1, 2, 0].map(|index| rpcs[index].clone()));

    let mut out = vec![9];
    Encoder::default().encode(&rpcs, false, &mut out);
    assert_eq!(decode(&out[1..]).unwrap(), rpcs.map(|rpc| Rpc { timestamp: None, ..rpc }));
    assert_eq!((encode(&[]), decode(&[])), (vec![], Ok(vec![])));
}

#[test]
fn awkward_ids_and_arguments_survive() {
    let ids = ["-5", "+5", "007", "1.5", "NaN", "2147483653", "100000000000000000", "é"];
    let args = [
        json!(["日", "café", "😀"]),
        json!([-4294967296i64, 1e300, "x".repeat(70_000)]),
        json!(vec![1; 256]),
        json!([{ "x": 1e300, "y": 1e300, "z": 0 }]),
    ];
    let with_id = |id| args.clone().map(|args| rpc(id, args, 0.0));
    let rpcs = ids.map(with_id).concat();
    assert!(decode(&encode(&rpcs)).unwrap() == rpcs);
}

#[test]
fn an_unfit_rpc_costs_only_itself() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let now = 1.75e12;
    let good = [rpc(&"é".repeat(255), json!([1]), now), rpc("2", nested(127), now + 1.0)];
    let unfit = [
        rpc(&"x".repeat(256), json!([]), now),
        rpc("日", json!([]), now),
        rpc("1", nested(128), now),
        rpc("1", json!([["x".repeat(4 << 20)]]), now),
        rpc("1", json!([]), 0.0),
        rpc("1", json!([]), 1e300),
        rpc("1", json!([]), f64::NAN),
        Rpc::default(),
    ];
    let mut encoder = Encoder::default();
    for (index, odd) in unfit.iter().enumerate() {
        let mut chunk = Vec::new();
        assert_eq!(encoder.encode([odd, &good[0], &good[1]], true, &mut chunk), 1, "{index}");
        assert_eq!(chunk, encode(&good), "{index}");
    }
    assert_eq!(decode(&encode(&good)).unwrap(), good);
    let mut chunk = Vec::new();
    assert_eq!((encoder.encode(&unfit[..2], true, &mut chunk), chunk.len()), (2, 0));
}

#[test]
fn faults_are_named_and_placed() {
    assert_eq!(decode(&[6]), Err(DecodeError { offset: 0, fault: Fault::Version(6) }));
    assert_eq!(decode(&[5, 1, 9, 0]), Err(DecodeError { offset: 3, fault: Fault::Truncated }));
    assert_eq!(decode(&bytes("05 ffffff7f")).unwrap_err().fault, Fault::Count);
    assert_eq!(decode(&bytes("05 ffffffff7f")).unwrap_err().fault, Fault::Varint);
    assert_eq!(fault("00 ffffffff"), Fault::Truncated);
    assert_eq!(fault("f0"), Fault::Count);
    assert_eq!(fault("02 0a 11"), Fault::SharedIndex);
    assert_eq!(fault("00 01000000 10 01 01 11"), Fault::SharedIndex);
    assert_eq!(fault("00 01000000 10 02 00"), Fault::StringIndex);
    assert_eq!(fault("00 01000000 12 01 02 7b7d"), Fault::Json);
    assert_eq!(fault("00 01000000 12 01 ffffff7f"), Fault::BodyTooLong);
}

#[test]
fn a_small_chunk_cannot_expand_without_bound() {
    // One shared string of 1 MiB, used 255 times.
    let (text, uses) = ("61".repeat(1 << 20), "11".repeat(255));
    assert_eq!(fault(&format!("01 01808040{text} 01000000 10 01 ff {uses}")), Fault::Expansion);

    // The encoder stops sharing before a decoder would refuse.
    let rpcs =
        [Rpc { args: vec![Value::Text("a".repeat(1 << 20)); 65], ..rpc("", json!([]), 0.0) }];
    assert!(encode(&rpcs).len() > 65 << 20);
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_chunk() {
    let body = hex::encode(r#"["a\ud83d","\ud83d\ude00","\\ud83d"]"#);
    let chunk = format!("{OPENING} 00 01000000 1a 01 00 {:02x} {body}", body.len() / 2);
    let expected = rpc("", json!(["a\u{fffd}", "😀", "\\ud83d"]), 1000.0);
    assert_eq!(decode(&bytes(&chunk)).unwrap(), [expected]);
}

#[test]
fn json_keeps_key_order_and_whole_numbers_and_takes_any_form_of_id() {
    let call = r#""className":"C","method":"M","args":[1,0.5,{"b":-2,"a":{"x":1,"y":2,"z":3}}]"#;
    for (given, printed) in [
        (r#","id":100000000000000123,"gameId":"1""#, r#","id":"100000000000000123""#),
        (r#","id":7.0,"timestamp":5.0"#, r#","id":"7","timestamp":5"#),
        (r#","id":null,"timestamp":null"#, ""),
        (r#","id":"""#, ""),
        ("", ""),
    ] {
        let rpc: Rpc = serde_json::from_str(&format!("{{{call}{given}}}")).unwrap();
        assert_eq!(serde_json::to_string(&rpc).unwrap(), format!("{{{call}{printed}}}"));
    }
    let json = json!([1, 0.5, "a", null, { "x": 1, "y": 2, "z": 3 }, { "a": [true] }]);
    assert_eq!(Value::from(json.clone()).to_json(), json);
}
