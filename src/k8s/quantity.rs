//! Kubernetes resource amounts, held exactly and saturating where Kubernetes caps them.

use std::cmp::Ordering;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

const NANOS: i128 = 1_000_000_000;
/// Kubernetes and Kueue both cap an amount here, and set-ups use anything larger to mean "unlimited".
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [(&str, i32); 10] =
    [("", 0), ("m", -3), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18), ("u", -6), ("n", -9)];

/// An amount such as `500m` or `1.5Gi`. Two spellings of one value are equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    binary: bool,
}

/// Text that Kubernetes would not take as an amount.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{text}` is not a quantity: {advice}")]
pub struct InvalidQuantity {
    text: String,
    advice: String,
}

impl Quantity {
    pub const ZERO: Self = Self { nanos: 0, binary: false };
    pub const MAX: Self = Self { nanos: MAX_NANOS, binary: false };

    pub const fn from_units(units: i64) -> Self {
        Self { nanos: units as i128 * NANOS, binary: false }
    }

    pub const fn from_milli(milli: i64) -> Self {
        Self { nanos: milli as i128 * 1_000_000, binary: false }
    }

    pub const fn from_mib(mib: u32) -> Self {
        Self { nanos: ((mib as i128) << 20) * NANOS, binary: true }
    }

    /// The amount in whole units, rounded up, which is how Kueue counts everything but cpu.
    pub fn units(self) -> i64 {
        self.rounded_up(NANOS)
    }

    /// The amount in thousandths, rounded up, which is how Kueue counts cpu.
    pub fn milli(self) -> i64 {
        self.rounded_up(1_000_000)
    }

    /// One of `count` equal parts.
    pub fn each_of(self, count: u32) -> Self {
        Self { nanos: self.nanos / i128::from(count.max(1)), ..self }
    }

    pub fn is_positive(self) -> bool {
        self.nanos > 0
    }

    pub fn is_whole(self) -> bool {
        self.nanos % NANOS == 0
    }

    /// Whether the amount was written with `Ki`, `Mi` and so on.
    pub fn has_binary_suffix(self) -> bool {
        self.binary
    }

    /// The product of two amounts, such as a number of devices and the memory of each.
    pub fn times(self, factor: Self) -> Self {
        // Whole units and the rest are multiplied apart, so that only a product far above the cap can overflow.
        let (whole, fraction) = (self.nanos / NANOS, self.nanos % NANOS);
        let nanos = whole.saturating_mul(factor.nanos).saturating_add(fraction * factor.nanos / NANOS);
        Self::capped(nanos, self.binary || factor.binary)
    }

    fn rounded_up(self, step: i128) -> i64 {
        let steps = (self.nanos + step - 1).div_euclid(step);
        i64::try_from(steps).unwrap_or(if steps < 0 { i64::MIN } else { i64::MAX })
    }

    fn capped(nanos: i128, binary: bool) -> Self {
        Self { nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS), binary }
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text.trim())
            .ok_or_else(|| InvalidQuantity { text: text.chars().take(40).collect(), advice: advice(text) })
    }
}

/// Reads a sign, a decimal number and a suffix. As in Kubernetes, an amount is rounded away from zero to whole
/// billionths.
fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) = split_number(unsigned);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let (shift, exponent) = scale(suffix)?;

    // The amount in billionths is `digits` times ten to the `exponent`, and digits past `limit` are dropped and rounded
    // up. The limit keeps `digits` within an i128: twenty digits times 2^60, the largest binary suffix, still fit, and
    // an amount below the cap needs no more than twenty to be exact to a unit.
    let limit = if shift == 0 { 10_i128.pow(36) } else { 10_i128.pow(19) };
    let (mut digits, mut exponent, mut inexact) = (0_i128, i64::from(exponent) + 9 - fraction.len() as i64, false);
    for digit in whole.bytes().chain(fraction.bytes()) {
        if digits < limit {
            digits = digits * 10 + i128::from(digit - b'0');
        } else {
            exponent += 1;
            inexact |= digit != b'0';
        }
    }
    let digits = (digits + i128::from(inexact)) << shift;
    let power = 10_i128.saturating_pow(exponent.unsigned_abs().min(39) as u32);
    let nanos =
        if exponent >= 0 { digits.saturating_mul(power) } else { digits / power + i128::from(digits % power != 0) };
    Some(Quantity::capped(if text.starts_with('-') { -nanos } else { nanos }, shift > 0))
}

/// Splits text into its leading digits and dots, and the suffix after them.
fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count())
}

/// What a suffix multiplies by, as an exponent of two and an exponent of ten.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    if let Some((_, exponent)) = DECIMAL.iter().find(|(name, _)| *name == suffix) {
        return Some((0, *exponent));
    }
    if let Some(step) = BINARY.iter().position(|name| *name == suffix) {
        return Some((10 * (step as u32 + 1), 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

/// How to correct text that is not a quantity. A unit such as `GB` gets the binary suffix that was probably meant.
fn advice(text: &str) -> String {
    let (number, suffix) = split_number(text.trim());
    let unit = suffix.trim().trim_end_matches(['B', 'b']).trim_end_matches(['I', 'i']);
    match BINARY.iter().find(|name| name[..1].eq_ignore_ascii_case(unit)) {
        Some(name) if number.len() < 20 && parse(number).is_some() => format!("write {number}{name}"),
        _ => "write a number with an optional unit, such as 8, 500m or 64Gi".to_owned(),
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return f.pad("0");
        }
        let binary = BINARY.iter().enumerate().rev().map(|(step, name)| (*name, NANOS << (10 * (step + 1))));
        let decimal = [("T", 21), ("G", 18), ("M", 15), ("", 9), ("m", 6), ("u", 3), ("n", 0)];
        let decimal = decimal.into_iter().map(|(name, exponent)| (name, 10_i128.pow(exponent)));
        let mut units = binary.filter(|_| self.binary).chain(decimal);
        let (name, size) = units.find(|(_, size)| self.nanos % size == 0).unwrap_or(("n", 1));
        f.pad(&format!("{}{name}", self.nanos / size))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::capped(self.nanos + other.nanos, self.binary || other.binary)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::capped(self.nanos - other.nanos, self.binary || other.binary)
    }
}

impl Mul<u32> for Quantity {
    type Output = Self;

    fn mul(self, count: u32) -> Self {
        Self::capped(self.nanos.saturating_mul(count.into()), self.binary)
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// A sum from which an amount can be taken out again. A [`Quantity`] will not do for that, since it stops at its cap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunningTotal {
    nanos: i128,
    /// How many of the amounts have a binary suffix.
    binary: i32,
}

impl RunningTotal {
    /// Adds `amount`, or takes it out again if it is no longer `present`.
    pub fn count(&mut self, amount: Quantity, present: bool) {
        let sign = if present { 1 } else { -1 };
        self.nanos += amount.nanos * i128::from(sign);
        self.binary += i32::from(amount.binary) * sign;
    }

    pub fn amount(self) -> Quantity {
        Quantity::capped(self.nanos, self.binary > 0)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Amount;

        impl Visitor<'_> for Amount {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 8, 500m or 64Gi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, units: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(units.max(-i64::MAX)))
            }

            fn visit_u64<E: de::Error>(self, units: u64) -> Result<Quantity, E> {
                Ok(i64::try_from(units).map_or(Quantity::MAX, Quantity::from_units))
            }

            fn visit_f64<E: de::Error>(self, units: f64) -> Result<Quantity, E> {
                self.visit_str(&format!("{units:e}"))
            }

            fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
                Ok(Quantity::ZERO)
            }
        }

        deserializer.deserialize_any(Amount)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        let pairs = [
            ("1.5Gi", "1536Mi"),
            ("64000m", "64"),
            ("0.5", "500m"),
            (".5", "5e-1"),
            ("+1E3", "1k"),
            ("1E", "1e18"),
            ("1.", " 1 "),
            ("0.1n", "1n"),
            ("1e-2000000000", "1n"),
            ("0e99", "0"),
            ("1.000000000000000000000000000000000000000000Ki", "1024"),
        ];
        for (left, right) in pairs {
            assert_eq!(amount(left), amount(right), "{left} and {right}");
        }
    }

    #[test]
    fn huge_amounts_saturate() {
        for text in ["1000000000Ti", "1e2000000000", "9223372036854775807", &"9".repeat(200), "99999999999999999999Ei"]
        {
            assert_eq!(amount(text), Quantity::MAX, "{text}");
        }
        assert_eq!(Quantity::MAX + Quantity::MAX, Quantity::MAX);
        assert_eq!(Quantity::MAX * u32::MAX, Quantity::MAX);
        assert_eq!(Quantity::MAX.milli(), i64::MAX);
    }

    #[test]
    fn fractions_round_up() {
        assert_eq!((amount("500m").units(), amount("100u").milli()), (1, 1));
    }

    #[test]
    fn prints_in_the_largest_exact_unit() {
        for (text, shown) in [("1.5Gi", "1536Mi"), ("2048Mi", "2Gi"), ("0.5", "500m"), ("2k", "2000"), ("-1G", "-1G")] {
            assert_eq!(amount(text).to_string(), shown);
        }
    }

    #[test]
    fn a_wrong_unit_gets_the_right_one() {
        for text in ["64GB", "64 Gi", "64gb", "64GiB"] {
            assert_eq!(text.parse::<Quantity>().unwrap_err().advice, "write 64Gi", "{text}");
        }
        for text in ["", ".", "1.2.3", "Gi", "1e", "--1", "1,5", "１"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn json_numbers_are_amounts() {
        let amounts: Vec<Quantity> = serde_json::from_str(r#"[8, 0.1, 1e9, "8", 18446744073709551615]"#).unwrap();
        assert_eq!(amounts, [amount("8"), amount("100m"), amount("1G"), amount("8"), Quantity::MAX]);
    }
}
