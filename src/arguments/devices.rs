//! The options about device commands: which to show, how to sum them, and how to export them.

use crate::terminal;
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args, ValueEnum};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracemill_formats::cf4ocl;
use tracemill_model::CommandFilter;
use wildmatch::WildMatch;

#[derive(Args, Default)]
#[command(next_help_heading = "Device commands")]
pub struct CommandArguments {
    /// Sum commands under their own names, or under their types [default: name]
    #[arg(long, value_name = "KEY", ignore_case = true)]
    group_by: Option<GroupBy>,
    /// Keep only the queues that match, in the tables of commands and in -t cf4ocl (repeatable)
    #[arg(long = "queue", value_name = "GLOB")]
    queues: Vec<String>,
    /// Likewise, keep only the commands whose names match (repeatable)
    #[arg(long = "command", value_name = "GLOB")]
    commands: Vec<String>,
    /// Whether any of the filters handed out has kept a command.
    #[arg(skip)]
    matched: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum GroupBy {
    Name,
    Type,
}

impl CommandArguments {
    pub fn by_type(&self) -> bool {
        self.group_by == Some(GroupBy::Type)
    }

    pub fn filter(&self) -> CommandFilter {
        if self.queues.is_empty() && self.commands.is_empty() {
            return CommandFilter::default();
        }
        let [queues, commands] =
            [&self.queues, &self.commands].map(|globs| Vec::from_iter(globs.iter().map(|glob| WildMatch::new(glob))));
        let fits = |globs: &[WildMatch], name: &str| globs.is_empty() || globs.iter().any(|glob| glob.matches(name));
        let matched = self.matched.clone();
        CommandFilter::new(move |queue, command| {
            let kept = fits(&queues, queue) && fits(&commands, command);
            if kept {
                matched.store(true, Relaxed);
            }
            kept
        })
    }

    /// To be called once the run has been read.
    pub fn warn_if_unmatched(&self) {
        let options = match (self.queues.is_empty(), self.commands.is_empty()) {
            (true, true) => return,
            (false, true) => "--queue",
            (true, false) => "--command",
            (false, false) => "--queue with --command",
        };
        if !self.matched.load(Relaxed) {
            terminal::warn(format_args!(
                "{options} matches nothing: it applies to whole names, in the tables of commands and in -t cf4ocl"
            ));
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output as cf4ocl")]
pub struct ExportArguments {
    /// Between fields; here and below, \t, \r and \n stand for those characters
    #[arg(long, value_name = "TEXT", default_value = r"\t", value_parser = NonEmptyStringValueParser::new())]
    separator: String,
    /// After each row
    #[arg(long, value_name = "TEXT", default_value = r"\n", value_parser = NonEmptyStringValueParser::new())]
    newline: String,
    /// Before and after each queue's name
    #[arg(long, value_name = "TEXT")]
    queue_delimiter: Option<String>,
    /// Before and after each command's name
    #[arg(long, value_name = "TEXT")]
    name_delimiter: Option<String>,
    /// Keep the device's own times, and do not start at 0
    #[arg(long = "no-zero-start", action = ArgAction::SetFalse)]
    zero_start: bool,
}

impl ExportArguments {
    pub fn with(&self, filter: CommandFilter) -> cf4ocl::Options {
        let unescaped = |text: &str| text.replace(r"\t", "\t").replace(r"\r", "\r").replace(r"\n", "\n");
        cf4ocl::Options {
            separator: unescaped(&self.separator),
            newline: unescaped(&self.newline),
            queue_delimiter: unescaped(self.queue_delimiter.as_deref().unwrap_or_default()),
            name_delimiter: unescaped(self.name_delimiter.as_deref().unwrap_or_default()),
            zero_start: self.zero_start,
            filter,
        }
    }
}
