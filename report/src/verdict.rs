//! The verdict of `explain` in plain sentences, from its tables.

use super::sort::number;
use crate::text::{self, printable};
use std::io::{self, Write};
use tracemill_model::units::{counted, percent, time};
use tracemill_sdk::{Table, Value};

const MOST_CAUSES: usize = 3;
/// A cause smaller than this share of all threads' time is not worth a sentence.
const NOTICEABLE: f64 = 0.005;
/// A run is balanced if waiting takes less than this share, and so does uneven work.
const BALANCED: f64 = 0.05;
const FRAMES_SHOWN: usize = 4;
const WIDTH: usize = 100;

/// Names from the trace are in these as they are, and must still be made safe to show.
pub struct Verdict {
    pub overview: Vec<String>,
    /// Each with its row in `blame`, the largest first.
    pub causes: Vec<(String, usize)>,
    pub remarks: Vec<String>,
    pub trust: String,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    fn cell(self, column: &str) -> &'a Value {
        self.table.column(column).map_or(&Value::Null, |column| &self.table.rows[self.index][column])
    }

    fn number(self, column: &str) -> f64 {
        number(self.cell(column)).unwrap_or(0.0)
    }

    /// The innermost frames of a path.
    fn frames(self, column: &str, most: usize) -> Option<String> {
        let Value::Path(path) = self.cell(column) else { return None };
        let names = path.names();
        let own = names.strip_prefix(&["Working"]).unwrap_or(&names);
        let cut = own.len().saturating_sub(most);
        (!own.is_empty())
            .then(|| format!("{}{}", if cut > 0 && most > 1 { "… > " } else { "" }, own[cut..].join(" > ")))
    }
}

fn rows<'a>(tables: &'a [Table], name: &str) -> Vec<Row<'a>> {
    let named = tables.iter().filter(|table| table.name == name);
    named.flat_map(|table| (0..table.rows.len()).map(move |index| Row { table, index })).collect()
}

impl Verdict {
    /// From `efficiency`, `blame`, `critical_path` and `anomalies`, sorted as they will be shown.
    pub fn new(tables: &[Table]) -> Self {
        let blame = rows(tables, "blame");
        let (unattributed, mut culprits): (Vec<Row>, Vec<Row>) =
            blame.into_iter().partition(|row| *row.cell("path") == Value::Null);
        let mut verdict = Self { overview: Vec::new(), causes: Vec::new(), remarks: Vec::new(), trust: String::new() };
        let Some(run) = rows(tables, "efficiency").pop() else { return verdict };
        verdict.trust = trust(tables, run, unattributed.first().map_or(0.0, |row| row.number("share")));
        let available = run.number("threads") * (run.number("end_ns") - run.number("begin_ns"));
        if available == 0.0 {
            verdict.overview.push(
                "No thread has a state or a synchronisation in this window, so there is nothing to explain.".into(),
            );
            return verdict;
        }
        let is_balanced = run.number("wait_ns") < BALANCED * available && run.number("load_balance") > 1.0 - BALANCED;
        verdict.overview = overview(run, available, is_balanced);
        if let Some(path) =
            run.frames("overhead_in", FRAMES_SHOWN).filter(|_| run.number("overhead_ns") >= BALANCED * available)
        {
            verdict.remarks.push(format!("The largest part of the overhead is in {path}."));
        }
        if is_balanced {
            return verdict;
        }

        let parallel = |row: &Row| row.number("root_cause_ns") - row.number("serial_ns");
        culprits.sort_by(|a, b| parallel(b).total_cmp(&parallel(a)));
        let noticeable = culprits.iter().take(MOST_CAUSES).filter(|row| parallel(row) >= NOTICEABLE * available);
        verdict.causes = noticeable.map(|row| (cause(*row, parallel(row), run.number("wait_ns")), row.index)).collect();
        let serial: f64 = culprits.iter().map(|row| row.number("serial_ns")).sum();
        if let Some(most) = culprits.iter().max_by(|a, b| a.number("serial_ns").total_cmp(&b.number("serial_ns")))
            && serial >= NOTICEABLE * available
        {
            verdict.remarks.push(format!(
                "Workers also idled for {} between parallel regions, most of it while {} was {}.",
                time(serial),
                most.cell("location"),
                context(*most)
            ));
        }
        if verdict.causes.is_empty() && verdict.remarks.is_empty() {
            verdict.remarks.push("No single cause stands out.".into());
        }
        let path = rows(tables, "critical_path");
        if let Some(most) = path.iter().max_by(|a, b| a.number("imbalance_ns").total_cmp(&b.number("imbalance_ns")))
            && run.number("threads") > 1.0
            && most.number("imbalance_ns") * run.number("threads") >= NOTICEABLE * available
        {
            let (where_, excess) = (context(*most), time(most.number("imbalance_ns")));
            verdict.remarks.push(format!("The critical path spends {excess} more than the mean thread {where_}: spreading that work would gain the most."));
        }
        verdict
    }
}

fn overview(run: Row, available: f64, is_balanced: bool) -> Vec<String> {
    let (begin, end, threads) =
        (run.number("begin_ns"), run.number("end_ns"), counted(run.number("threads") as u64, "thread", "threads"));
    let window =
        if begin > 0.0 { format!("From {} to {}", time(begin), time(end)) } else { format!("Over {}", time(end)) };
    let [parallel, balance, communication] =
        ["parallel", "load_balance", "communication"].map(|column| percent(run.number(column)));
    let [wait, overhead] = ["wait_ns", "overhead_ns"]
        .map(|column| format!("{} ({})", time(run.number(column)), percent(run.number(column) / available)));
    let mut sentences = vec![
        format!("The run was {parallel} efficient: load balance {balance}, communication {communication}."),
        format!("{window}, {threads} spent {wait} waiting and {overhead} in overhead."),
    ];
    if is_balanced && run.number("threads") > 1.0 {
        sentences.insert(0, "The run is balanced: nobody made the others wait for long.".into());
    }
    sentences
}

fn context(row: Row) -> String {
    let source = if *row.cell("source") == Value::Null { String::new() } else { format!(" ({})", row.cell("source")) };
    row.frames("path", FRAMES_SHOWN).map_or("outside any traced call".into(), |path| format!("in {path}{source}"))
}

fn cause(row: Row, caused: f64, all_waiting: f64) -> String {
    let others = match row.number("waiters") as u64 {
        ..=1 => "another thread".into(),
        waiters => format!("up to {waiters} others"),
    };
    let site = row.frames("waited_in", 1).map_or(String::new(), |state| format!(", mostly in {state}"));
    format!(
        "{}, {}, made {others} wait {} ({} of all waiting){site}.",
        row.cell("location"),
        context(row),
        time(caused),
        percent(caused / all_waiting)
    )
}

fn trust(tables: &[Table], run: Row, unattributed: f64) -> String {
    let anomalies = rows(tables, "anomalies");
    let count = |kinds: &[&str]| {
        let chosen = anomalies.iter().filter(|row| kinds.is_empty() || kinds.contains(&&*row.cell("kind").to_string()));
        chosen.map(|row| row.number("count") as u64).fold(0, u64::saturating_add)
    };
    let mut others = count(&[]);
    let mut tell = |kinds: &[&str], none: Option<&str>, one: &str, many: &str| {
        others = others.saturating_sub(count(kinds));
        if count(kinds) == 0 { none.map(String::from) } else { Some(counted(count(kinds), one, many)) }
    };
    let mut parts = vec![
        tell(&["clock_repair"], Some("no clock was repaired"), "clock was repaired", "clocks were repaired"),
        tell(
            &["receive_before_send", "collective_left_early"],
            None,
            "exchange still runs backwards",
            "exchanges still run backwards",
        ),
        tell(
            &["unmatched_send", "unmatched_receive"],
            Some("no message is unmatched"),
            "message is unmatched",
            "messages are unmatched",
        ),
        tell(&["guessed_sender"], None, "sender is a guess", "senders are guesses"),
        tell(
            &["incomplete_collective", "mismatched_collective"],
            None,
            "collective is incomplete",
            "collectives are incomplete",
        ),
        Some(format!("{} of the waiting is unattributed", percent(unattributed))),
    ];
    parts.push((others > 0).then(|| counted(others, "other repair was made", "other repairs were made")));
    let left_out = run.number("left_out") as u64;
    parts.push((left_out > 0).then(|| {
        counted(
            left_out,
            "thread with no state of its own is left out",
            "threads with no state of their own are left out",
        )
    }));
    format!("How far to trust this: {}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

pub fn write(out: &mut dyn Write, tables: Vec<Table>, rows: usize) -> io::Result<()> {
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
