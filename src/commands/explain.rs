//! `tracemill explain`.

use crate::arguments::Explain;
use crate::terminal::{Terminal, to_stdout};
use anyhow::{Result, bail};
use tracemill_analysis::{Selection, explain};
use tracemill_engine::{Results, Run, analyze};
use tracemill_model::OptionError;
use tracemill_report::verdict::{self, Verdict};

const ROWS: usize = 4;

pub fn run(arguments: &Explain) -> Result<()> {
    let Explain { traces, stats, tables: table_options, run: options } = arguments;
    let named = |names: &[&str]| Selection::Named(names.iter().map(|&name| name.into()).collect());
    let selection = match stats {
        Some(names) => table_options.select(names)?,
        None if table_options.csv => bail!(OptionError("--csv prints one table; name it, as in --stats=blame".into())),
        None if table_options.json => named(&[&["run", "anomalies", "clocks"], explain::TABLES].concat()),
        None => named(&["anomalies", "efficiency", "blame", "critical_path"]),
    };
    let terminal = Terminal::new(options.verbose);
    let run = Run::open(traces, options.options(), &terminal)?;
    let Results { mut tables, explanation, anomalies } = analyze(&run, None, &selection, &table_options.analysis())?;
    table_options.arrange(&mut tables)?;
    let Some(explanation) = explanation.filter(|_| stats.is_none() && !table_options.json) else {
        return table_options.print(&tables, &selection);
    };
    let verdict = Verdict::new(&explanation, &anomalies);
    to_stdout(|out| verdict::write(out, &verdict, tables, table_options.top.unwrap_or(ROWS)))
}
