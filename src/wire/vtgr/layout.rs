//! The constants of the chunk format.

pub const VERSION: u8 = 5;

/// The longest chunk that is read from a file: 30 s at over 2 MB a second.
pub const CHUNK_BYTES_MAX: usize = 64 << 20;
/// The limit for one RPC's encoded arguments. Decoded, they may take 32 times as much memory.
pub const BODY_BYTES_MAX: usize = 4 << 20;
pub const TABLE_STRINGS_MAX: usize = 1 << 20;
/// The most text that a chunk's references to shared values may expand to.
pub const SHARED_TEXT_BYTES_MAX: usize = 64 << 20;
pub const SHARED_VALUES_MAX: usize = 256 - tag::FIRST_SHARED as usize;
/// Viewers read a varint in signed 32 bits.
pub const VARINT_MAX: u32 = i32::MAX as u32;

/// A record's flags in version 5.
pub mod flag {
    pub const HAS_ID: u8 = 0x01;
    pub const JSON_BODY: u8 = 0x02;
    pub const NUMERIC_ID: u8 = 0x04;
    pub const HAS_TIME: u8 = 0x08;
    pub const SHORT_NAMES: u8 = 0x10;
    pub const WIDE_ID: u8 = 0x20;
}

/// A value's first byte in version 5.
pub mod tag {
    pub const SHORT_TEXT: u8 = 0;
    pub const LONG_TEXT: u8 = 1;
    pub const PLUS_U8: u8 = 2;
    pub const MINUS_U8: u8 = 3;
    pub const PLUS_U16: u8 = 4;
    pub const MINUS_U16: u8 = 5;
    pub const PLUS_U32: u8 = 6;
    pub const MINUS_U32: u8 = 7;
    pub const F32: u8 = 8;
    pub const F64: u8 = 9;
    pub const TRUE: u8 = 10;
    pub const FALSE: u8 = 11;
    pub const NULL: u8 = 12;
    pub const F32_VECTOR: u8 = 13;
    pub const ZERO_VECTOR: u8 = 14;
    pub const F16_VECTOR: u8 = 15;
    pub const MIXED_VECTOR: u8 = 16;
    pub const FIRST_SHARED: u8 = 17;
}

/// The bits of a mixed vector's mask that describe one component.
#[derive(Clone, Copy)]
pub struct Axis {
    pub half: u8,
    pub zero: u8,
    pub double: u8,
}

/// The format has no bit that makes y a double.
pub const AXES: [Axis; 3] = [
    Axis { half: 0x01, zero: 0x02, double: 0x40 },
    Axis { half: 0x04, zero: 0x08, double: 0 },
    Axis { half: 0x10, zero: 0x20, double: 0x80 },
];

/// Flags and tags of versions 1 to 4.
pub mod legacy {
    pub const HAS_ID: u8 = 0x02;
    pub const BINARY_BODY: u8 = 0x08;
    pub const NUMERIC_ID: u8 = 0x10;
    pub const HAS_TIME: u8 = 0x40;

    pub const TEXT: u8 = 0x01;
    pub const F32: u8 = 0x02;
    pub const BOOL: u8 = 0x04;
    pub const NULL: u8 = 0x08;
    pub const F32_VECTOR: u8 = 0x10;
}
