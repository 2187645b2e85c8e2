//! The command line.

mod compare;
mod devices;
mod filters;
mod force;
mod output;
mod record;
mod run;
mod scale;
mod tables;
mod view;

pub use compare::Compare;
pub use force::Force;
pub use record::{Record, RecorderArguments};
pub use run::{ModuleArguments, RunArguments};
pub use scale::Scale;
pub use view::View;

use clap::{Args, Parser, Subcommand, ValueEnum};
use output::OutputArguments;
use std::ffi::OsString;
use std::path::PathBuf;
use tables::TableArguments;
use tracemill_analysis::explain::WhatIf;
use tracemill_import::Reader;

/// Converts traces of parallel programs to timelines and statistics.
#[derive(Parser)]
#[command(name = "tracemill", version, max_term_width = 110)]
#[command(after_help = "Examples:
  tracemill explain -- ./program
  tracemill record -o trace.bin -- ./program
  tracemill convert trace.bin -o out.pftrace --stats")]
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
    /// Name the function that makes the others wait, and what fixing it would gain
    #[command(after_help = "Examples:
  tracemill explain -- ./solver input.dat
  tracemill explain -o report.html -- mpirun -n 4 ./solver
  tracemill explain -o before.bin --max-size 4GiB -- ./solver
  tracemill explain run/ --what-if 'regrid*=0.5'
  tracemill explain trace.bin --begin 2s --end 5s --json
  tracemill explain run/ --stats=balance --class 'wait:name=poll_*'")]
    Explain(Box<Explain>),
    /// Look at a run in the browser, exact at every zoom
    #[command(after_help = "Examples:
  tracemill view trace.bin
  tracemill view run/ --port 8080 --no-browser")]
    View(Box<View>),
    /// Show what changed between runs, and fail a build on a slowdown
    #[command(after_help = "Examples:
  tracemill compare before.bin after.bin
  tracemill compare old-*.bin --to new-*.bin --fail-above 10%
  tracemill compare baseline/*.json --to run-*/ --fail-above 5% --gate 'solve*' --floor 10ms")]
    Compare(Box<Compare>),
    /// Show how a program scales, and what it loses on more workers
    #[command(after_help = "Examples:
  tracemill scale 1.bin 2.bin 4.bin 8.bin
  tracemill scale ranks-*/ --weak -o scaling.html")]
    Scale(Box<Scale>),
    /// Trace an unmodified program: samples, MPI, threads, OpenMP, OpenCL and annotations
    #[command(after_help = "Example:\n  tracemill record -o trace.bin -- clpeak --kernel-latency")]
    Record(Record),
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
        #[command(flatten)]
        force: Force,
    },
}

impl Command {
    pub fn runs_a_program(&self) -> bool {
        match self {
            Self::Explain(arguments) => !arguments.program.is_empty(),
            other => matches!(other, Self::Record(_)),
        }
    }
}

#[derive(Args)]
pub struct Convert {
    #[arg(value_name = "TRACE", required = true, help = traces_help())]
    pub traces: Vec<PathBuf>,
    /// Share the work among the ranks of an MPI job, as in `mpirun -n 16 tracemill … --distributed`
    #[arg(long)]
    pub distributed: bool,
    #[command(flatten)]
    pub output: OutputArguments,
    /// Put the program's source around its sampled lines into the page
    #[arg(long)]
    pub source: bool,
    #[command(flatten)]
    pub force: Force,
    /// Print statistics: a summary, `all`, or the tables named
    #[arg(long, value_name = "TABLE,…", num_args = 0..=1, require_equals = true, value_delimiter = ',', help_heading = "Tables")]
    pub stats: Option<Vec<String>>,
    #[command(flatten)]
    pub tables: TableArguments,
    #[command(flatten)]
    pub run: RunArguments,
}

#[derive(Args)]
pub struct Explain {
    #[arg(value_name = "TRACE", required_unless_present = "program", help = traces_help())]
    pub traces: Vec<PathBuf>,
    /// A program to record and then explain, and its arguments
    #[arg(value_name = "PROGRAM", last = true)]
    pub program: Vec<OsString>,
    /// Share the work among the ranks of an MPI job, as in `mpirun -n 16 tracemill … --distributed`
    #[arg(long, conflicts_with = "program")]
    pub distributed: bool,
    /// Also write the report for a browser; with a program, a name that ends in .bin is the recording's instead
    #[arg(short, long, value_name = "REPORT.html")]
    pub output: Option<PathBuf>,
    /// Put the program's source around its sampled lines into the page
    #[arg(long, requires = "output")]
    pub source: bool,
    #[command(flatten)]
    pub force: Force,
    /// Predict the run's length if the functions that match took FACTOR times as long: `'regrid*=0.5'` (repeatable)
    #[arg(long, value_name = "GLOB=FACTOR")]
    pub what_if: Vec<WhatIf>,
    /// Print these tables instead of the verdict
    #[arg(long, value_name = "TABLE,…", require_equals = true, value_delimiter = ',', help_heading = "Tables")]
    pub stats: Option<Vec<String>>,
    #[command(flatten)]
    pub tables: TableArguments,
    #[command(flatten)]
    pub run: RunArguments,
    #[command(flatten)]
    pub recorder: RecorderArguments,
}

fn traces_help() -> String {
    format!("The files of one run, or the folder that holds them: {}", Reader::titles())
}

#[derive(Args)]
pub struct Dump {
    /// Recordings, FxT or LiTL files, or the folder that holds them
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    #[command(flatten)]
    pub modules: ModuleArguments,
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
    pub modules: ModuleArguments,
}

#[derive(Subcommand)]
pub enum ModulesAction {
    /// Show each module's name, description, origin and codes (the default)
    #[command(after_help = "Example:\n  tracemill modules list -m solver.xml")]
    List(ModuleArguments),
    /// Validate a plugin, an XML module or a .tpl file
    #[command(after_help = "Example:\n  tracemill modules check solver/solver.xml")]
    Check {
        /// The module
        file: PathBuf,
        /// Leave out a module that this one is to replace (repeatable)
        #[arg(long, value_name = "NAME")]
        disable: Vec<String>,
    },
    /// Write a folder NAME with a working module, reader or writer
    #[command(
        after_help = "Example:\n  tracemill modules new solver --lang c\n  tracemill modules new mylog --kind reader --lang rust"
    )]
    New {
        /// The module's name, and its folder
        name: PathBuf,
        /// What to write it in [default: xml for a module, and else c]
        #[arg(long, ignore_case = true)]
        lang: Option<Language>,
        /// What it is for
        #[arg(long, default_value = "module", ignore_case = true)]
        kind: Role,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    /// Gives meaning to event codes
    Module,
    /// Reads a file format
    Reader,
    /// Writes a file format
    Writer,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Xml,
    C,
    Rust,
}
