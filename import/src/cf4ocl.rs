//! Plays a table as the commands of one process.

use crate::Reader;
use rustc_hash::FxHashMap;
use tracemill_formats::cf4ocl::rows::{self, Dialect, Rows};
use tracemill_formats::shared::spreadsheet;
use tracemill_model::*;
use tracemill_sdk::*;

struct CommandTable {
    file: InputFile,
    dialect: Dialect,
    process: [ProcessInfo; 1],
    in_order: bool,
}

pub fn open(file: &InputFile) -> Result<Box<dyn Importer>, ReadError> {
    let dialect = Reader::find_in_head(file, rows::dialect)?;
    let dialect =
        dialect.ok_or_else(|| file.error(Place::WholeFile, "no row has a queue, a start, an end and a name"))?;
    let mut rows = Rows::new(file.reader(), dialect);
    let mut first_time = Nanos::MAX;
    let mut previous = 0;
    let mut in_order = true;
    let mut usable = false;
    let mut first_fault = None;
    while advance(&mut rows, file)? {
        if rows.runs_over_lines() {
            return Err(file.error(Place::Line(rows.line()), "a quote is not closed on its line"));
        }
        match rows.row() {
            Ok(row) => {
                first_time = first_time.min(row.start);
                in_order = in_order && previous <= row.start;
                previous = row.start;
                usable = true;
            }
            Err(cause) => first_fault = first_fault.or(Some((rows.line(), cause))),
        }
    }
    if let Some((line, cause)) = first_fault.filter(|_| !usable) {
        return Err(file.error(Place::Line(line), format!("no row is a command of a cf4ocl table: {cause}")));
    }
    let process = [ProcessInfo { file: file.name().clone(), first_time, ..ProcessInfo::default() }];
    Ok(Box::new(CommandTable { file: file.clone(), dialect, process, in_order }))
}

fn advance(rows: &mut Rows, file: &InputFile) -> Result<bool, ReadError> {
    rows.advance().map_err(|cause| file.error(Place::Line(rows.line()), cause))
}

impl Importer for CommandTable {
    fn processes(&self) -> &[ProcessInfo] {
        &self.process
    }

    fn start(
        &self,
        processes: &[(usize, Location)],
        _: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        let mut rows = Rows::new(self.file.reader(), self.dialect);
        let has_row = advance(&mut rows, &self.file)?;
        Ok(Box::new(Playback {
            table: self,
            process: processes[0].1,
            rows,
            has_row,
            queues: Default::default(),
            states: Default::default(),
        }))
    }
}

struct Playback<'a> {
    table: &'a CommandTable,
    process: Location,
    rows: Rows<'a>,
    has_row: bool,
    queues: FxHashMap<Box<str>, Location>,
    states: FxHashMap<Box<str>, State>,
}

fn known_or<T: Copy>(known: &mut FxHashMap<Box<str>, T>, name: &str, declare: impl FnOnce() -> T) -> T {
    known.get(name).copied().unwrap_or_else(|| *known.entry(name.into()).or_insert_with(declare))
}

impl Player for Playback<'_> {
    fn play(&mut self, _: usize, until: Nanos, timeline: &mut dyn ImportTimeline) -> Result<Option<Nanos>, ReadError> {
        let CommandTable { file, process: [info], in_order, .. } = self.table;
        while self.has_row {
            let place = Place::Line(self.rows.line());
            match self.rows.row() {
                Ok(row) => {
                    // Rows out of order are all said at the earliest time, and the timeline sorts them.
                    let time = if *in_order { row.start } else { info.first_time };
                    if time > until || !timeline.tick(time, place) {
                        return Ok(Some(time));
                    }
                    let new_queue =
                        || timeline.location(self.process, LocationKind::Queue, spreadsheet::unguarded(&row.queue));
                    let location = known_or(&mut self.queues, &row.queue, new_queue);
                    let new_state = || timeline.state(&StateSpec::new(spreadsheet::unguarded(&row.name), Class::Work));
                    let mut command = Command::new(known_or(&mut self.states, &row.name, new_state), row.end);
                    command.device_start = Some(row.start);
                    timeline.fact(At { location, time: row.start }, Fact::Command(command));
                }
                Err(cause) => {
                    let advice = format!("A row was left out: {cause}. Rows hold a queue, a start, an end and a name.");
                    timeline.anomalies().record(Anomaly { kind: "bad_row", advice: &advice }, 1, file.name(), place);
                }
            }
            self.has_row = advance(&mut self.rows, file)?;
        }
        Ok(None)
    }
}
