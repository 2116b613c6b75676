//! Reads chunks of versions 1 to 5.

use super::cursor::{Cursor, DecodeError, Fault, latin1};
use super::layout::{
    BODY_BYTES_MAX, SHARED_TEXT_BYTES_MAX, SHARED_VALUES_MAX, TABLE_STRINGS_MAX, VERSION, flag,
    legacy, tag,
};
use super::{Rpc, Value, json_body, value_codec};

/// Roughly the most memory that `decode` may return. Three bytes of a chunk can expand to 600.
const DECODED_BYTES_MAX: usize = 256 << 20;

/// Decodes all of a chunk's RPCs. `Decoder` is faster, and also yields the RPCs before a fault.
pub fn decode(chunk: &[u8]) -> Result<Vec<Rpc>, DecodeError> {
    let mut decoder = Decoder::new(chunk)?;
    let (mut rpcs, mut bytes) = (Vec::new(), 0);
    while decoder.next_rpc()?.is_some() {
        let rpc = std::mem::take(&mut decoder.rpc);
        bytes += size_of::<Rpc>() + rpc.class_name.len() + rpc.method.len();
        bytes += rpc.id.as_ref().map_or(0, String::len);
        bytes += rpc.args.iter().map(footprint).sum::<usize>();
        if bytes > DECODED_BYTES_MAX {
            return Err(decoder.fail(Fault::Expansion));
        }
        rpcs.push(rpc);
    }
    Ok(rpcs)
}

fn footprint(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::Array(items) => items.iter().map(footprint).sum(),
            Value::Object(fields) => {
                let field =
                    |(key, value): &(String, _)| size_of_val(key) + key.len() + footprint(value);
                fields.iter().map(field).sum()
            }
            _ => 0,
        }
}

/// Reads a chunk one RPC at a time, and reuses the buffers for each.
pub struct Decoder<'a> {
    cursor: Cursor<'a>,
    chunk_length: usize,
    version: u8,
    strings: Vec<String>,
    base_time: f64,
    shared: Vec<Value>,
    shared_text_bytes: usize,
    rpcs_left: u32,
    rpc: Rpc,
}

impl<'a> Decoder<'a> {
    pub fn new(chunk: &'a [u8]) -> Result<Self, DecodeError> {
        let mut decoder = Self {
            cursor: Cursor { rest: chunk },
            chunk_length: chunk.len(),
            version: VERSION,
            strings: Vec::new(),
            base_time: 0.0,
            shared: Vec::new(),
            shared_text_bytes: 0,
            rpcs_left: 0,
            rpc: Rpc::default(),
        };
        if !chunk.is_empty() {
            decoder.read_preamble().map_err(|fault| decoder.fail(fault))?;
        }
        Ok(decoder)
    }

    /// `None` after the last RPC, and after an error.
    pub fn next_rpc(&mut self) -> Result<Option<&Rpc>, DecodeError> {
        if self.rpcs_left == 0 {
            return Ok(None);
        }
        self.rpcs_left -= 1;
        let outcome =
            if self.version == VERSION { self.read_record() } else { self.read_legacy_record() };
        outcome.map_err(|fault| self.fail(fault))?;
        Ok(Some(&self.rpc))
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.chunk_length - self.cursor.rest.len()
    }

    fn fail(&mut self, fault: Fault) -> DecodeError {
        self.rpcs_left = 0;
        DecodeError { offset: self.offset(), fault }
    }

    fn read_preamble(&mut self) -> Result<(), Fault> {
        self.version = match self.cursor.rest[0] {
            1..=VERSION => self.cursor.u8()?,
            unknown => return Err(Fault::Version(unknown)),
        };
        let string_count = self.read_integer()? as usize;
        if string_count > TABLE_STRINGS_MAX {
            return Err(Fault::Count);
        }
        for _ in 0..string_count {
            self.strings.push(latin1(self.cursor.short_bytes()?));
        }
        if self.version > 1 {
            self.base_time = self.cursor.f64()?;
        }
        if self.version < VERSION {
            let count = self.cursor.f64()?;
            self.rpcs_left = count as u32;
            return if f64::from(self.rpcs_left) == count { Ok(()) } else { Err(Fault::Count) };
        }
        let shared_count = self.cursor.u8()?.into();
        if shared_count > SHARED_VALUES_MAX {
            return Err(Fault::Count);
        }
        self.shared.resize(shared_count, Value::Null);
        for slot in &mut self.shared {
            value_codec::read(self.cursor.u8()?, &mut self.cursor, slot)?;
        }
        self.rpcs_left = self.cursor.u32()?;
        Ok(())
    }

    fn read_record(&mut self) -> Result<(), Fault> {
        let flags = self.cursor.u8()?;
        let has = |flag| flags & flag != 0;
        if has(flag::SHORT_NAMES) {
            let both = u32::from(self.cursor.u8()?);
            self.set_names(both >> 4, both & 0xf)?;
        } else {
            let (class, method) = (self.cursor.varint()?, self.cursor.varint()?);
            self.set_names(class, method)?;
        }
        if !has(flag::HAS_ID) {
            self.rpc.id = None;
        } else if !has(flag::NUMERIC_ID) {
            let index = self.cursor.varint()?;
            self.set_table_id(index)?;
        } else if has(flag::WIDE_ID) {
            let id = u64::from_le_bytes(self.cursor.array()?);
            self.set_numeric_id(id);
        } else {
            let id = self.cursor.varint()?;
            self.set_numeric_id(id.into());
        }
        self.rpc.timestamp = None;
        if has(flag::HAS_TIME) {
            self.rpc.timestamp = Some(self.base_time + f64::from(self.cursor.varint()?));
        }
        if has(flag::JSON_BODY) {
            self.rpc.args = json_body::read(self.read_body()?)?;
            return Ok(());
        }
        self.read_arguments()
    }

    fn read_arguments(&mut self) -> Result<(), Fault> {
        let count = self.cursor.u8()?;
        // New slots start as vectors, since most arguments are, and overwriting the same variant is
        // fastest.
        self.rpc.args.resize_with(count.into(), || Value::Vector([0.0; 3]));
        for slot in &mut self.rpc.args {
            let tag = self.cursor.u8()?;
            let Some(index) = tag.checked_sub(tag::FIRST_SHARED) else {
                value_codec::read(tag, &mut self.cursor, slot)?;
                continue;
            };
            match self.shared.get(usize::from(index)).ok_or(Fault::SharedIndex)? {
                Value::Number(number) => slot.set_number(*number),
                Value::Vector(vector) => slot.set_vector(*vector),
                other => {
                    self.shared_text_bytes += other.as_str().map_or(0, str::len);
                    if self.shared_text_bytes > SHARED_TEXT_BYTES_MAX {
                        return Err(Fault::Expansion);
                    }
                    slot.clone_from(other);
                }
            }
        }
        Ok(())
    }

    fn read_legacy_record(&mut self) -> Result<(), Fault> {
        let (class, method) = (self.read_legacy_index()?, self.read_legacy_index()?);
        self.set_names(class, method)?;
        let flags = self.cursor.u8()?;
        let has = |flag| flags & flag != 0;
        if !has(legacy::HAS_ID) {
            self.rpc.id = None;
        } else if has(legacy::NUMERIC_ID) {
            let id = self.read_integer()?;
            self.set_numeric_id(id.into());
        } else {
            let index = self.read_legacy_index()?;
            self.set_table_id(index)?;
        }
        self.rpc.timestamp = match self.version {
            _ if !has(legacy::HAS_TIME) => None,
            1 => Some(self.cursor.f64()?),
            _ => Some(self.base_time + f64::from(self.read_integer()?)),
        };
        let mut body = Cursor { rest: self.read_body()? };
        if !has(legacy::BINARY_BODY) {
            self.rpc.args = json_body::read(body.rest)?;
            return Ok(());
        }
        self.rpc.args.clear();
        while !body.rest.is_empty() {
            self.rpc.args.push(value_codec::read_legacy(self.version, &mut body)?);
        }
        Ok(())
    }

    fn read_integer(&mut self) -> Result<u32, Fault> {
        if self.version >= 4 { self.cursor.varint() } else { self.cursor.two_byte_varint() }
    }

    fn read_legacy_index(&mut self) -> Result<u32, Fault> {
        if self.version >= 3 { self.read_integer() } else { self.cursor.u8().map(u32::from) }
    }

    fn read_body(&mut self) -> Result<&'a [u8], Fault> {
        match self.read_integer()? as usize {
            length @ ..=BODY_BYTES_MAX => self.cursor.take(length),
            _ => Err(Fault::BodyTooLong),
        }
    }

    #[inline]
    fn set_names(&mut self, class: u32, method: u32) -> Result<(), Fault> {
        let string = |index| self.strings.get(index as usize).ok_or(Fault::StringIndex);
        self.rpc.class_name.clone_from(string(class)?);
        self.rpc.method.clone_from(string(method)?);
        Ok(())
    }

    fn set_table_id(&mut self, index: u32) -> Result<(), Fault> {
        let id = self.strings.get(index as usize).ok_or(Fault::StringIndex)?;
        self.rpc.id.get_or_insert_default().clone_from(id);
        Ok(())
    }

    #[inline]
    fn set_numeric_id(&mut self, id: u64) {
        itoa::Buffer::new().format(id).clone_into(self.rpc.id.get_or_insert_default());
    }
}
