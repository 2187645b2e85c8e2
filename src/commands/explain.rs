//! `tracemill explain`.

use crate::arguments::Explain;
use crate::terminal::{Terminal, to_stdout};
use anyhow::{Result, bail};
use tracemill_analysis::{EXPLAIN_TABLES, Selection};
use tracemill_engine::{Run, analyze};
use tracemill_model::OptionError;
use tracemill_report::verdict;

const ROWS: usize = 4;

pub fn run(arguments: &Explain) -> Result<()> {
    let Explain { traces, stats, tables: table_options, run: options } = arguments;
    let named = |names: &[&str]| Selection::Named(names.iter().map(|&name| name.into()).collect());
    let selection = match stats {
        Some(names) => table_options.select(names)?,
        None if table_options.csv => bail!(OptionError("--csv prints one table; name it, as in --stats=blame".into())),
        None if table_options.json => named(&[&["run", "anomalies", "clocks"], EXPLAIN_TABLES].concat()),
        None => named(&["anomalies", "efficiency", "blame", "critical_path"]),
    };
    let terminal = Terminal::new(options.verbose);
    let run = Run::open(traces, options.options(), &terminal)?;
    let mut tables = analyze(&run, None, &selection, &table_options.analysis())?;
    table_options.arrange(&mut tables)?;
    if stats.is_some() || table_options.json {
        return table_options.print(&tables, &selection);
    }
    to_stdout(|out| verdict::write(out, tables, table_options.top.unwrap_or(ROWS)))
}
