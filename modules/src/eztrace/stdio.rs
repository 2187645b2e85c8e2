//! The codes of EZTrace 0.8's `stdio` module. It records the sizes asked for, never the results.

use super::codes::*;
use std::collections::BTreeMap;
use tracemill_sdk::*;

/// Each call's first code, which is followed by its last.
const CALLS: [(u64, &str); 13] = [
    (READ_BEGIN, "read"),
    (PREAD_BEGIN, "pread"),
    (READV_BEGIN, "readv"),
    (FREAD_BEGIN, "fread"),
    (WRITE_BEGIN, "write"),
    (PWRITE_BEGIN, "pwrite"),
    (WRITEV_BEGIN, "writev"),
    (FWRITE_BEGIN, "fwrite"),
    (SELECT_BEGIN, "select"),
    (PSELECT_BEGIN, "pselect"),
    (LSEEK_BEGIN, "lseek"),
    (POLL_BEGIN, "poll"),
    (PPOLL_BEGIN, "ppoll"),
];

#[derive(Default)]
struct Totals {
    count: u64,
    bytes: Option<u64>,
    time: Nanos,
}

pub struct Stdio {
    states: [State; CALLS.len()],
    /// By process and call.
    totals: BTreeMap<(Location, usize), Totals>,
    /// When each call of a thread began.
    began: PerLocation<[Option<Nanos>; CALLS.len()]>,
}

fn bytes_asked(begin: u64, event: &Event) -> Option<u64> {
    let [_, size, count] = event.words()?;
    match begin {
        READ_BEGIN | PREAD_BEGIN | WRITE_BEGIN | PWRITE_BEGIN => Some(count),
        FREAD_BEGIN | FWRITE_BEGIN => Some(size.saturating_mul(count)),
        _ => None,
    }
}

impl Module for Stdio {
    fn describe() -> Description {
        super::description("stdio", "Reads, writes and polls, from EZTrace", CALLS.map(|(begin, _)| begin..=begin + 1))
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let states = CALLS.map(|(_, name)| {
            let class = if name.ends_with("select") || name.ends_with("poll") { Class::Wait } else { Class::Work };
            timeline.state(&StateSpec::new(name, class).eztrace_name(&format!("stdio_{name}")))
        });
        Self { states, totals: BTreeMap::new(), began: PerLocation::default() }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let Event { at, code, .. } = *event;
        let Ok(call) = CALLS.binary_search_by_key(&(code & !1), |call| call.0) else { return Ok(()) };
        let totals = self.totals.entry((event.process, call)).or_default();
        let began = &mut self.began.of(at.location)[call];
        if code & 1 == 0 {
            timeline.push(at, self.states[call]);
            totals.count += 1;
            *began = Some(at.time);
            if let Some(bytes) = bytes_asked(code, event) {
                totals.bytes = Some(totals.bytes.unwrap_or(0).saturating_add(bytes));
            }
        } else {
            timeline.leave(at, self.states[call]);
            totals.time = totals.time.saturating_add(began.take().map_or(0, |began| at.time.saturating_sub(began)));
        }
        Ok(())
    }

    fn finish(&mut self, timeline: &mut dyn Timeline) {
        let columns = ["call", "process", "count", "bytes", "total_ns"];
        let mut table = Table::new("io", "I/O calls", &columns).largest_first("total_ns").bar("total_ns").in_summary();
        table.if_empty = Some("not recorded; for a recording, --stats=processes has the bytes of file I/O".into());
        for (&(process, call), totals) in &self.totals {
            table.rows.push(row![
                CALLS[call].1,
                timeline.process_number(process),
                totals.count,
                totals.bytes,
                totals.time
            ]);
        }
        timeline.table(table);
    }
}
