//! Writes the commands of a run in order of start. Nothing else has a place in the table.

use crate::shared::spreadsheet;
use std::io::{self, BufWriter, Write};
use tracemill_model::*;
use tracemill_sdk::Nanos;

const LINE_BREAK_IN_NAME: Anomaly = Anomaly {
    kind: "line_break_in_name",
    advice: "A name holds a line break, which a cf4ocl table cannot. A space was written in its place.",
};
const NO_COMMANDS: Anomaly = Anomaly {
    kind: "no_commands",
    advice: "A cf4ocl table holds only OpenCL commands, and there are none to write. Choose another format, or wider patterns.",
};

/// The options of cf4ocl's own export.
#[derive(Clone, Default)]
pub struct Options {
    pub separator: String,
    pub newline: String,
    /// Before and after each name.
    pub queue_delimiter: String,
    pub name_delimiter: String,
    /// Without it, rows keep the device's own times.
    pub zero_start: bool,
    pub filter: CommandFilter,
}

pub fn writer(out: Box<dyn Write + Send>, options: Options) -> Box<dyn Sink> {
    Box::new(Writer { out: BufWriter::new(out), options, origin: None, broken_names: 0 })
}

struct Writer {
    out: BufWriter<Box<dyn Write + Send>>,
    options: Options,
    origin: Option<Nanos>,
    broken_names: u64,
}

impl Writer {
    /// A name that would read as several fields is quoted, as in CSV.
    fn field(&mut self, name: &str, of_queue: bool) -> String {
        let Options { separator, queue_delimiter, name_delimiter, .. } = &self.options;
        self.broken_names += u64::from(name.contains(['\n', '\r']));
        let name = spreadsheet::guarded(name).replace(['\n', '\r'], " ");
        match &**(if of_queue { queue_delimiter } else { name_delimiter }) {
            "" if !name.contains(separator) && !name.starts_with('"') => name,
            "" | "\"" => format!("\"{}\"", name.replace('"', "\"\"")),
            delimiter => format!("{delimiter}{name}{delimiter}"),
        }
    }
}

impl Sink for Writer {
    fn wants(&self) -> Wants {
        Wants::NOTHING
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            let Some(command) = self.options.filter.command(catalog, record) else { continue };
            let origin = *self.origin.get_or_insert(record.time);
            let start = if self.options.zero_start {
                record.time - origin
            } else {
                command.device_start.unwrap_or(record.time)
            };
            let end = start.saturating_add(command.end - record.time);
            let queue = self.field(catalog[record.location].announced_short_name(), true);
            let name = self.field(&catalog[command.state].name, false);
            let Options { separator, newline, .. } = &self.options;
            write!(self.out, "{queue}{separator}{start}{separator}{end}{separator}{name}{newline}")?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &Catalog, summary: &mut Summary) -> io::Result<()> {
        summary.anomalies.record(LINE_BREAK_IN_NAME, self.broken_names, "the output", Place::WholeFile);
        summary.anomalies.record(NO_COMMANDS, self.origin.is_none().into(), "the output", Place::WholeFile);
        self.out.flush()
    }
}
