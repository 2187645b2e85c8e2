//! The report as one HTML file. A sink gathers the timeline, and the page is written once the
//! tables are made too. What runs in the browser is in `page/`.

mod figures;
mod overview;
mod pieces;
mod rows;
mod slices;
mod timeline;

use overview::Overview;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use tracemill_analysis::explain::Explanation;
use tracemill_model::{Anomalies, Catalog, Record, Sink, Summary};
use tracemill_sdk::{Nanos, Table};

const MOST_BYTES: usize = 9_500_000;
const NAME_LENGTH: usize = 300;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// Each comes after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("page/data.js"),
    include_str!("page/units.js"),
    include_str!("page/dom.js"),
    include_str!("page/layout.js"),
    include_str!("page/view.js"),
    include_str!("page/paint.js"),
    include_str!("page/hover.js"),
    include_str!("page/controls.js"),
    include_str!("page/search.js"),
    include_str!("page/pictures.js"),
    include_str!("page/tables.js"),
    include_str!("page/main.js"),
];

/// Where a page came from.
pub struct Origin {
    pub title: String,
    /// The command that reads the same run in the same way, with no window and no output.
    pub command: String,
}

/// What a page shows beside the timeline.
pub struct Contents<'a> {
    /// Every table, each in its own order.
    pub tables: &'a [Table],
    pub explanation: &'a Explanation,
    pub anomalies: &'a Anomalies,
}

struct Gathered {
    overview: Overview,
    catalog: Catalog,
    window: Range<Nanos>,
}

struct Gatherer {
    overview: Overview,
    page: Sender<Gathered>,
}

impl Sink for Gatherer {
    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        records.iter().for_each(|record| self.overview.add(catalog, record));
        Ok(())
    }

    fn finish(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        let gathered =
            Gathered { overview: self.overview, catalog: catalog.clone(), window: summary.begin..summary.end };
        self.page.send(gathered).map_err(|_| io::Error::other("the page is gone"))
    }
}

pub struct Page {
    gathered: Receiver<Gathered>,
    out: Box<dyn Write + Send>,
}

impl Page {
    /// The sink must have finished before the page is written.
    pub fn new(out: Box<dyn Write + Send>) -> (Self, Box<dyn Sink>) {
        let (page, gathered) = channel();
        (Self { gathered, out }, Box::new(Gatherer { overview: Overview::new(), page }))
    }

    pub fn write(mut self, contents: &Contents, origin: &Origin) -> io::Result<()> {
        let gathered = self.gathered.try_recv().map_err(io::Error::other)?;
        let mut report = figures::report(contents, &gathered.catalog);
        report["title"] = shortened(&origin.title).into();
        report["command"] = origin.command.as_str().into();
        let report = embedded(&report);
        let timeline = timeline::within(MOST_BYTES.saturating_sub(report.len()), gathered, contents.explanation);

        // The files are modules. Joined into one, they need no imports.
        let lines = SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
        let script = Vec::from_iter(lines).join("\n");
        let mut rest = TEMPLATE;
        for (slot, content) in [("style", STYLE), ("report", &report), ("timeline", &timeline), ("script", &script)] {
            let (before, after) = rest.split_once(&format!("/*{slot}*/")).unwrap_or((rest, ""));
            write!(self.out, "{before}{content}")?;
            rest = after;
        }
        self.out.write_all(rest.as_bytes())?;
        self.out.flush()
    }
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
