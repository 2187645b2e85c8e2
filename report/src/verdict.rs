//! The verdict of `explain` in plain sentences, from its result.

use crate::text::{self, printable};
use std::io::{self, Write};
use tracemill_analysis::explain::{Blame, Blamed, Efficiency, Explanation};
use tracemill_model::Anomalies;
use tracemill_model::units::{counted, percent, time};
use tracemill_sdk::{CallPath, Table};

const MOST_CAUSES: usize = 3;
/// A cause smaller than this share of all threads' time is not worth a sentence.
const NOTICEABLE: f64 = 0.005;
/// A run is balanced if waiting takes less than this share, and so does uneven work.
const BALANCED: f64 = 0.05;
const FRAMES_SHOWN: usize = 4;
const WIDTH: usize = 100;

/// Names from the trace are in these as they are, and must still be made safe to show.
pub struct Verdict<'a> {
    pub overview: Vec<String>,
    /// The largest first.
    pub causes: Vec<(String, &'a Blame)>,
    pub remarks: Vec<String>,
    pub trust: String,
}

impl<'a> Verdict<'a> {
    pub fn new(explanation: &'a Explanation, anomalies: &Anomalies) -> Self {
        let run = &explanation.efficiency;
        let unattributed = explanation.blame.iter().find(|blame| blame.culprit.is_none());
        let trust = trust(anomalies, run, unattributed.map_or(0.0, |blame| blame.share));
        let mut verdict = Self { overview: Vec::new(), causes: Vec::new(), remarks: Vec::new(), trust };
        let available = run.threads as f64 * run.length() as f64;
        if available == 0.0 {
            verdict.overview.push(
                "No thread has a state or a synchronisation in this window, so there is nothing to explain.".into(),
            );
            return verdict;
        }
        let is_balanced = (run.total.wait as f64) < BALANCED * available && run.load_balance > Some(1.0 - BALANCED);
        verdict.overview = overview(run, available, is_balanced);
        if let Some(path) = run.overhead_in.as_ref().and_then(|path| frames(path, FRAMES_SHOWN))
            && run.total.overhead as f64 >= BALANCED * available
        {
            verdict.remarks.push(format!("The largest part of the overhead is in {path}."));
        }
        if is_balanced {
            return verdict;
        }

        let parallel = |blame: &Blame| (blame.root_cause - blame.serial) as f64;
        let mut culprits =
            Vec::from_iter(explanation.blame.iter().filter_map(|blame| Some((blame, blame.culprit.as_ref()?))));
        culprits.sort_by(|a, b| parallel(b.0).total_cmp(&parallel(a.0)));
        for &(blame, culprit) in culprits.iter().take(MOST_CAUSES) {
            if parallel(blame) >= NOTICEABLE * available {
                verdict.causes.push((cause(blame, culprit, parallel(blame), run.total.wait as f64), blame));
            }
        }
        let serial: f64 = culprits.iter().map(|(blame, _)| blame.serial as f64).sum();
        if let Some((_, most)) = culprits.iter().max_by_key(|(blame, _)| blame.serial)
            && serial >= NOTICEABLE * available
        {
            verdict.remarks.push(format!(
                "Workers also idled for {} between parallel regions, most of it while {} was {}.",
                time(serial),
                most.who.name,
                context(&most.path, most.source.as_deref())
            ));
        }
        if verdict.causes.is_empty() && verdict.remarks.is_empty() {
            verdict.remarks.push("No single cause stands out.".into());
        }
        if let Some(most) = explanation.critical_path.iter().max_by_key(|call| call.imbalance)
            && run.threads > 1
            && most.imbalance as f64 * run.threads as f64 >= NOTICEABLE * available
        {
            let place = context(&most.path, None);
            let excess = time(most.imbalance as f64);
            verdict.remarks.push(format!("The critical path spends {excess} more than the mean thread {place}: spreading that work would gain the most."));
        }
        verdict
    }
}

/// The innermost frames of a path.
fn frames(path: &CallPath, most: usize) -> Option<String> {
    let names = path.names();
    let own = names.strip_prefix(&["Working"]).unwrap_or(&names);
    let cut = own.len().saturating_sub(most);
    (!own.is_empty()).then(|| format!("{}{}", if cut > 0 && most > 1 { "… > " } else { "" }, own[cut..].join(" > ")))
}

fn overview(run: &Efficiency, available: f64, is_balanced: bool) -> Vec<String> {
    let [begin, end] = [run.window.start, run.window.end].map(|edge| time(edge as f64));
    let window = if run.window.start > 0 { format!("From {begin} to {end}") } else { format!("Over {end}") };
    let threads = counted(run.threads, "thread", "threads");
    let [parallel, balance, communication] =
        [run.parallel, run.load_balance, run.communication].map(|ratio| percent(ratio.unwrap_or(0.0)));
    let [wait, overhead] = [run.total.wait, run.total.overhead]
        .map(|part| format!("{} ({})", time(part as f64), percent(part as f64 / available)));
    let mut sentences = vec![
        format!("The run was {parallel} efficient: load balance {balance}, communication {communication}."),
        format!("{window}, {threads} spent {wait} waiting and {overhead} in overhead."),
    ];
    if is_balanced && run.threads > 1 {
        sentences.insert(0, "The run is balanced: nobody made the others wait for long.".into());
    }
    sentences
}

fn context(path: &CallPath, source: Option<&str>) -> String {
    let source = source.map_or(String::new(), |source| format!(" ({source})"));
    frames(path, FRAMES_SHOWN).map_or("outside any traced call".into(), |path| format!("in {path}{source}"))
}

fn cause(blame: &Blame, culprit: &Blamed, caused: f64, all_waiting: f64) -> String {
    let effect = blame.effect.as_ref();
    let others = match effect.map_or(0, |effect| effect.waiters) {
        ..=1 => "another thread".into(),
        waiters => format!("up to {waiters} others"),
    };
    let site = effect.and_then(|effect| frames(&effect.waited_in, 1));
    format!(
        "{}, {}, made {others} wait {} ({} of all waiting){}.",
        culprit.who.name,
        context(&culprit.path, culprit.source.as_deref()),
        time(caused),
        percent(caused / all_waiting),
        site.map_or(String::new(), |state| format!(", mostly in {state}")),
    )
}

fn trust(anomalies: &Anomalies, run: &Efficiency, unattributed: f64) -> String {
    let count = |kinds: &[&str]| {
        let chosen = anomalies.iter().filter(|(kind, _)| kinds.is_empty() || kinds.contains(kind));
        chosen.map(|(_, found)| found.count).fold(0, u64::saturating_add)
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
    let left_out = run.left_out;
    parts.push((left_out > 0).then(|| {
        counted(
            left_out,
            "thread with no state of its own is left out",
            "threads with no state of their own are left out",
        )
    }));
    format!("How far to trust this: {}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

pub fn write(out: &mut dyn Write, verdict: &Verdict, tables: Vec<Table>, rows: usize) -> io::Result<()> {
    let Verdict { overview, causes, remarks, trust } = verdict;
    let wrapped = |text: &str, first: &str, rest: &str| {
        let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest);
        textwrap::fill(
            &printable(text),
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation),
        )
    };
    let causes = (1..).zip(causes).map(|(number, (cause, _))| wrapped(cause, &format!("{number}. "), "   "));
    let plain = |sentences: &[String]| Vec::from_iter(sentences.iter().map(|sentence| wrapped(sentence, "", "")));
    let paragraphs = [plain(overview), causes.collect(), plain(remarks), plain(std::slice::from_ref(trust))];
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
