//! The report for a browser. A sink gathers the timeline, and the page is written once the tables are made too.
//! What runs in the browser is in `page/`.
//!
//! ```text
//! records ─► lanes ─┬─► overview, in memory ─► timeline ─► one file
//!                   └─► index, on disk ──────► served ───► a page, and an answer for each view
//! ```

mod encoder;
mod figures;
mod flame;
mod functions;
mod index;
mod labels;
mod lanes;
mod lines;
mod matrices;
mod overview;
mod pieces;
mod private_paths;
mod rows;
mod served;
mod slices;
mod tables;
mod timeline;

pub use served::{Indexing, ServedRun};

use figures::Limits;
use labels::{Label, Totals};
use lanes::{Lanes, Store};
use overview::Overview;
use pieces::Mark;
use private_paths::PrivatePaths;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use tracemill_analysis::explain::{Explanation, Trail};
use tracemill_model::{Anomalies, Catalog, Record, Sink, Summary, Wants};
use tracemill_sdk::{Nanos, PerLocation, Table};

const MOST_BYTES: usize = 9_500_000;
const LIMITS: Limits = Limits { table_rows: 1000, table_bytes: 1_500_000, thread_bars: 64 };
const NAME_LENGTH: usize = 300;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// Each comes after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("page/data.js"),
    include_str!("page/units.js"),
    include_str!("page/dom.js"),
    include_str!("page/colors.js"),
    include_str!("page/layout.js"),
    include_str!("page/view.js"),
    include_str!("page/server.js"),
    include_str!("page/marks.js"),
    include_str!("page/paint.js"),
    include_str!("page/jumps.js"),
    include_str!("page/hover.js"),
    include_str!("page/controls.js"),
    include_str!("page/search.js"),
    include_str!("page/verdict.js"),
    include_str!("page/address.js"),
    include_str!("page/figure.js"),
    include_str!("page/bars.js"),
    include_str!("page/lines.js"),
    include_str!("page/flame.js"),
    include_str!("page/matrix.js"),
    include_str!("page/waiting.js"),
    include_str!("page/idle.js"),
    include_str!("page/tables.js"),
    include_str!("page/main.js"),
];

/// Where a page came from.
pub struct Origin {
    pub title: String,
    /// Those that read the same run in the same way, with no window and no output.
    pub arguments: String,
    /// The traces and the modules, as the command line names them.
    pub files: Vec<String>,
    /// The user has asked for the program's source to be shown.
    pub shows_source: bool,
}

/// What a page shows beside the timeline.
pub struct Contents<'a> {
    /// Every table, each in its own order.
    pub tables: &'a [Table],
    pub explanation: &'a Explanation,
    pub anomalies: &'a Anomalies,
    /// That of the explanation, which can only be read once.
    pub trail: Trail,
}

struct Gathered<S> {
    store: S,
    totals: Totals,
    catalog: Catalog,
    window: Range<Nanos>,
    lives: PerLocation<Range<Nanos>>,
}

impl<S: Store> Gathered<S> {
    fn add_trail(&mut self, trail: Trail) -> io::Result<()> {
        trail.jumps.read(|(from, jump)| self.store.jump(from, jump))?;
        trail.critical_path.read(|(location, time)| {
            self.store.critical(location, Mark::new(time.start, time.end, Label::OTHERS, 0));
        })
    }
}

struct Gatherer<S> {
    lanes: Lanes<S>,
    page: Sender<Gathered<S>>,
}

impl<S: Store> Gatherer<S> {
    fn sink(store: S) -> (Box<dyn Sink>, Receiver<Gathered<S>>) {
        let (page, gathered) = channel();
        (Box::new(Self { lanes: Lanes::new(store), page }), gathered)
    }
}

impl<S: Store> Sink for Gatherer<S> {
    fn wants(&self) -> Wants {
        Wants { arrows: true, cut_arrows: true, ..Wants::SAMPLES }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        self.lanes.add(catalog, records);
        Ok(())
    }

    fn finish(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        let Lanes { store, totals, lives, .. } = self.lanes;
        let gathered = Gathered { store, totals, catalog: catalog.clone(), window: summary.begin..summary.end, lives };
        self.page.send(gathered).map_err(|_| io::Error::other("the page is gone"))
    }
}

/// The report as one file. It is made to be sent, so it does not say where anything lies on this machine.
pub struct Page {
    gathered: Receiver<Gathered<Overview>>,
    out: Box<dyn Write + Send>,
}

impl Page {
    /// The sink must have finished before the page is written.
    pub fn new(out: Box<dyn Write + Send>) -> (Self, Box<dyn Sink>) {
        let (sink, gathered) = Gatherer::sink(Overview::new());
        (Self { gathered, out }, sink)
    }

    pub fn write(mut self, contents: Contents, origin: &Origin) -> io::Result<()> {
        let mut gathered = self.gathered.try_recv().map_err(io::Error::other)?;
        let figures::Report { mut json, rows } = figures::report(&contents, &gathered.catalog, origin, &LIMITS);
        let paths = PrivatePaths::new(&gathered.catalog, &origin.files);
        paths.hide_in(&mut json);
        json["sources"] = figures::sources(&contents, origin);
        gathered.add_trail(contents.trail)?;
        let report = embedded(&json);
        let room = MOST_BYTES.saturating_sub(report.len());
        let timeline = timeline::within(room, gathered, contents.explanation, &rows, &paths);
        write_page(&mut self.out, &report, &timeline, "'none'")
    }
}

/// `reach` is what the page may connect to, in the words of a content security policy.
fn write_page(out: &mut dyn Write, report: &str, timeline: &str, reach: &str) -> io::Result<()> {
    // The files are modules. Joined into one, they need no imports.
    let lines = SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
    let script = Vec::from_iter(lines).join("\n");
    let slots = [("reach", reach), ("style", STYLE), ("report", report), ("timeline", timeline), ("script", &script)];
    let mut rest = TEMPLATE;
    for (slot, content) in slots {
        let (before, after) = rest.split_once(&format!("/*{slot}*/")).unwrap_or((rest, ""));
        write!(out, "{before}{content}")?;
        rest = after;
    }
    out.write_all(rest.as_bytes())?;
    out.flush()
}

/// JSON in which no name can end the element that holds it.
fn embedded(data: &serde_json::Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

fn shortened(text: &str) -> String {
    shortened_to(text, NAME_LENGTH)
}

fn shortened_to(text: &str, length: usize) -> String {
    crate::text::shortened(crate::text::printable(text), length)
}
