//! The modules of a run, and which of them takes each code.

mod code_table;

use crate::Usage;
use crate::cli::ModuleOptions;
use anyhow::{Result, bail};
use code_table::CodeTable;
use tracemill_sdk::internal::ModuleFactory;
use tracemill_sdk::{Container, Description};

pub struct Entry {
    pub description: Description,
    /// `built in`, or the file that it came from.
    pub origin: String,
    pub factory: Box<dyn ModuleFactory>,
}

impl Entry {
    fn new(factory: Box<dyn ModuleFactory>, origin: String) -> Self {
        Self { description: factory.describe(), origin, factory }
    }

    pub fn reads(&self, container: Container) -> bool {
        self.description.claims.iter().any(|claim| claim.containers.contains(container))
    }
}

pub struct ModuleSet {
    pub entries: Vec<Entry>,
    fxt: CodeTable,
    litl: CodeTable,
}

impl ModuleSet {
    pub fn load(options: &ModuleOptions) -> Result<Self> {
        let built_in = tracemill_modules::built_in().into_iter().map(|factory| Entry::new(factory, "built in".into()));
        let mut entries: Vec<Entry> = built_in.collect();
        for name in &options.disable {
            match entries.iter().position(|entry| entry.description.name == *name) {
                Some(index) => drop(entries.remove(index)),
                None => {
                    bail!(Usage(format!("--disable {name}: no module has that name; see `tracemill modules list`")))
                }
            }
        }
        Ok(Self {
            fxt: CodeTable::new(&entries, Container::Fxt)?,
            litl: CodeTable::new(&entries, Container::Litl)?,
            entries,
        })
    }

    pub fn codes(&self, container: Container) -> &CodeTable {
        if container == Container::Fxt { &self.fxt } else { &self.litl }
    }
}
