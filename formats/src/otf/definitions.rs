//! What the events refer to, written once they are all known.

use crate::shared::lanes::lane_name;
use crate::shared::numbering::Numbering;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use tracemill_model::{Catalog, Summary};
use tracemill_sdk::{Class, Communicator, Counter, Location, Operation, State};

/// The longest name that the library was seen to read.
const LONGEST_TEXT: usize = 20_000;

/// Processes and their groups share their ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token {
    Lane(Location, usize),
    Group(Communicator),
}

#[derive(Default)]
pub struct Definitions {
    pub tokens: Numbering<Token>,
    pub functions: Numbering<State>,
    pub counters: Numbering<Counter>,
    pub operations: Numbering<Operation>,
    /// The processes that were seen in each group.
    pub members: BTreeMap<u32, BTreeSet<u32>>,
    /// How many texts had to be changed.
    pub altered: u64,
}

impl Definitions {
    /// The format has no escapes.
    pub fn quoted(&mut self, text: &str) -> String {
        let kept =
            crate::shared::buffer::shortened(text, LONGEST_TEXT).replace('"', "'").replace(char::is_control, " ");
        self.altered += u64::from(kept != text);
        format!("\"{kept}\"")
    }

    pub fn write(&mut self, catalog: &Catalog, summary: &Summary, out: &mut Vec<u8>) -> io::Result<()> {
        // The version and the creator are optional, and ViTE warns of both.
        writeln!(out, "DTR3b9aca00\nDTRG{:x}T{:x}", summary.begin, summary.end)?;
        let tokens: Vec<_> = self.tokens.take().map(|(id, token)| (id + 1, token)).collect();
        let ids: BTreeMap<_, _> = tokens
            .iter()
            .filter_map(
                |&(id, token)| {
                    if let Token::Lane(location, lane) = token { Some(((location, lane), id)) } else { None }
                },
            )
            .collect();
        // In this order, a parent comes before its children.
        for (&(location, lane), id) in &ids {
            let info = &catalog[location];
            write!(out, "DP{id:x}NM{}", self.quoted(&lane_name(&info.name, lane)))?;
            match info.parent.or((lane > 0).then_some(location)).and_then(|parent| ids.get(&(parent, 0))) {
                Some(parent) => writeln!(out, "PT{parent:x}")?,
                None => writeln!(out)?,
            }
        }
        for (id, token) in tokens {
            if let Token::Group(comm) = token {
                let members: String =
                    self.members.entry(id).or_default().iter().map(|member| format!("{member:x},")).collect();
                writeln!(out, "DPG{id:x}M{members}NM{}", self.quoted(&catalog[comm].name))?;
            }
        }
        for class in [Class::Work, Class::Runtime, Class::Wait] {
            writeln!(out, "DFG{:x}NM\"{}\"", class as u32 + 1, class.name())?;
        }
        for (index, state) in self.functions.take() {
            let id = index + 1;
            let info = &catalog[state];
            let mut source = String::new();
            if !info.file.is_empty() {
                writeln!(out, "DSF{id:x}NM{}\nDS{id:x}F{id:x}LN{:x}", self.quoted(&info.file), info.line)?;
                source = format!("X{id:x}");
            }
            writeln!(out, "DF{id:x}G{:x}NM{}{source}", info.class as u32 + 1, self.quoted(&info.name))?;
        }
        for (index, operation) in self.operations.take() {
            use Operation::*;
            let kind = match operation {
                Barrier => 1,
                Broadcast | Scatter | Scatterv => 2,
                Gather | Gatherv | Reduce => 3,
                Scan | Exscan | Other => 0,
                _ => 4,
            };
            writeln!(out, "DCO{:x}NM\"{}\"Y{kind}", index + 1, operation.name())?;
        }
        writeln!(out, "DCG1NM\"counters\"")?;
        for (index, counter) in self.counters.take() {
            // Absolute doubles that hold until the next sample.
            let name = self.quoted(&catalog[counter].name);
            let unit = self.quoted(&catalog[counter].unit);
            writeln!(out, "DCNT{:x}G1NM{name}P12dU{unit}", index + 1)?;
        }
        Ok(())
    }
}
