//! Arbitrary RPCs through the codec, and arbitrary bytes into the decoder.

use muster_wire::vtgr::{Decoder, Encoder, Rpc, Value, decode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::fixtures::encode;

/// The first few repeat, and so are shared.
fn number() -> impl Strategy<Value = f64> {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    prop_oneof![
        select(&[0.0, -0.0, 0.1, 255.0, -256.0, 65536.0, 4294967295.0, -4294967296.0][..]),
        (any::<i64>(), 0..64u32).prop_map(|(whole, shift)| (whole >> shift) as f64),
        -100.0..100.0,
        -1e7..1e7,
        POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO,
    ]
}

fn text(character: impl Strategy<Value = char>, longest: usize) -> impl Strategy<Value = String> {
    vec(character, 0..=longest).prop_map(String::from_iter)
}

fn name() -> impl Strategy<Value = String> {
    text(any::<u8>().prop_map(char::from), 3)
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        2 => Just(Value::Null),
        2 => any::<bool>().prop_map(Value::Bool),
        8 => number().prop_map(Value::Number),
        8 => [number(), number(), number()].prop_map(Value::Vector),
        1 => text((0..128u8).prop_map(char::from), 300).prop_map(Value::Text),
        1 => text(any::<char>(), 4).prop_map(Value::Text),
    ]
    .boxed();
    let nested = leaf.clone().prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::Array),
            vec((text(any::<char>(), 3), inner), 0..3).prop_map(Value::Object),
        ]
    });
    prop_oneof![9 => leaf, 1 => nested]
}

fn rpcs() -> impl Strategy<Value = Vec<Rpc>> {
    let id = prop_oneof![
        name(),
        number().prop_map(|id| format!("{id:.0}").chars().take(255).collect()),
        (any::<u64>(), 0..64u32).prop_map(|(id, shift)| (id >> shift).to_string()),
        any::<u64>().prop_map(|id| (id as f64).to_string()),
    ];
    let delay = prop_oneof![0..3, 0..i32::MAX];
    let parts = (name(), name(), vec(value(), 0..5), id, delay);
    let rpc = parts.prop_map(|(class_name, method, args, id, delay)| Rpc {
        class_name,
        method,
        args,
        id: Some(id).filter(|id| !id.is_empty()),
        timestamp: Some(1.75e12 + f64::from(delay)),
    });
    vec(rpc, 0..24)
}

/// Equal, but for the rounding that the format allows.
fn is_close(sent: &Value, got: &Value) -> bool {
    let single = |number: f64| f64::from(number as f32);
    match (sent, got) {
        _ if sent == got => true,
        (Value::Number(sent), Value::Number(got)) => sent.fract() != 0.0 && single(*sent) == *got,
        (Value::Vector(sent), Value::Vector(got)) => (0..3).all(|axis| {
            let error = (sent[axis] - got[axis]).abs();
            let may_be_single = error <= 0.1 || (axis == 1 && error.is_finite());
            error < 0.01 || (may_be_single && single(sent[axis]) == got[axis])
        }),
        _ => false,
    }
}

/// The decoder must end, within the bytes it was given, and agree with `decode`.
fn check_decoder(bytes: &[u8]) {
    let mut count = 0;
    let outcome = Decoder::new(bytes).and_then(|mut decoder| {
        while decoder.next_rpc()?.is_some() {
            count += 1;
        }
        Ok(count)
    });
    assert!(count <= bytes.len() / 3);
    assert!(outcome.err().is_none_or(|error| error.offset <= bytes.len()));
    assert_eq!(outcome, decode(bytes).map(|rpcs| rpcs.len()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_rpcs_survive_a_round_trip(mut rpcs in rpcs(), timestamps in any::<bool>()) {
        let mut chunk = Vec::new();
        prop_assert_eq!(Encoder::default().encode(&rpcs, timestamps, &mut chunk), 0);
        if timestamps {
            rpcs.sort_by_key(|rpc| rpc.timestamp.map(|time| time as u64));
        }
        let decoded = decode(&chunk).unwrap();
        prop_assert_eq!(decoded.len(), rpcs.len());
        for (sent, got) in rpcs.into_iter().zip(decoded) {
            prop_assert_eq!(sent.args.len(), got.args.len());
            for (sent, got) in sent.args.iter().zip(&got.args) {
                prop_assert!(is_close(sent, got), "{sent:?} became {got:?}");
            }
            let timestamp = sent.timestamp.filter(|_| timestamps);
            prop_assert_eq!(Rpc { args: got.args.clone(), timestamp, ..sent }, got);
        }
    }

    #[test]
    fn arbitrary_bytes_are_read_or_refused(
        version in 1..=5u8,
        noise in vec(prop_oneof![0..3u8, 0..20u8, any::<u8>()], 0..200),
    ) {
        check_decoder(&noise);
        check_decoder(&[&[version], &noise[..]].concat());
        // A sound opening, so that the noise reaches the records.
        let base_time = if version > 1 { &[0; 8][..] } else { &[] };
        let count = if version < 5 { &9f64.to_le_bytes()[..] } else { &[1, 10, 9, 0, 0, 0] };
        check_decoder(&[&[version, 3, 0, 0, 0], base_time, count, &noise].concat());
    }

    #[test]
    fn a_changed_chunk_is_read_or_refused_and_a_cut_one_is_refused(
        rpcs in rpcs(),
        changes in vec(any::<(Index, u8)>(), 1..8),
    ) {
        prop_assume!(!rpcs.is_empty());
        let mut chunk = encode(&rpcs);
        prop_assert!(decode(&chunk[..1 + changes[0].0.index(chunk.len() - 1)]).is_err());
        for (place, byte) in changes {
            *place.get_mut(&mut chunk) = byte;
            check_decoder(&chunk);
        }
    }
}
