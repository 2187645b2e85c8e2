//! An opened run: its files, its modules, and its processes in their one order.

mod earlier_runs;
mod members;
mod probe;
pub mod processes;

pub use members::Source;

use crate::input::Inputs;
use crate::modules::ModuleSet;
use crate::observer::Observer;
use crate::options::RunOptions;
use anyhow::Result;
use std::path::PathBuf;
use tracemill_model::{Clock, FilePool, Note};
use tracemill_sdk::Container;
use tracemill_timeline::Member;

pub struct Run<'a> {
    pub inputs: Inputs,
    pub modules: ModuleSet,
    /// The processes, and where the events of each come from.
    pub members: Vec<Member>,
    pub sources: Vec<Source>,
    pub options: RunOptions,
    pub observer: &'a dyn Observer,
}

impl<'a> Run<'a> {
    pub fn open(traces: &[PathBuf], options: RunOptions, observer: &'a dyn Observer) -> Result<Self> {
        options.timeline.filters.check()?;
        let modules = ModuleSet::load(&options.modules, observer)?;
        let inputs = Inputs::open(traces, &modules.readers, &options.reading, options.threads(), observer)?;
        if let Some(narrowing) = &modules.narrowing
            && inputs.coded.iter().any(|process| process.container() == Container::Fxt)
        {
            observer.note(Note::Remark(narrowing.clone()));
        }
        let (members, sources) = members::list(&inputs, &modules, options.team(), observer)?;
        for module in &modules.entries {
            observer.note(Note::Detail(format!("loaded module {module}")));
        }
        for member in &members {
            observer.note(Note::Detail(format!("reading {} as process {}", member.info.file, member.number)));
        }
        Ok(Self { inputs, modules, members, sources, options, observer })
    }

    pub(crate) fn with_progress<T>(&self, activity: &'static str, files: &FilePool, read: impl FnOnce() -> T) -> T {
        self.observer.pass_begins(activity, files);
        let outcome = read();
        self.observer.pass_ends();
        outcome
    }

    /// The same corrections, shifted so that the run's earliest instant is 0.
    pub fn shifted_to_origin(&self, corrections: &[Clock]) -> Vec<Clock> {
        let firsts = self.members.iter().zip(corrections).map(|(member, clock)| clock.correct(member.info.first_time));
        let origin = firsts.min().unwrap_or(0);
        corrections.iter().map(|clock| Clock { offset: clock.offset - origin, ..*clock }).collect()
    }
}
