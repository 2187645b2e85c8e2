//! Reads logs like `example.log`. Change it to read yours.
//!
//! ```text
//! MICROSECONDS THREAD enter FUNCTION, or leave
//! MICROSECONDS THREAD lock NUMBER when it asks, locked NUMBER when it has it, or unlock NUMBER
//! ```

use tracemill_sdk::reading::{Input, Item, Reader, Result};
use tracemill_sdk::*;

const TITLE: &str = "starter log";

#[derive(Default)]
struct Log {
    /// These two are of the last line.
    verb: String,
    subject: String,
}

impl Log {
    fn parse(&mut self, line: &str) -> Option<Item<'static>> {
        let mut words = line.split_whitespace();
        let microseconds: u64 = words.next()?.parse().ok()?;
        let thread = words.next()?.parse().ok()?;
        self.verb = words.next()?.into();
        self.subject = Vec::from_iter(words).join(" ");
        Some(Item::new(microseconds.checked_mul(1000)?, thread))
    }
}

impl Reader for Log {
    const NAME: &str = "starter";
    const SUMMARY: &str = "Logs of my program";

    fn recognize(head: &[u8]) -> bool {
        String::from_utf8_lossy(head).trim_start_matches('\u{feff}').starts_with(TITLE)
    }

    fn open(input: &mut dyn Input) -> Result<Self> {
        input.line();
        Ok(Self::default())
    }

    fn next(&mut self, input: &mut dyn Input) -> Result<Option<Item<'_>>> {
        while let Some(line) = input.line() {
            match self.parse(&line) {
                Some(item) => return Ok(Some(item)),
                None if line.trim().is_empty() => {}
                None => input.anomaly("bad_line", "A line is not `time thread verb`, and was skipped."),
            }
        }
        Ok(None)
    }

    fn play(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let at = event.at;
        let kind = LockKind::Mutex;
        let waiting = StateSpec::new("Lock wait", Class::Wait);
        match &*self.verb {
            "enter" => {
                let function = timeline.state(&StateSpec::new(&self.subject, Class::Work));
                timeline.push(at, function);
            }
            "leave" => timeline.pop(at),
            "lock" => {
                let waiting = timeline.state(&waiting);
                timeline.push(at, waiting);
                timeline.fact(at, Fact::LockWait { lock: self.subject.parse()?, kind });
            }
            "locked" => {
                let waiting = timeline.state(&waiting);
                timeline.fact(at, Fact::LockAcquire { lock: self.subject.parse()?, kind });
                timeline.leave(at, waiting);
            }
            "unlock" => timeline.fact(at, Fact::LockRelease { lock: self.subject.parse()?, kind }),
            _ => timeline.anomaly("unknown_verb", "A line has a verb that this reader does not know, and was skipped."),
        }
        Ok(())
    }
}

export_reader!(Log);
