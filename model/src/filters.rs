//! The part of a run that the user wants to see.

use crate::OptionError;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;
use tracemill_sdk::Nanos;
use wildmatch::WildMatch;

#[derive(Clone, Debug, Default)]
pub struct Filters {
    pub begin: Option<Nanos>,
    pub end: Option<Nanos>,
    pub ranks: Vec<Ranks>,
    pub states: Vec<WildMatch>,
    pub hide_states: Vec<WildMatch>,
    pub min_duration: Option<Nanos>,
}

impl Filters {
    pub fn check(&self) -> Result<(), OptionError> {
        if self.window().is_some_and(|window| window.is_empty()) {
            Err(OptionError("--end must be after --begin".into()))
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
