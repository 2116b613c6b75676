//! Writes version 5 chunks.

use super::arguments::Arguments;
use super::interner::{Interner, Slices};
use super::layout::{BODY_BYTES_MAX, TABLE_STRINGS_MAX, VARINT_MAX, VERSION, flag};
use super::value::SAFE_INTEGER_MAX;
use super::value_codec::{has_binary_form, write_varint};
use super::{Rpc, json_body};

/// Why no chunk can hold an RPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("a class, method or id must be at most 255 characters of Latin-1")]
    Name,
    #[error("the arguments nest too deeply")]
    TooDeep,
    #[error("the arguments exceed {} MiB of JSON", BODY_BYTES_MAX >> 20)]
    TooLong,
}

/// Encodes batches of RPCs as chunks, and reuses its buffers for each.
#[derive(Default)]
pub struct Encoder {
    strings: Interner,
    arguments: Arguments,
    /// The start of each record. Its binary arguments are added later, once the shared values are
    /// chosen.
    heads: Slices,
    /// For each record, how many of `argument_indexes` are its own.
    argument_counts: Vec<u8>,
    argument_indexes: Vec<usize>,
    /// The JSON body of the current RPC. It is empty if the body is binary.
    json: Vec<u8>,
}

enum Id<'a> {
    None,
    Narrow(u32),
    Wide(u64),
    Text(&'a str),
}

impl Encoder {
    /// Appends one chunk, or nothing if no RPC is left. Returns how many it had to leave out.
    ///
    /// With `timestamps` the RPCs are sorted by time. Those without one are left out, and so are
    /// those more than 24 days from the rest.
    pub fn encode<'a>(
        &mut self,
        rpcs: impl IntoIterator<Item = &'a Rpc>,
        timestamps: bool,
        out: &mut Vec<u8>,
    ) -> usize {
        self.clear();
        let mut rpcs: Vec<&Rpc> = rpcs.into_iter().collect();
        let offered = rpcs.len();
        if timestamps {
            keep_in_time_order(&mut rpcs);
        }
        let mut base_time = None;
        for rpc in rpcs {
            let has_room = self.strings.keys().count() + 3 <= TABLE_STRINGS_MAX;
            if has_room && self.check(rpc).is_ok() {
                let base_time = *base_time.get_or_insert(time(rpc));
                self.add(rpc, timestamps.then(|| (time(rpc) - base_time) as usize));
            }
        }
        if let Some(base_time) = base_time {
            self.write(base_time, out);
        }
        offered - self.heads.count()
    }

    /// Whether a chunk can hold this RPC, whatever its timestamp.
    pub fn check(&mut self, rpc: &Rpc) -> Result<(), EncodeError> {
        let id = rpc.id.as_deref().unwrap_or_default();
        if ![&rpc.class_name, &rpc.method, id].into_iter().all(fits_table) {
            return Err(EncodeError::Name);
        }
        self.json.clear();
        if rpc.args.len() <= u8::MAX.into() && rpc.args.iter().all(has_binary_form) {
            return Ok(());
        }
        if !rpc.args.iter().all(|value| json_body::nests_within(value, json_body::DEPTH_MAX)) {
            return Err(EncodeError::TooDeep);
        }
        json_body::write(&rpc.args, &mut self.json);
        if self.json.len() > BODY_BYTES_MAX { Err(EncodeError::TooLong) } else { Ok(()) }
    }

    /// Call `check` first, which prepares any JSON body.
    fn add(&mut self, rpc: &Rpc, time_delta: Option<usize>) {
        let Self { strings, json, .. } = self;
        let [class, method] =
            [&rpc.class_name, &rpc.method].map(|name| strings.intern(name.as_bytes()));
        self.heads.push(|out| {
            let flags_at = out.len();
            out.push(0);
            if class < 16 && method < 16 {
                out[flags_at] |= flag::SHORT_NAMES;
                out.push((class << 4 | method) as u8);
            } else {
                write_varint(class, out);
                write_varint(method, out);
            }
            let id_flags = Id::of(rpc).write(strings, out);
            out[flags_at] |= id_flags;
            if let Some(delta) = time_delta {
                out[flags_at] |= flag::HAS_TIME;
                write_varint(delta, out);
            }
            if json.is_empty() {
                out.push(rpc.args.len() as u8);
            } else {
                out[flags_at] |= flag::JSON_BODY;
                write_varint(json.len(), out);
                out.extend_from_slice(json);
            }
        });
        let binary = if json.is_empty() { &rpc.args[..] } else { &[] };
        self.argument_counts.push(binary.len() as u8);
        self.argument_indexes.extend(binary.iter().map(|value| self.arguments.add(value)));
    }

    fn write(&mut self, base_time: f64, out: &mut Vec<u8>) {
        out.push(VERSION);
        let strings = self.strings.keys();
        write_varint(strings.count(), out);
        for index in 0..strings.count() {
            let text = str::from_utf8(strings.get(index)).expect("it came from a string");
            out.push(text.chars().count() as u8);
            out.extend(text.chars().map(|character| character as u8));
        }
        out.extend(base_time.to_le_bytes());
        self.arguments.write_shared(out);
        out.extend((self.heads.count() as u32).to_le_bytes());
        let mut indexes = self.argument_indexes.iter();
        for (record, &count) in self.argument_counts.iter().enumerate() {
            out.extend(self.heads.get(record));
            for &index in indexes.by_ref().take(count.into()) {
                self.arguments.write(index, out);
            }
        }
    }

    fn clear(&mut self) {
        self.strings.clear();
        self.arguments.clear();
        self.heads.clear();
        self.argument_counts.clear();
        self.argument_indexes.clear();
    }
}

impl<'a> Id<'a> {
    fn of(rpc: &'a Rpc) -> Self {
        let text = match rpc.id.as_deref() {
            None | Some("") => return Self::None,
            Some(text) => text,
        };
        let is_canonical = text == "0" || !text.starts_with(['0', '+']);
        // A double prints as at most 17 digits and then zeros, so most lobby ids can skip the slow
        // test.
        let survives_double =
            |id: u64| (text.len() <= 17 || text.ends_with('0')) && (id as f64).to_string() == text;
        match text.parse::<u64>() {
            Ok(id) if is_canonical && id <= VARINT_MAX.into() => Self::Narrow(id as u32),
            Ok(id) if id > SAFE_INTEGER_MAX && survives_double(id) => Self::Wide(id),
            _ => Self::Text(text),
        }
    }

    /// Appends the id, and returns the flags that the record needs for it.
    fn write(self, strings: &mut Interner, out: &mut Vec<u8>) -> u8 {
        match self {
            Self::None => 0,
            Self::Narrow(id) => {
                write_varint(id as usize, out);
                flag::HAS_ID | flag::NUMERIC_ID
            }
            Self::Wide(id) => {
                out.extend(id.to_le_bytes());
                flag::HAS_ID | flag::NUMERIC_ID | flag::WIDE_ID
            }
            Self::Text(id) => {
                write_varint(strings.intern(id.as_bytes()), out);
                flag::HAS_ID
            }
        }
    }
}

fn fits_table(text: &str) -> bool {
    let length_max = u8::MAX.into();
    (text.is_ascii() && text.len() <= length_max)
        || (text.chars().all(|character| character <= 'ÿ') && text.chars().count() <= length_max)
}

/// Adding zero keeps -0 from sorting before 0.
fn time(rpc: &Rpc) -> f64 {
    rpc.timestamp.unwrap_or(0.0) + 0.0
}

/// Sorts the RPCs, and keeps the longest run that one base time can reach. A stray timestamp thus
/// loses only its own RPC.
fn keep_in_time_order(rpcs: &mut Vec<&Rpc>) {
    rpcs.retain(|rpc| rpc.timestamp.is_some_and(f64::is_finite));
    rpcs.sort_by(|a, b| time(a).total_cmp(&time(b)));
    let (mut best, mut start) = (0..0, 0);
    for (last, rpc) in rpcs.iter().enumerate() {
        while time(rpc) - time(rpcs[start]) > VARINT_MAX.into() {
            start += 1;
        }
        if last + 1 - start > best.len() {
            best = start..last + 1;
        }
    }
    rpcs.truncate(best.end);
    rpcs.drain(..best.start);
}
