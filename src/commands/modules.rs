//! `tracemill modules`.

use crate::arguments::{Language, ModuleArguments, Modules, ModulesAction, Role};
use crate::terminal::{self, Terminal, to_stdout};
use anyhow::Result;
use std::sync::Arc;
use tracemill_engine::modules::{self, Entry, ModuleSet, ReaderPlugin, WriterPlugin};
use tracemill_report::text::{self, printable};
use tracemill_sdk::{Container, Containers};

pub fn run(arguments: &Modules) -> Result<()> {
    match &arguments.action {
        None => list(&arguments.modules),
        Some(ModulesAction::List(options)) => list(options),
        Some(ModulesAction::Check { file, disable }) => {
            let loaded = modules::load(file)?;
            show(&loaded.modules, &loaded.readers, &loaded.writers)?;
            // It is valid even so: it may be meant to replace a built-in module.
            if let Err(conflict) = ModuleSet::with(loaded, disable) {
                terminal::warn(conflict);
            }
            to_stdout(|out| writeln!(out, "{}: ok", printable(&file.display().to_string())))
        }
        Some(ModulesAction::New { name, lang, kind }) => {
            let language = match (lang, kind) {
                (Some(Language::Xml), _) | (None, Role::Module) => modules::Language::Xml,
                (Some(Language::C) | None, _) => modules::Language::C,
                (Some(Language::Rust), _) => modules::Language::Rust,
            };
            let role = match kind {
                Role::Module => modules::Role::Module,
                Role::Reader => modules::Role::Reader,
                Role::Writer => modules::Role::Writer,
            };
            let next_steps = modules::scaffold(name, language, role)?;
            to_stdout(|out| write!(out, "{next_steps}"))
        }
    }
}

fn list(options: &ModuleArguments) -> Result<()> {
    let set = ModuleSet::load(&options.options(), &Terminal::new(false))?;
    set.narrowing.iter().for_each(terminal::note);
    show(&set.entries, &set.readers, &set.writers)
}

fn show(entries: &[Entry], readers: &[Arc<ReaderPlugin>], writers: &[Arc<WriterPlugin>]) -> Result<()> {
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
    let mut add_format = |name: &str, summary: &str, origin: &str, role: &str| {
        lines.push(vec![printable(name), printable(&format!("{summary} ({origin})"))]);
        lines.push(vec![String::new(), printable(role)]);
    };
    for reader in readers {
        let role = match reader.container {
            None => "reader",
            Some(Container::Fxt) => "reader, with the codes of FxT",
            Some(_) => "reader, with the codes of LiTL",
        };
        add_format(&reader.name, &reader.summary, &reader.origin, role);
    }
    for writer in writers {
        let role =
            format!("writer: -t {}, or a name that ends in .{}", writer.format.name, writer.format.extensions[0]);
        add_format(writer.format.name, &writer.summary, &writer.origin, &role);
    }
    to_stdout(|out| text::aligned(out, lines, &[]))
}
