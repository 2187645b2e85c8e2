//! The modules of a run and which of them takes each code, and the formats that plugins add.

mod code_table;
mod native;
mod scaffold;
mod search;

pub use native::{ReaderPlugin, WriterPlugin};
pub use scaffold::{Language, Role, scaffold};
pub use search::load;

use crate::observer::Observer;
use crate::options::ModuleOptions;
use anyhow::{Result, bail};
use code_table::CodeTable;
use std::sync::Arc;
use tracemill_formats::WRITERS;
use tracemill_model::OptionError;
use tracemill_modules::ModuleFactory;
use tracemill_sdk::{Container, Containers, Description};

/// Our name and EZTrace's for each of its modules.
const EZTRACE_NAMES: [(&str, &str); 6] = [
    ("openmp", "omp"),
    ("pthread", "pthread"),
    ("stdio", "stdio"),
    ("mpi", "mpi"),
    ("memory", "memory"),
    ("papi", "papi"),
];

pub struct Entry {
    pub description: Description,
    /// `built in`, or the file that it came from.
    pub origin: String,
    pub is_users: bool,
    pub factory: Box<dyn ModuleFactory>,
    /// A plugin that is not divisible gets the events of all processes in order of time, in every pass.
    pub needs_whole_run: bool,
    /// What `EZTRACE_TRACE` calls it, if it is one of EZTrace's.
    eztrace_name: Option<String>,
}

impl Entry {
    fn new(factory: Box<dyn ModuleFactory>, origin: String) -> Self {
        Self {
            description: factory.describe(),
            origin,
            is_users: true,
            factory,
            needs_whole_run: false,
            eztrace_name: None,
        }
    }

    fn built_in(factory: Box<dyn ModuleFactory>) -> Self {
        let entry = Self::new(factory, "built in".into());
        let names = EZTRACE_NAMES.iter().find(|names| names.0 == entry.description.name);
        Self { is_users: false, eztrace_name: names.map(|names| names.1.into()), ..entry }
    }

    pub fn reads(&self, container: Container) -> bool {
        self.description.claims.iter().any(|claim| claim.containers.contains(container))
    }
}

/// What some files hold. One library may have one of each.
#[derive(Default)]
pub struct Loaded {
    pub modules: Vec<Entry>,
    pub readers: Vec<Arc<ReaderPlugin>>,
    pub writers: Vec<Arc<WriterPlugin>>,
}

pub struct ModuleSet {
    pub entries: Vec<Entry>,
    pub readers: Vec<Arc<ReaderPlugin>>,
    pub writers: Vec<Arc<WriterPlugin>>,
    /// What `EZTRACE_TRACE` did, to be told if it matters to the run.
    pub narrowing: Option<String>,
    fxt: CodeTable,
    litl: CodeTable,
}

impl ModuleSet {
    pub fn load(options: &ModuleOptions, observer: &dyn Observer) -> Result<Self> {
        Self::with(search::load_all(&options.files, observer)?, &options.disabled)
    }

    /// The built-in modules and these. A name that is disabled removes the first that has it, so
    /// that a user's module can take the name of the one that it replaces.
    pub fn with(external: Loaded, disabled: &[String]) -> Result<Self> {
        let Loaded { modules, mut readers, mut writers } = external;
        let mut entries: Vec<Entry> =
            tracemill_modules::built_in().into_iter().map(Entry::built_in).chain(modules).collect();
        for name in disabled {
            let formats = readers.len() + writers.len();
            readers.retain(|reader| reader.name != *name);
            writers.retain(|writer| writer.format.name != name);
            match entries.iter().position(|entry| entry.description.name == *name) {
                Some(index) => drop(entries.remove(index)),
                None if readers.len() + writers.len() < formats => {}
                None => {
                    bail!(OptionError(format!(
                        "--disable {name}: no module has that name; see `tracemill modules list`"
                    )))
                }
            }
        }
        check_writers(&writers)?;
        let narrowing = narrow(&mut entries, &std::env::var_os("EZTRACE_TRACE").unwrap_or_default().to_string_lossy());
        let fxt = CodeTable::new(&entries, Container::Fxt)?;
        let litl = CodeTable::new(&entries, Container::Litl)?;
        Ok(Self { entries, readers, writers, narrowing, fxt, litl })
    }

    pub fn needs_whole_run(&self) -> bool {
        self.entries.iter().any(|entry| entry.needs_whole_run)
    }

    pub fn codes(&self, container: Container) -> &CodeTable {
        if container == Container::Fxt { &self.fxt } else { &self.litl }
    }
}

/// A name or an extension must mean one format.
fn check_writers(plugins: &[Arc<WriterPlugin>]) -> Result<()> {
    for (index, plugin) in plugins.iter().enumerate() {
        let format = plugin.format;
        for other in WRITERS.iter().chain(plugins[..index].iter().map(|earlier| earlier.format)) {
            if other.name.eq_ignore_ascii_case(format.name) {
                bail!("writer {plugin}: another format has that name");
            } else if other.extensions.iter().any(|known| known.eq_ignore_ascii_case(format.extensions[0])) {
                bail!("writer {plugin}: .{} is the extension of {}", format.extensions[0], other.name);
            }
        }
    }
    Ok(())
}

/// Takes FxT away from EZTrace's modules that are not in the list, and says so.
fn narrow(entries: &mut [Entry], list: &str) -> Option<String> {
    let wanted: Vec<&str> = list.split_whitespace().collect();
    wanted.first()?;
    let is_known = |name: &str| entries.iter().any(|entry| entry.eztrace_name.as_deref() == Some(name));
    let unknown: String =
        wanted.iter().filter(|name| !is_known(name)).map(|name| format!("; no module is called {name}")).collect();
    let mut off = Vec::new();
    for Entry { description, eztrace_name, .. } in entries {
        if let Some(name) = eztrace_name.as_deref().filter(|name| !wanted.contains(name)) {
            description.claims.retain(|claim| claim.containers != Containers::Fxt);
            off.push(name);
        }
    }
    let off = if off.is_empty() { "none".into() } else { off.join(", ") };
    Some(format!("EZTRACE_TRACE=\"{list}\" narrows the modules used on FxT; turned off: {off}{unknown}"))
}

impl std::fmt::Display for Entry {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({})", self.description.name, self.origin)
    }
}
