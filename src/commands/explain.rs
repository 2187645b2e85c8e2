//! `tracemill explain`.

use super::digest::digest;
use crate::Usage;
use crate::cli::Explain;
use crate::engine::Run;
use crate::report::{Selection, Verdict, text, to_stdout};
use crate::terminal::printable;
use anyhow::{Result, bail};
use std::io::{self, Write};
use tracemill_analysis::EXPLAIN_TABLES;
use tracemill_sdk::Table;

const WIDTH: usize = 100;
const ROWS: usize = 4;

pub fn run(arguments: &Explain) -> Result<()> {
    let Explain { traces, stats, tables: table_options, run: options } = arguments;
    let named = |names: &[&str]| Selection::Named(names.iter().map(|&name| name.into()).collect());
    let selection = match stats {
        Some(names) => table_options.select(names)?,
        None if table_options.csv => bail!(Usage("--csv prints one table; name it, as in --stats=blame".into())),
        None if table_options.json => named(&[&["run", "anomalies", "clocks"], EXPLAIN_TABLES].concat()),
        None => named(&["anomalies", "efficiency", "blame", "critical_path"]),
    };
    let mut tables = digest(&Run::open(traces, options)?, options, None, &selection, &table_options.analysis())?;
    table_options.arrange(&mut tables)?;
    if stats.is_some() || table_options.json {
        return table_options.print(&tables, &selection);
    }
    to_stdout(|out| write(out, tables, table_options.top.unwrap_or(ROWS)))
}

fn write(out: &mut dyn Write, tables: Vec<Table>, rows: usize) -> io::Result<()> {
    let Verdict { overview, causes, remarks, trust } = Verdict::new(&tables);
    let wrapped = |text: &str, first: &str, rest: &str| {
        let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest);
        textwrap::fill(
            &printable(text),
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation),
        )
    };
    let causes = (1..).zip(&causes).map(|(number, (cause, _))| wrapped(cause, &format!("{number}. "), "   "));
    let plain = |sentences: &[String]| Vec::from_iter(sentences.iter().map(|sentence| wrapped(sentence, "", "")));
    let paragraphs = [plain(&overview), causes.collect(), plain(&remarks), plain(&[trust])];
    let paragraphs = Vec::from_iter(paragraphs.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")));
    writeln!(out, "{}", paragraphs.join("\n\n"))?;
    for mut table in
        tables.into_iter().filter(|table| ["blame", "critical_path"].contains(&&*table.name) && !table.rows.is_empty())
    {
        table.details.extend(["serial_ns", "waiters"].map(String::from));
        writeln!(out)?;
        text::one_table(out, &table, rows, true)?;
    }
    Ok(())
}
