//! The options that cut a run down.

use clap::Args;
use tracemill_model::{Filters, Ranks};
use tracemill_sdk::Nanos;
use wildmatch::WildMatch;

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArguments {
    /// Keep what comes from this time on, counted from the start of the run: `1.5s`, `20ms`
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    begin: Option<Nanos>,
    /// Keep what comes before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    end: Option<Nanos>,
    /// Show only these processes: `0,4-7`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ranks: Vec<Ranks>,
    /// Show only the states and spans whose name matches: `'MPI_*'` (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    states: Vec<WildMatch>,
    /// Hide the states and spans whose name matches (repeatable)
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    hide_states: Vec<WildMatch>,
    /// Hide the states and spans that are shorter
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    min_duration: Option<Nanos>,
}

impl FilterArguments {
    pub fn filters(&self) -> Filters {
        Filters {
            begin: self.begin,
            end: self.end,
            ranks: self.ranks.clone(),
            states: self.states.clone(),
            hide_states: self.hide_states.clone(),
            min_duration: self.min_duration,
        }
    }
}

pub fn parse_glob(text: &str) -> Result<WildMatch, std::convert::Infallible> {
    Ok(WildMatch::new(text))
}

/// In whole numbers, so that a time of many digits stays exact.
pub fn parse_time(text: &str) -> Result<Nanos, &'static str> {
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
