//! Cuts a run down. Filters come last: matching, clocks and blame have seen all of it.

mod min_duration;
mod window;

use crate::observer::Observer;
use min_duration::MinDuration;
use std::io;
use tracemill_formats::shared::units;
use tracemill_model::*;
use tracemill_sdk::*;
use window::Window;

pub struct Filter<'a> {
    options: &'a Filters,
    window: Option<Window>,
    min_duration: Option<MinDuration>,
    /// By state.
    shown: Vec<bool>,
    kept: Vec<Record>,
    /// How many states reached the test of their name, and how many passed it.
    named: u64,
    matched: u64,
}

impl<'a> Filter<'a> {
    /// Gives nothing if no filter is asked for.
    pub fn new(options: &'a Filters) -> Option<Self> {
        let window = options.window();
        let edges = options.window().unwrap_or(0..0);
        options.is_given().then(|| Self {
            options,
            window: window.map(Window::new),
            min_duration: options.min_duration.filter(|&least| least > 0).map(|least| MinDuration::new(least, edges)),
            shown: Vec::new(),
            kept: Vec::new(),
            named: 0,
            matched: 0,
        })
    }

    /// Passes on what is left of some records. An empty slice is the end of the run.
    pub fn apply(
        &mut self,
        catalog: &Catalog,
        records: &[Record],
        mut out: impl FnMut(&[Record]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.kept.clear();
        match &mut self.window {
            Some(window) => records.iter().for_each(|record| window.clip(record, &mut self.kept)),
            None => self.kept.extend_from_slice(records),
        }
        self.shown.extend(catalog.states[self.shown.len()..].iter().map(|state| self.options.shows_state(&state.name)));
        self.kept.retain(|record| {
            let state = match &record.kind {
                _ if !self.options.shows_process(catalog[record.location].process) => return false,
                Kind::Enter { state, .. } | Kind::Leave { state, .. } => state,
                Kind::SpanBegin { state, .. } | Kind::SpanEnd { state, .. } => state,
                Kind::Command(command) => &command.state,
                _ => return true,
            };
            self.named += 1;
            self.matched += u64::from(self.shown[state.index()]);
            self.shown[state.index()]
        });
        match &mut self.min_duration {
            Some(min_duration) => min_duration.apply(&mut self.kept, records.is_empty(), out),
            None => out(&self.kept),
        }
    }

    /// Narrows the summary to the window, and says which filter matched nothing.
    pub fn conclude(&self, catalog: &Catalog, summary: &mut Summary, observer: &dyn Observer) {
        let nothing =
            |filter: &str, why: &str| observer.note(Note::Warning(format!("{filter} matches nothing: {why}")));
        if let Some(window) = self.options.window() {
            if window.start > 0 && window.start >= summary.end {
                nothing("--begin", &format!("the run ends at {}", units::time(summary.end as f64)));
            }
            summary.begin = window.start.min(summary.end);
            summary.end = window.end.min(summary.end);
        }
        let processes = || catalog.locations.iter().filter(|info| info.parent.is_none()).map(|info| info.process);
        for ranks in self.options.ranks.iter().filter(|ranks| !processes().any(|process| ranks.0.contains(&process))) {
            nothing(&format!("--ranks {ranks}"), "the run has no such process");
        }
        if self.named > 0 && self.matched == 0 {
            nothing("the filter on states", "every state is hidden");
        } else {
            for (option, patterns) in [("--states", &self.options.states), ("--hide-states", &self.options.hide_states)]
            {
                for pattern in
                    patterns.iter().filter(|pattern| !catalog.states.iter().any(|state| pattern.matches(&state.name)))
                {
                    nothing(&format!("{option} {pattern}"), "no state has such a name");
                }
            }
        }
        if self.matched > 0 && self.min_duration.as_ref().is_some_and(|min_duration| min_duration.kept == 0) {
            nothing("--min-duration", "every state is shorter");
        }
    }

    /// Hides rows of a table that was made from the whole run.
    pub fn hide_rows(&self, table: &mut Table) {
        let process = table.column("process");
        let path = table.column("path").filter(|_| table.tree.is_none());
        table.rows.retain(|row| {
            let shown_process = match process.map(|column| &row[column]) {
                Some(&Value::Uint(process)) => self.options.shows_process(process as u32),
                _ => true,
            };
            let shown_state = match path.map(|column| &row[column]) {
                Some(Value::Path(path)) => path.outwards().next().is_none_or(|name| self.options.shows_state(name)),
                _ => true,
            };
            shown_process && shown_state
        });
    }
}
