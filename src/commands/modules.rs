//! `tracemill modules`.

use crate::arguments::{Language, ModuleArguments, Modules, ModulesAction};
use crate::terminal::{self, Terminal, to_stdout};
use anyhow::Result;
use tracemill_engine::modules::{self, Entry, ModuleSet};
use tracemill_report::text::{self, printable};
use tracemill_sdk::Containers;

pub fn run(arguments: &Modules) -> Result<()> {
    match &arguments.action {
        None => list(&arguments.modules),
        Some(ModulesAction::List(options)) => list(options),
        Some(ModulesAction::Check { file, disable }) => {
            let entry = modules::load(file)?;
            show(std::slice::from_ref(&entry))?;
            let origin = entry.origin.clone();
            // It is valid even so: it may be meant to replace a built-in module.
            if let Err(conflict) = ModuleSet::with(vec![entry], disable) {
                terminal::warn(conflict);
            }
            to_stdout(|out| writeln!(out, "{}: ok", printable(&origin)))
        }
        Some(ModulesAction::New { name, lang }) => {
            let language = match lang {
                Language::Xml => modules::Language::Xml,
                Language::C => modules::Language::C,
                Language::Rust => modules::Language::Rust,
            };
            let next_steps = modules::scaffold(name, language)?;
            to_stdout(|out| write!(out, "{next_steps}"))
        }
    }
}

fn list(options: &ModuleArguments) -> Result<()> {
    let set = ModuleSet::load(&options.options(), &Terminal::new(false))?;
    set.narrowing.iter().for_each(terminal::note);
    show(&set.entries)
}

fn show(entries: &[Entry]) -> Result<()> {
    const RANGES_IN_LINE: usize = 4;
    let mut lines = Vec::new();
    for Entry { description, origin, .. } in entries {
        lines.push(vec![printable(&description.name), printable(&format!("{} ({origin})", description.summary))]);
        for (containers, label) in
            [(Containers::Both, "FxT and LiTL"), (Containers::Fxt, "FxT"), (Containers::Litl, "LiTL")]
        {
            let claims = description.claims.iter().filter(|claim| claim.containers == containers);
            let ranges = Vec::from_iter(claims.map(|claim| match (claim.codes.start(), claim.codes.end()) {
                (first, last) if first == last => format!("{first:#x}"),
                (first, last) => format!("{first:#x}-{last:#x}"),
            }));
            lines.extend(
                ranges
                    .chunks(RANGES_IN_LINE)
                    .map(|ranges| vec![String::new(), format!("{label}: {}", ranges.join(" "))]),
            );
        }
    }
    to_stdout(|out| text::aligned(out, lines, &[]))
}
