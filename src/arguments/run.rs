//! The options of every command that reads a run.

use super::filters::FilterArguments;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tracemill_engine::{ClockPolicy, ModuleOptions, RunOptions};
use tracemill_formats::paje::time::TimeUnit;
use tracemill_import::ReadOptions;
use tracemill_timeline::{ClassRule, Settings};

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct RunArguments {
    #[command(flatten)]
    modules: ModuleArguments,
    /// What the times of a Paje input count [default: ms, or s for SimGrid]
    #[arg(long, value_name = "UNIT", ignore_case = true, value_parser = time_units())]
    time_unit: Option<TimeUnit>,
    /// What to do about clocks that disagree
    #[arg(long, value_name = "POLICY", default_value = "repair", ignore_case = true)]
    clocks: Clocks,
    /// Fail if anything in the trace had to be repaired or skipped
    #[arg(long)]
    strict: bool,
    /// Name states and locations as eztrace_convert does
    #[arg(long)]
    eztrace_names: bool,
    /// Count the states that match as `wait`, `runtime` or `work` (repeatable)
    #[arg(long = "class", value_name = "CLASS:name|file|object=GLOB")]
    classes: Vec<ClassRule>,
    /// Report the timers and counters of this context, and of all that it links to
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Cores to use. The output is the same [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Tell what was loaded, read and written
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    filters: FilterArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Clocks {
    /// Correct clocks that contradict the run's messages and collectives
    Repair,
    /// Leave the times as they were recorded
    Keep,
}

#[derive(Args)]
pub struct ModuleArguments {
    /// Load a plugin, an XML module or a .tpl file (repeatable); see also TRACEMILL_MODULE_PATH
    #[arg(short = 'm', long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,
    /// Turn a module off (repeatable)
    #[arg(long, value_name = "NAME")]
    disable: Vec<String>,
}

fn time_units() -> impl TypedValueParser<Value = TimeUnit> {
    let units = ["s".into(), "ms".into(), PossibleValue::new("us").alias("µs"), "ns".into()];
    PossibleValuesParser::new(units).try_map(|unit| unit.parse())
}

impl RunArguments {
    pub fn options(&self) -> RunOptions {
        RunOptions {
            modules: self.modules.options(),
            reading: ReadOptions { time_unit: self.time_unit },
            timeline: self.timeline_settings(),
            clocks: match self.clocks {
                Clocks::Repair => ClockPolicy::Repair,
                Clocks::Keep => ClockPolicy::Keep,
            },
            strict: self.strict,
            jobs: self.jobs,
            cluster: None,
        }
    }

    pub fn module_files(&self) -> &[PathBuf] {
        &self.modules.modules
    }

    fn timeline_settings(&self) -> Settings {
        let mut settings = Settings {
            eztrace_names: self.eztrace_names,
            classes: self.classes.clone(),
            filters: self.filters.filters(),
            ..Settings::default()
        };
        settings.for_modules.extend(self.eztrace_names.then(|| ("eztrace-names".into(), "on".into())));
        settings.for_modules.extend(self.context.clone().map(|name| ("context".into(), name)));
        settings
    }
}

impl ModuleArguments {
    pub fn options(&self) -> ModuleOptions {
        ModuleOptions { files: self.modules.clone(), disabled: self.disable.clone() }
    }
}
