//! Times, read exactly: a double would lose nanoseconds at an epoch origin.

use std::str::FromStr;

/// What the times of a Paje file count. The file does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeUnit {
    /// The unit is 10 to this power of nanoseconds.
    power: i32,
}

impl Default for TimeUnit {
    fn default() -> Self {
        Self { power: 6 }
    }
}

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let power = match text.to_ascii_lowercase().as_str() {
            "s" => 9,
            "ms" => 6,
            "us" | "µs" => 3,
            "ns" => 0,
            _ => return Err("the unit must be s, ms, us or ns"),
        };
        Ok(Self { power })
    }
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl TimeUnit {
    pub const SECONDS: Self = Self { power: 9 };

    /// A decimal number of this unit, to the nearest nanosecond.
    pub fn nanos(self, text: &str) -> Option<i64> {
        let (is_negative, unsigned) = match text.as_bytes() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (whole, rest) = leading_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), leading_digits);
        let exponent: i16 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        // How many digits stand before the point, once the number counts nanoseconds.
        let point = whole.len() as i64 + i64::from(exponent) + i64::from(self.power);
        let Ok(point) = usize::try_from(point) else { return Some(0) };
        let mut digits = whole.iter().chain(fraction);
        let mut nanos = 0i64;
        for digit in digits.by_ref().take(point) {
            nanos = nanos.checked_mul(10)?.checked_add((digit - b'0').into())?;
        }
        if nanos > 0 {
            nanos = nanos.checked_mul(10i64.checked_pow(point.saturating_sub(whole.len() + fraction.len()) as u32)?)?;
        }
        nanos = nanos.checked_add(digits.next().is_some_and(|&digit| digit >= b'5').into())?;
        Some(if is_negative { -nanos } else { nanos })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_exact() {
        let seconds: TimeUnit = "s".parse().unwrap();
        assert_eq!(seconds.nanos("1700000000.000000099"), Some(1_700_000_000_000_000_099));
        let cases = [
            ("4.0180000000000e-03", 4018),
            (".5", 500_000),
            ("-2", -2_000_000),
            ("1E2", 100_000_000),
            ("5e-7", 1),
            ("4e-9", 0),
            ("0e99", 0),
        ];
        for (text, nanos) in cases {
            assert_eq!(TimeUnit::default().nanos(text), Some(nanos), "{text}");
        }
        for text in ["", ".", "abc", "1,5", "1e", "1e99", "nan", "--1", "1.2.3"] {
            assert_eq!(seconds.nanos(text), None, "{text}");
        }
    }
}
