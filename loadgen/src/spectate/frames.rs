//! Classifies binary frames. All spectators get the same frames, so each is decoded once and cached.

use std::collections::VecDeque;
use std::ops::Range;

use muster_wire::vtgr;
use serde_json::Value;

use super::script::Script;

/// About two seconds of frames. One that has left the cache is just decoded again.
const REMEMBERED_MAX: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Lobby-list RPCs, and whether they make the script's lobby ready to join.
    Listing {
        is_ready: bool,
    },
    /// The answer to `subscribe`, with the sequences in its log.
    State(Vec<u64>),
    /// Runs of consecutive sequences.
    Live(Vec<Range<u64>>),
    Corrupt,
}

pub struct Frames {
    script: Script,
    announcement: [Value; 4],
    /// The newest first.
    remembered: VecDeque<(Box<[u8]>, Frame)>,
}

impl Frames {
    pub fn new(script: Script) -> Self {
        Self { announcement: script.announcement(), script, remembered: VecDeque::new() }
    }

    pub fn read(&mut self, bytes: &[u8]) -> &Frame {
        let place = self.remembered.iter().position(|(known, _)| **known == *bytes);
        if place.is_none() {
            let frame = decode(bytes).and_then(|rpcs| self.classify(&rpcs));
            self.remembered.truncate(REMEMBERED_MAX - 1);
            self.remembered.push_front((bytes.into(), frame.unwrap_or(Frame::Corrupt)));
        }
        &self.remembered[place.unwrap_or(0)].1
    }

    pub fn says_ready(&self, rpc: &Value) -> bool {
        let [.., status] = &self.announcement;
        ["className", "method", "id", "args"].iter().all(|key| rpc[key] == status[key])
    }

    fn classify(&self, rpcs: &[Value]) -> Option<Frame> {
        let [_, mission, lobby, _] = &self.announcement;
        let is_ready = rpcs.iter().any(|rpc| self.says_ready(rpc));
        let is_listing =
            |rpc: &Value| rpc["className"] == "Application" || rpc["className"] == "VTOLLobby";
        match rpcs {
            [one, two, log @ ..] if !is_ready && one == mission && two == lobby => {
                let log = log.iter().map(|rpc| self.script.sequence_of(rpc));
                log.collect::<Option<_>>().map(Frame::State)
            }
            _ if rpcs.iter().all(is_listing) => Some(Frame::Listing { is_ready }),
            _ => {
                let mut runs = Vec::<Range<u64>>::new();
                for rpc in rpcs {
                    let sequence = self.script.sequence_of(rpc)?;
                    match runs.last_mut() {
                        Some(run) if run.end == sequence => run.end += 1,
                        _ => runs.push(sequence..sequence.checked_add(1)?),
                    }
                }
                Some(Frame::Live(runs))
            }
        }
    }
}

fn decode(bytes: &[u8]) -> Option<Vec<Value>> {
    vtgr::decode(bytes).ok()?.iter().map(|rpc| serde_json::to_value(rpc).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames() -> Frames {
        Frames::new(Script { lobby: "109775240000000001".to_owned() })
    }

    #[test]
    fn listings_states_and_batches_are_told_apart() {
        let frames = frames();
        let rpcs =
            |sequences: &[u64]| Vec::from_iter(sequences.iter().map(|&n| frames.script.rpc(n)));
        let listing = |is_ready| Some(Frame::Listing { is_ready });
        assert_eq!(frames.classify(&frames.announcement), listing(true));
        assert_eq!(frames.classify(&frames.announcement[..1]), listing(false));
        let state = [&frames.announcement[1..3], &rpcs(&[2, 3])].concat();
        assert_eq!(frames.classify(&state), Some(Frame::State(vec![2, 3])));
        assert_eq!(frames.classify(&state[1..]), None);
        let runs = vec![60..62, 61..62, 70..71];
        assert_eq!(frames.classify(&rpcs(&[60, 61, 61, 70])), Some(Frame::Live(runs)));
    }

    #[test]
    fn the_script_passes_through_the_codec_unchanged() {
        let mut frames = frames();
        // From 2^24 up, an f32 would round the sequences.
        for run in [0..2000, 1 << 24..(1 << 24) + 100] {
            let rpcs = run.clone().map(|n| serde_json::from_value(frames.script.rpc(n)).unwrap());
            let mut chunk = Vec::new();
            vtgr::Encoder::default().encode(&Vec::<vtgr::Rpc>::from_iter(rpcs), false, &mut chunk);
            assert_eq!(frames.read(&chunk), &Frame::Live(vec![run]));
        }
    }

    #[test]
    fn an_altered_rpc_or_a_broken_chunk_is_corrupt() {
        let mut frames = frames();
        for pointer in ["/id", "/method", "/args/0/y", "/args/4"] {
            let mut rpc = frames.script.rpc(60);
            *rpc.pointer_mut(pointer).unwrap() = 61.into();
            assert_eq!(frames.classify(&[rpc]), None, "{pointer}");
        }
        assert_eq!(frames.read(&[5, 200]), &Frame::Corrupt);
    }
}
