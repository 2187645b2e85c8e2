//! The three files, once all records are known.

use super::{Content, Line, OPENING, Writer};
use crate::paraver::codes::CLASS_COMMENT;
use crate::paraver::companion;
use crate::shared::buffer::{Append, drain_if_full};
use crate::shared::damage::{TIME_TOO_LARGE, report_changes};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use tracemill_model::{Anomaly, Catalog, Summary};
use tracemill_sdk::{Location, LocationKind};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "Paraver cannot hold control characters, blanks round a name, or empty or very long names, so these were changed. Other formats keep them.",
};
const NOT_FINITE: Anomaly = Anomaly {
    kind: "sample_not_finite",
    advice: "Paraver cannot hold a counter's value that passes 63 bits or is not a number, so it was left out. Other formats keep it.",
};

/// The locations that are the threads of each task.
struct Tasks {
    rows: Vec<Vec<Location>>,
    /// By location, the fields `:CPU:APPLICATION:TASK:THREAD:`.
    fields: Vec<String>,
}

impl Tasks {
    fn new(writer: &mut Writer, catalog: &Catalog) -> Self {
        let processes = catalog.locations.iter().take_while(|info| info.parent.is_none()).count();
        let mut rows = vec![Vec::new(); processes];
        for (info, location) in catalog.locations.iter().zip((0..).map(Location)) {
            if writer.rows.of(location).is_used {
                rows[info.process_location.index()].push(location);
            }
        }
        let mut fields = vec![String::new(); catalog.locations.len()];
        for (own, task) in rows.iter_mut().zip(0..) {
            // Views take the first thread for the main one, and a task must have one.
            own.sort_by_key(|&row| (catalog[row].kind != LocationKind::Thread, catalog[row].kind, catalog[row].number));
            own.extend(own.is_empty().then_some(Location(task)));
            for (row, thread) in own.iter().zip(1..) {
                fields[row.index()] = format!(":0:1:{}:{thread}:", task + 1);
            }
        }
        Self { rows, fields }
    }
}

pub fn write(mut writer: Writer, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
    let tasks = Tasks::new(&mut writer, catalog);
    let mut records = File::create(&writer.path)?;
    records.write_all(header(&writer, catalog, &tasks).as_bytes())?;
    write_records(&mut writer, &tasks, &mut records)?;

    let mut labels = BufWriter::new(File::create(companion(&writer.path, "pcf"))?);
    writer.names.write_pcf(&mut labels, catalog)?;
    labels.flush()?;

    let mut rows = BufWriter::new(File::create(companion(&writer.path, "row"))?);
    writeln!(rows, "LEVEL TASK SIZE {}", tasks.rows.len())?;
    for process in &catalog.locations[..tasks.rows.len()] {
        writeln!(rows, "{}", writer.names.one_line(&process.name))?;
    }
    writeln!(rows, "\nLEVEL THREAD SIZE {}", tasks.rows.iter().map(Vec::len).sum::<usize>())?;
    for &row in tasks.rows.iter().flatten() {
        writeln!(rows, "{}", writer.names.one_line(&catalog[row].name))?;
    }
    let Writer { names, clamped, .. } = writer;
    report_changes(summary, &[(ALTERED, names.altered), (NOT_FINITE, names.left_out), (TIME_TOO_LARGE, clamped)]);
    rows.flush()
}

/// With the communicators, before which no comment may come.
fn header(writer: &Writer, catalog: &Catalog, tasks: &Tasks) -> String {
    let threads = Vec::from_iter(tasks.rows.iter().map(|own| format!("{}:1", own.len()))).join(",");
    let (end, count) = (writer.end, writer.communicators.len());
    let mut text = format!("{OPENING}{end}_ns:1(1):1:{}({threads}),{count}\n", tasks.rows.len());
    let processes = catalog.locations[..tasks.rows.len()].iter().map(|process| process.process);
    let task_of = FxHashMap::from_iter(processes.zip(1u32..));
    let mut communicators = Vec::from_iter(writer.communicators.iter().copied());
    communicators.sort_unstable_by_key(|communicator| communicator.index());
    for communicator in communicators {
        let members = catalog[communicator].processes.iter().filter_map(|process| task_of.get(process));
        let members = Vec::from_iter(members.map(|task| format!(":{task}")));
        text += &format!("c:1:{}:{}{}\n", communicator.index() + 1, members.len(), members.concat());
    }
    for (of_type, value, class) in writer.names.classes() {
        text += &format!("{CLASS_COMMENT}{of_type} {value} {}\n", class.name());
    }
    text
}

fn write_records(writer: &mut Writer, tasks: &Tasks, out: &mut File) -> io::Result<()> {
    writer.lines.finish()?;
    let mut lines = writer.lines.read(0);
    let mut text = Vec::new();
    // Paraver refuses a file with no record.
    if writer.count == 0 {
        text.text("1:0:1:1:1:0:").decimal(writer.end).text(":0\n");
    }
    while let Some(Line { time, location, content, .. }) = lines.pop()? {
        let fields = &tasks.fields[location.index()];
        let mut event = |(of_type, value): (u32, u64)| {
            text.text("2").text(fields).decimal(time).text(":").decimal(of_type).text(":").decimal(value);
        };
        match content {
            Content::Event { of_type, value } => event((of_type, value)),
            Content::Counter { counter, value } => event(writer.names.sample(counter, value)),
            Content::State { end, state } => {
                text.text("1").text(fields).decimal(time).text(":").decimal(end).text(":").decimal(state);
            }
            Content::Message { to, posted, received, bytes, tag } => {
                text.text("3").text(fields).decimal(time).text(":").decimal(time).text(&tasks.fields[to.index()]);
                text.decimal(posted).text(":").decimal(received).text(":").decimal(bytes).text(":").decimal(tag as u32);
            }
        }
        text.push(b'\n');
        drain_if_full(&mut text, out)?;
    }
    out.write_all(&text)
}
