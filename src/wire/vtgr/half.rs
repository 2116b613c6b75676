//! IEEE 754 half precision. Narrowing by way of `f32` would round near-ties twice.

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7c00;
const SMALLEST_NORMAL: u16 = 0x0400;
const SUBNORMAL_STEP: f64 = 1.0 / (1 << 24) as f64;
/// The fraction bits of a double that a half lacks.
const DROPPED_BITS: u32 = 52 - 10;
/// The difference between the exponents' biases, in a half's position.
const REBIAS: u64 = (1023 - 15) << 10;

/// Rounds to nearest, with ties to even. What is too large, or not a number, becomes infinite.
pub fn narrow(number: f64) -> u16 {
    let sign = if number.is_sign_negative() { SIGN } else { 0 };
    let magnitude = number.abs();
    if magnitude < f64::from(SMALLEST_NORMAL) * SUBNORMAL_STEP {
        return sign | (magnitude / SUBNORMAL_STEP).round_ties_even() as u16;
    }
    let bits = magnitude.to_bits();
    let nudge = (1 << (DROPPED_BITS - 1)) - 1 + ((bits >> DROPPED_BITS) & 1);
    sign | (((bits + nudge) >> DROPPED_BITS) - REBIAS).min(INFINITY.into()) as u16
}

#[inline(always)]
pub fn widen(half: u16) -> f64 {
    let magnitude = match half & !SIGN {
        bits @ ..SMALLEST_NORMAL => f64::from(bits) * SUBNORMAL_STEP,
        bits @ ..INFINITY => f64::from_bits((u64::from(bits) + REBIAS) << DROPPED_BITS),
        INFINITY => f64::INFINITY,
        _ => f64::NAN,
    };
    f64::from_bits(magnitude.to_bits() | u64::from(half & SIGN) << 48)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_is_exact_and_every_tie_goes_to_the_even_neighbour() {
        assert_eq!([0x0001, 0x3c00, 0xfbff].map(widen), [2f64.powi(-24), 1.0, -65504.0]);
        for half in 0..INFINITY - 1 {
            let tie = widen(half).midpoint(widen(half + 1));
            let rounded = [-widen(half), tie.next_down(), tie, tie.next_up()].map(narrow);
            assert_eq!(rounded, [SIGN | half, half, half + half % 2, half + 1]);
        }
        assert_eq!([65519.9, 65520.0, 1e300].map(narrow), [INFINITY - 1, INFINITY, INFINITY]);
    }
}
