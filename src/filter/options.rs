//! The filters of the command line.

use crate::Usage;
use clap::Args;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;
use tracemill_sdk::Nanos;
use wildmatch::WildMatch;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// Keep what comes from this time on, counted from the start of the run: `1.5s`, `20ms`
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub begin: Option<Nanos>,
    /// Keep what comes before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub end: Option<Nanos>,
    /// Show only these processes: `0,4-7`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub ranks: Vec<Ranks>,
    /// Show only the states and spans whose name matches: `'MPI_*'` (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    pub states: Vec<WildMatch>,
    /// Hide the states and spans whose name matches (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    pub hide_states: Vec<WildMatch>,
    /// Hide the states and spans that are shorter
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub min_duration: Option<Nanos>,
}

impl FilterOptions {
    pub fn check(&self) -> Result<(), Usage> {
        if self.window().is_some_and(|window| window.is_empty()) {
            Err(Usage("--end must be after --begin".into()))
        } else {
            Ok(())
        }
    }

    pub fn is_given(&self) -> bool {
        let by_name = !(self.ranks.is_empty() && self.states.is_empty() && self.hide_states.is_empty());
        by_name || self.window().is_some() || self.min_duration.is_some()
    }

    pub fn window(&self) -> Option<Range<Nanos>> {
        self.begin.or(self.end).map(|_| self.begin.unwrap_or(0)..self.end.unwrap_or(Nanos::MAX))
    }

    #[inline]
    pub fn shows_process(&self, number: u32) -> bool {
        self.ranks.is_empty() || self.ranks.iter().any(|ranks| ranks.0.contains(&number))
    }

    pub fn shows_state(&self, name: &str) -> bool {
        let matches = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(name));
        (self.states.is_empty() || matches(&self.states)) && !matches(&self.hide_states)
    }

    /// Whether something at this time of this process is left in.
    #[inline]
    pub fn shows(&self, process: u32, time: Nanos) -> bool {
        self.shows_process(process) && self.window().is_none_or(|window| window.contains(&time))
    }
}

#[derive(Clone, Debug)]
pub struct Ranks(pub RangeInclusive<u32>);

impl FromStr for Ranks {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self(first..=last)),
            _ => Err("write ranks and rising ranges of them, as in 0,4-7"),
        }
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.0.start(), self.0.end()) {
            (first, last) if first == last => write!(out, "{first}"),
            (first, last) => write!(out, "{first}-{last}"),
        }
    }
}

fn parse_glob(text: &str) -> Result<WildMatch, std::convert::Infallible> {
    Ok(WildMatch::new(text))
}

/// In whole numbers, so that a time of many digits stays exact.
fn parse_time(text: &str) -> Result<Nanos, &'static str> {
    const FORM: &str = "write a number and a unit (ns, us, ms, s, min or h), as in 1.5s";
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| FORM)?;
    let unit: u128 = match unit.trim().to_lowercase().as_str() {
        "" if digits == 0 => 1,
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "min" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return Err(FORM),
    };
    let nanos = digits
        .checked_mul(unit)
        .zip(10u128.checked_pow(fraction.len() as u32))
        .map(|(scaled, divisor)| scaled / divisor);
    nanos.and_then(|nanos| nanos.try_into().ok()).ok_or("that is longer than any run")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_exact_and_need_a_unit() {
        assert_eq!(
            ["1.5s", "20 ms", ".25us", "0", "9007199.254740993s"].map(parse_time),
            [1_500_000_000, 20_000_000, 250, 0, (1 << 53) + 1].map(Ok)
        );
        assert!(["5", "-1s", "1,5s", "s", "1.2.3s", "99999999999h"].iter().all(|text| parse_time(text).is_err()));
    }
}
