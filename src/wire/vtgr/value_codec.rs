//! The binary form of one value.

use super::cursor::{Cursor, Fault, latin1};
use super::layout::{AXES, Axis, legacy, tag};
use super::{Value, half};

/// A vector's component is stored in half precision if the error is less than this.
const HALF_ERROR_MAX: f64 = 0.01;
/// A vector's component is stored in double precision if the error of single precision is more than
/// this.
const SINGLE_ERROR_MAX: f64 = 0.1;

/// Reads the value that follows a version 5 tag. The caller handles references to shared values.
///
/// It fills `slot` in place, because moving a freshly built `Value` stalls the processor.
#[inline(always)]
pub fn read(tag: u8, cursor: &mut Cursor, slot: &mut Value) -> Result<(), Fault> {
    match tag {
        tag::SHORT_TEXT => *slot = seven_bit_text(cursor.short_bytes()?),
        tag::LONG_TEXT => {
            let length = cursor.varint()?;
            *slot = seven_bit_text(cursor.take(length as usize)?);
        }
        tag::PLUS_U8 => slot.set_number(cursor.u8()?.into()),
        tag::MINUS_U8 => slot.set_number(-f64::from(cursor.u8()?)),
        tag::PLUS_U16 => slot.set_number(cursor.u16()?.into()),
        tag::MINUS_U16 => slot.set_number(-f64::from(cursor.u16()?)),
        tag::PLUS_U32 => slot.set_number(cursor.u32()?.into()),
        tag::MINUS_U32 => slot.set_number(-f64::from(cursor.u32()?)),
        tag::F32 => slot.set_number(cursor.f32()?),
        tag::F64 => slot.set_number(cursor.f64()?),
        tag::TRUE => *slot = Value::Bool(true),
        tag::FALSE => *slot = Value::Bool(false),
        tag::NULL => *slot = Value::Null,
        tag::F32_VECTOR => slot.set_vector([cursor.f32()?, cursor.f32()?, cursor.f32()?]),
        tag::ZERO_VECTOR => slot.set_vector([0.0; 3]),
        tag::F16_VECTOR => slot.set_vector([cursor.f16()?, cursor.f16()?, cursor.f16()?]),
        tag::MIXED_VECTOR => {
            let mask = cursor.u8()?;
            let x = read_component(mask, AXES[0], cursor)?;
            let y = read_component(mask, AXES[1], cursor)?;
            slot.set_vector([x, y, read_component(mask, AXES[2], cursor)?]);
        }
        tag::FIRST_SHARED.. => return Err(Fault::SharedIndex),
    }
    Ok(())
}

#[inline(always)]
fn read_component(mask: u8, axis: Axis, cursor: &mut Cursor) -> Result<f64, Fault> {
    if mask & axis.zero != 0 {
        Ok(0.0)
    } else if mask & axis.double != 0 {
        cursor.f64()
    } else if mask & axis.half != 0 {
        cursor.f16()
    } else {
        cursor.f32()
    }
}

/// Reads a value of versions 1 to 4, with its tag.
pub fn read_legacy(version: u8, cursor: &mut Cursor) -> Result<Value, Fault> {
    Ok(match cursor.u8()? {
        legacy::TEXT if version == 4 => seven_bit_text(cursor.short_bytes()?),
        legacy::TEXT => Value::Text(latin1(cursor.short_bytes()?)),
        legacy::F32 => Value::Number(cursor.f32()?),
        legacy::BOOL => Value::Bool(cursor.u8()? == 1),
        legacy::NULL => Value::Null,
        legacy::F32_VECTOR => Value::Vector([cursor.f32()?, cursor.f32()?, cursor.f32()?]),
        unknown => return Err(Fault::Tag(unknown)),
    })
}

/// Viewers clear each byte's top bit, so this is the text that they show.
fn seven_bit_text(bytes: &[u8]) -> Value {
    let ascii = bytes.iter().map(|byte| byte & 0x7f).collect();
    Value::Text(String::from_utf8(ascii).expect("ASCII is UTF-8"))
}

/// Whether `write` can store the value, apart from rounding it.
#[inline]
pub fn has_binary_form(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
        Value::Text(text) => text.is_ascii(),
        // The format cannot store y as a double, so a huge y would become infinite.
        _ => value.as_vector().is_some_and(|[_, y, _]| (y as f32).is_finite() || !y.is_finite()),
    }
}

/// Appends a value that `has_binary_form`.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(tag::NULL),
        Value::Bool(truth) => out.push(if *truth { tag::TRUE } else { tag::FALSE }),
        Value::Number(number) => write_number(*number, out),
        Value::Text(text) => {
            if let Ok(length) = u8::try_from(text.len()) {
                out.extend([tag::SHORT_TEXT, length]);
            } else {
                out.push(tag::LONG_TEXT);
                write_varint(text.len(), out);
            }
            out.extend(text.as_bytes());
        }
        _ => write_vector(value.as_vector().expect("it has a binary form"), out),
    }
}

fn write_number(number: f64, out: &mut Vec<u8>) {
    let whole = number.abs() as u32;
    if f64::from(whole) == number.abs() {
        let (plus, minus, width) = match whole {
            ..=0xff => (tag::PLUS_U8, tag::MINUS_U8, 1),
            0x100..=0xffff => (tag::PLUS_U16, tag::MINUS_U16, 2),
            _ => (tag::PLUS_U32, tag::MINUS_U32, 4),
        };
        out.push(if number < 0.0 { minus } else { plus });
        out.extend(&whole.to_le_bytes()[..width]);
    } else if whole == u32::MAX && number.fract() == 0.0 {
        out.push(tag::F64);
        out.extend(number.to_le_bytes());
    } else {
        out.push(tag::F32);
        out.extend((number as f32).to_le_bytes());
    }
}

fn write_vector(vector: [f64; 3], out: &mut Vec<u8>) {
    const ALL_HALVES: u8 = AXES[0].half | AXES[1].half | AXES[2].half;
    if vector == [0.0; 3] {
        return out.push(tag::ZERO_VECTOR);
    }
    let halves = vector.map(half::narrow);
    let mut mask = 0;
    for ((component, half), axis) in vector.into_iter().zip(halves).zip(AXES) {
        let is_half = (half::widen(half) - component).abs() < HALF_ERROR_MAX;
        let is_double = (f64::from(component as f32) - component).abs() > SINGLE_ERROR_MAX;
        mask |= axis.zero * u8::from(component == 0.0);
        mask |= axis.half * u8::from(is_half);
        mask |= axis.double * u8::from(is_double);
    }
    match mask {
        0 => out.push(tag::F32_VECTOR),
        ALL_HALVES => out.push(tag::F16_VECTOR),
        _ => out.extend([tag::MIXED_VECTOR, mask]),
    }
    for ((component, half), axis) in vector.into_iter().zip(halves).zip(AXES) {
        if mask & axis.double != 0 {
            out.extend(component.to_le_bytes());
        } else if mask & axis.half == 0 {
            out.extend((component as f32).to_le_bytes());
        } else if mask & axis.zero == 0 {
            out.extend(half.to_le_bytes());
        }
    }
}

pub fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
