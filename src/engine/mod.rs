//! A run: its processes in their one order, and the passes over them.

mod dispatch;
mod fanout;
mod merge;
mod prefetch;
mod probe;
mod progress;
mod roster;

pub use fanout::Sinks;
pub use roster::Source;

use crate::cli::RunOptions;
use crate::clocks::Clock;
use crate::input::Inputs;
use crate::modules::ModuleSet;
use crate::terminal;
use crate::timeline::{Member, NeverMatched, Outcome, Pass, Settings};
use anyhow::Result;
use std::path::PathBuf;

pub struct Run {
    pub inputs: Inputs,
    pub modules: ModuleSet,
    /// The processes, and where the events of each come from.
    pub members: Vec<Member>,
    pub sources: Vec<Source>,
    pub settings: Settings,
    threads: usize,
}

impl Run {
    pub fn open(traces: &[PathBuf], options: &RunOptions) -> Result<Self> {
        options.filters.check()?;
        let modules = ModuleSet::load(&options.modules)?;
        let inputs = Inputs::open(traces, &options.input)?;
        if inputs.coded.iter().any(|process| process.container() == tracemill_sdk::Container::Fxt) {
            modules.narrowing.iter().for_each(terminal::note);
        }
        let (members, sources) = roster::draw_up(&inputs, &modules)?;
        if options.verbose {
            for module in &modules.entries {
                terminal::say(format_args!("loaded module {module}"));
            }
            for member in &members {
                terminal::say(format_args!("reading {} as process {}", member.info.file, member.number));
            }
        }
        Ok(Self { inputs, modules, members, sources, settings: options.settings(), threads: options.threads() })
    }

    /// The same corrections, shifted so that the run's earliest instant is 0.
    pub fn shifted_to_origin(&self, corrections: &[Clock]) -> Vec<Clock> {
        let firsts = self.members.iter().zip(corrections).map(|(member, clock)| clock.correct(member.info.first_time));
        let origin = firsts.min().unwrap_or(0);
        corrections.iter().map(|clock| Clock { offset: clock.offset - origin, ..*clock }).collect()
    }

    /// Reads the run once, into the sinks.
    pub fn play_into(&self, sinks: &mut Sinks, corrections: &[Clock], never_matched: &NeverMatched) -> Result<Outcome> {
        let (wants, clocks) = (sinks.wants(), &self.shifted_to_origin(corrections));
        fanout::feed(sinks, self.threads, |consumer| {
            self.play(Pass { wants, consumer: Some(consumer), witness: None, never_matched, clocks }, "converting")
        })
    }
}
