//! The names in the `.pcf` and the `.row`.

use crate::shared::lines::TextLines;
use rustc_hash::FxHashMap;
use tracemill_model::{InputFile, Place, ReadError, limits};

#[derive(Default)]
pub struct Labels {
    pub states: FxHashMap<u64, String>,
    /// The name of each, and the position of its list of values. Several types may share a list.
    types: FxHashMap<u32, (String, usize)>,
    values: Vec<FxHashMap<u64, String>>,
    /// In the header's order.
    pub threads: Vec<String>,
    pub tasks: Vec<String>,
    pub nodes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    States,
    Types,
    Values,
    Other,
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Calls `visit` with each line that is not blank.
fn for_each_line(file: &InputFile, mut visit: impl FnMut(&str)) -> Result<(), ReadError> {
    let mut lines = TextLines::new(file, limits::NAME_BYTES as u64);
    let mut line = Vec::new();
    let mut count = 0;
    while lines.read(&mut line)?.is_some() {
        count += 1;
        if count > limits::NAMES || file.size() > limits::ALL_NAME_BYTES as u64 {
            let cause = format!("it passes the limit of {} lines or 512 MiB", limits::NAMES);
            return Err(file.error(Place::Line(lines.number), cause));
        }
        Some(String::from_utf8_lossy(&line).trim()).filter(|text| !text.is_empty()).into_iter().for_each(&mut visit);
    }
    Ok(())
}

impl Labels {
    pub fn read_pcf(&mut self, file: &InputFile) -> Result<(), ReadError> {
        let mut section = Section::Other;
        for_each_line(file, |line| {
            let (word, rest) = first_word(line);
            let Ok(number) = word.parse::<i128>() else {
                section = match word.to_ascii_uppercase().as_str() {
                    "STATES" => Section::States,
                    "EVENT_TYPE" => Section::Types,
                    "VALUES" if matches!(section, Section::Types | Section::Values) => Section::Values,
                    "PRECISION" => section,
                    comment if comment.starts_with('#') => section,
                    _ => Section::Other,
                };
                self.values.extend(word.eq_ignore_ascii_case("EVENT_TYPE").then(FxHashMap::default));
                return;
            };
            match (section, self.values.last_mut()) {
                (Section::States, _) => _ = self.states.insert(number as u64, rest.into()),
                (Section::Values, Some(values)) => _ = values.insert(number as u64, rest.into()),
                // The first number is a colour.
                (Section::Types, _) => {
                    let (of_type, name) = first_word(rest);
                    self.types
                        .extend(of_type.parse().ok().map(|of_type| (of_type, (name.into(), self.values.len() - 1))));
                }
                _ => {}
            }
        })
    }

    pub fn read_row(&mut self, file: &InputFile) -> Result<(), ReadError> {
        let mut level = String::new();
        for_each_line(file, |line| {
            let words = Vec::from_iter(line.split_whitespace().take(5));
            match words[..] {
                [start, name, size, _] if start.eq_ignore_ascii_case("LEVEL") && size.eq_ignore_ascii_case("SIZE") => {
                    level = name.to_ascii_uppercase()
                }
                _ if level == "THREAD" => self.threads.push(line.into()),
                _ if level == "TASK" => self.tasks.push(line.into()),
                _ if level == "NODE" => self.nodes.push(line.into()),
                _ => {}
            }
        })
    }

    pub fn type_name(&self, of_type: u32) -> Option<&str> {
        self.types.get(&of_type).map(|(name, _)| name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn has_values(&self, of_type: u32) -> bool {
        self.types.get(&of_type).is_some_and(|&(_, list)| !self.values[list].is_empty())
    }

    pub fn value_name(&self, of_type: u32, value: u64) -> Option<&str> {
        self.values[self.types.get(&of_type)?.1].get(&value).map(String::as_str).filter(|name| !name.is_empty())
    }
}
