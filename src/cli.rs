//! The command line.

use crate::clocks::ClockPolicy;
use crate::filter::FilterOptions;
use crate::input::InputOptions;
use crate::output::OutputOptions;
use crate::report::TableOptions;
use crate::timeline::{ClassRule, Settings};
use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;

/// Converts traces of parallel programs to timelines and statistics.
#[derive(Parser)]
#[command(name = "tracemill", version, max_term_width = 110)]
#[command(after_help = "Examples:
  tracemill record -o trace.bin -- ./program
  tracemill convert trace.bin -o out.pftrace --stats
  tracemill explain trace.bin")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a timeline, print statistics, or both
    #[command(after_help = "Examples:
  tracemill convert trace.bin -o out.trace --stats
  tracemill convert run/ -o out.pftrace
  tracemill convert run/ -o report.html
  tracemill convert trace.bin --stats=states,locks --json")]
    Convert(Box<Convert>),
    /// Name who made the others wait
    #[command(after_help = "Examples:
  tracemill explain run/
  tracemill explain trace.bin --begin 2s --end 5s --json
  tracemill explain run/ --stats=balance --class 'wait:name=poll_*'")]
    Explain(Box<Explain>),
    /// Show what grew, shrank, appeared and vanished between two runs
    #[command(after_help = "Examples:
  tracemill compare before.bin after.bin
  tracemill compare baseline.json run/ --fail-above 10%")]
    Compare(Box<Compare>),
    /// Trace an unmodified program: OpenCL, OpenMP, instrumented functions and annotations
    #[command(after_help = "Example:\n  tracemill record -o trace.bin -- clpeak --kernel-latency")]
    Record(crate::commands::Record),
    /// Print the C and C++ header for annotating a program
    #[command(after_help = "Example:\n  tracemill header > tracemill.h")]
    Header,
    /// Print the raw events, and the module that takes each
    #[command(after_help = "Example:\n  tracemill dump trace.bin | less")]
    Dump(Box<Dump>),
    /// List, check or start the modules that give meaning to event codes
    #[command(after_help = "Examples:
  tracemill modules list
  tracemill modules new solver --lang xml
  tracemill modules check solver/solver.xml")]
    Modules(Modules),
    /// Print the completion script of a shell
    #[command(
        after_help = "Example:\n  tracemill completions bash > ~/.local/share/bash-completion/completions/tracemill"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  tracemill manual ~/.local/share/man/man1")]
    Manual {
        /// Where they go
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct Convert {
    /// The files of one run, or the folder that holds them
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    #[command(flatten)]
    pub output: OutputOptions,
    /// Print statistics: a summary, `all`, or the tables named
    #[arg(long, value_name = "TABLE,…", num_args = 0..=1, require_equals = true, value_delimiter = ',', help_heading = "Tables")]
    pub stats: Option<Vec<String>>,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Args)]
pub struct Explain {
    /// The files of one run, or the folder that holds them
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    /// Print these tables instead of the verdict
    #[arg(long, value_name = "TABLE,…", require_equals = true, value_delimiter = ',', help_heading = "Tables")]
    pub stats: Option<Vec<String>>,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Args)]
pub struct Compare {
    /// The earlier run: a trace, a folder, or a report saved with --stats=all --json
    pub old: PathBuf,
    /// The later run, likewise
    pub new: PathBuf,
    /// Exit with status 3 if the run, or anything that takes 5% of it, slowed by more than this: `10%`
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_above: Option<f64>,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub run: RunOptions,
}

/// The sign is required, since 0.1 could mean a tenth or a thousandth.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| (0.0..f64::INFINITY).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("write a percentage with its sign, as in 10%")
}

#[derive(Args)]
pub struct Dump {
    /// FxT or LiTL files, or the folder that holds them
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    #[command(flatten)]
    pub modules: ModuleOptions,
    /// Fail if anything in the files had to be repaired or skipped
    #[arg(long)]
    pub strict: bool,
    /// Tell what was loaded and read
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Modules {
    #[command(subcommand)]
    pub action: Option<ModulesAction>,
    #[command(flatten)]
    pub modules: ModuleOptions,
}

#[derive(Subcommand)]
pub enum ModulesAction {
    /// Show each module's name, description, origin and codes (the default)
    #[command(after_help = "Example:\n  tracemill modules list -m solver.xml")]
    List(ModuleOptions),
    /// Validate a plugin, an XML module or a .tpl file
    #[command(after_help = "Example:\n  tracemill modules check solver/solver.xml")]
    Check {
        /// The module
        file: PathBuf,
        /// Leave out a module that this one is to replace (repeatable)
        #[arg(long, value_name = "NAME")]
        disable: Vec<String>,
    },
    /// Write a folder NAME with a working module
    #[command(after_help = "Example:\n  tracemill modules new solver --lang c")]
    New {
        /// The module's name, and its folder
        name: PathBuf,
        /// What to write it in
        #[arg(long, default_value = "xml", ignore_case = true)]
        lang: crate::modules::Language,
    },
}

/// What every command that plays a run takes.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Reading")]
pub struct RunOptions {
    #[command(flatten)]
    pub modules: ModuleOptions,
    #[command(flatten)]
    pub input: InputOptions,
    /// What to do about clocks that disagree
    #[arg(long, value_name = "POLICY", default_value = "repair", ignore_case = true)]
    pub clocks: ClockPolicy,
    /// Fail if anything in the trace had to be repaired or skipped
    #[arg(long)]
    pub strict: bool,
    /// Name states and locations as eztrace_convert does
    #[arg(long)]
    pub eztrace_names: bool,
    /// Count the states that match as `wait`, `runtime` or `work` (repeatable)
    #[arg(long = "class", value_name = "CLASS:name|file|object=GLOB")]
    pub classes: Vec<ClassRule>,
    /// Report the timers and counters of this context, and of all that it links to
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Cores to use: 1 keeps all work on one thread. The output is the same [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<std::num::NonZeroUsize>,
    /// Tell what was loaded, read and written
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub filters: FilterOptions,
}

#[derive(Args, Clone, Default)]
pub struct ModuleOptions {
    /// Load a plugin, an XML module or a .tpl file (repeatable); see also TRACEMILL_MODULE_PATH
    #[arg(short = 'm', long = "module", value_name = "FILE")]
    pub modules: Vec<PathBuf>,
    /// Turn a module off (repeatable)
    #[arg(long, value_name = "NAME")]
    pub disable: Vec<String>,
}

impl RunOptions {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings {
            eztrace_names: self.eztrace_names,
            classes: self.classes.clone(),
            filters: self.filters.clone(),
            ..Settings::default()
        };
        settings.for_modules.extend(self.eztrace_names.then(|| ("eztrace-names".into(), "on".into())));
        settings.for_modules.extend(self.context.clone().map(|name| ("context".into(), name)));
        settings
    }

    pub fn threads(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}
