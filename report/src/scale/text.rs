//! Scaling for people: sentences and small tables, which the terminal and the page share.

use super::{Loss, Scaling, Size};
use crate::text::{aligned, printable, shortened};
use std::io::{self, Write};
use tracemill_analysis::explain::Reason;
use tracemill_formats::shared::units::{self, counted, percent};

const NAME_WIDTH: usize = 60;
const LISTED_LOSSES: usize = 5;
/// Of a run's length: a smaller loss is not listed, and a size that loses no more scales well.
const NEGLIGIBLE: f64 = 0.01;
const LITTLE: f64 = 0.05;

pub fn reason_words(reason: Reason) -> &'static str {
    match reason {
        Reason::Serial => "serial code",
        Reason::Imbalance => "imbalance",
        Reason::Contention => "contention",
        Reason::Overhead => "overhead",
        Reason::Work => "more CPU time",
    }
}

fn time(nanos: impl Into<i128>) -> String {
    let nanos = nanos.into();
    format!("{}{}", if nanos < 0 { "-" } else { "" }, units::time(nanos.unsigned_abs() as f64))
}

fn name_of(loss: &Loss) -> String {
    shortened(printable(&loss.name), NAME_WIDTH)
}

fn lost(size: &Size) -> i128 {
    i128::from(size.length) - i128::from(size.ideal)
}

fn explanation(loss: &Loss) -> String {
    let name = name_of(loss);
    match loss.reason {
        _ if name == "(no free core)" => {
            "the workers having no core: they are too many, are bound to the same cores, or the machine is busy".into()
        }
        _ if name.starts_with('(') => format!("{}, in no one function: {name}", reason_words(loss.reason)),
        Reason::Serial => format!("serial code: the others wait while one worker runs {name}"),
        Reason::Imbalance => format!("imbalance: some workers spend longer in {name} than the others"),
        Reason::Contention => format!("contention: the workers wait for a lock in {name}"),
        Reason::Overhead => format!("overhead in {name}"),
        Reason::Work => format!(
            "{name}, which takes more CPU time for the same work as workers are added, as from false sharing, memory bandwidth or work that each of them repeats"
        ),
    }
}

impl Scaling {
    /// Of the largest size.
    pub(super) fn sentences(&self) -> Vec<String> {
        let [smallest, .., largest] = &self.sizes[..] else { return Vec::new() };
        if let Some(mishap) = self.mishaps.first() {
            return vec![format!(
                "tracemill cannot tell how this scales, since a run may have done less work. {}.",
                printable(mishap)
            )];
        }
        let workers = counted(largest.workers, "worker", "workers");
        let efficiency = percent(largest.efficiency);
        let mut sentences = vec![match self.is_weak {
            true => format!(
                "On {workers}, each with the same work, the run takes {:.2} times as long as on {}: {efficiency} efficient.",
                1.0 / largest.efficiency,
                smallest.workers
            ),
            false => format!(
                "On {workers} the run is {:.2} times as fast as on {}: {efficiency} efficient.",
                largest.speed_up, smallest.workers
            ),
        }];
        let noise =
            self.sizes.iter().filter_map(|size| Some(size.spread? as f64 / size.length as f64)).reduce(f64::max);
        let lost_share = lost(largest) as f64 / largest.length as f64;
        sentences.push(match largest.losses.first() {
            Some(_) if lost_share >= LITTLE && noise.is_some_and(|noise| noise > lost_share) => {
                "Runs of one size differ by more than that loses, so the losses below may be noise.".into()
            }
            Some(loss) if lost_share >= LITTLE => {
                format!("It loses most, {}, to {}.", time(loss.time), explanation(loss))
            }
            _ => "It scales well.".into(),
        });
        if let Some([one, other]) = &self.commands {
            let [one, other] = [one, other].map(|command| shortened(printable(command), NAME_WIDTH));
            sentences.push(format!(
                "{one} and {other} are taken for one program, since they work in functions of the same names."
            ));
        }
        if self.has_window {
            sentences
                .push("The lengths are of explain's window, which by default leaves out MPI's start and end.".into());
        }
        sentences
    }

    /// With a row of headings.
    pub(super) fn rows_of_sizes(&self) -> Vec<Vec<String>> {
        let mut rows = vec![["workers", "runs", "length", "ideal", "speed-up", "efficiency"].map(String::from).into()];
        for size in &self.sizes {
            let spread = size.spread.map_or(String::new(), |spread| format!(" ± {}", time(spread)));
            rows.push(vec![
                size.workers.to_string(),
                size.runs.to_string(),
                time(size.length) + &spread,
                time(size.ideal),
                format!("{:.2}", size.speed_up),
                percent(size.efficiency),
            ]);
        }
        rows
    }
}

impl Size {
    pub(super) fn heading(&self) -> String {
        match lost(self) {
            ..0 => format!("On {} workers, {} is gained against the ideal", self.workers, time(-lost(self))),
            lost => format!("On {} workers, {} is lost against the ideal", self.workers, time(lost)),
        }
    }

    /// With a row of headings, and one for the rest. The largest gains are listed too.
    pub(super) fn rows_of_losses(&self, top: Option<usize>) -> Vec<Vec<String>> {
        let least = if top.is_some() { 0.0 } else { NEGLIGIBLE * self.length as f64 };
        let mut listed = Vec::from_iter(self.losses.iter().filter(|loss| loss.time.unsigned_abs() as f64 >= least));
        listed.sort_by_key(|loss| std::cmp::Reverse(loss.time.unsigned_abs()));
        listed.truncate(top.unwrap_or(LISTED_LOSSES));
        listed.sort_by_key(|loss| std::cmp::Reverse(loss.time));
        let mut rows = vec![["lost", "reason", "in"].map(String::from).into()];
        rows.extend(listed.iter().map(|loss| vec![time(loss.time), reason_words(loss.reason).into(), name_of(loss)]));
        if let others @ 1.. = self.losses.len() - listed.len() {
            let rest = lost(self) - listed.iter().map(|loss| i128::from(loss.time)).sum::<i128>();
            rows.push(vec![time(rest), String::new(), format!("{others} more; --json has them all")]);
        }
        rows
    }
}

pub fn write(out: &mut dyn Write, scaling: &Scaling, top: Option<usize>) -> io::Result<()> {
    for sentence in scaling.sentences() {
        writeln!(out, "{}", textwrap::fill(&sentence, 100))?;
    }
    writeln!(out)?;
    aligned(out, scaling.rows_of_sizes(), &[true; 6])?;
    for size in scaling.sizes[1..].iter().rev() {
        writeln!(out, "\n{}", size.heading())?;
        aligned(out, size.rows_of_losses(top), &[true, false, false])?;
    }
    Ok(())
}
