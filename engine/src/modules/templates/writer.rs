//! Writes a line for each state: start, end, location and name. Change it to write your format.

use tracemill_sdk::reading::Result;
use tracemill_sdk::writing::{Kind, Output, Record, Writer};
use tracemill_sdk::*;

struct Lines;

/// A name from a trace may hold any character, so those of the format itself become spaces.
fn field(text: &str) -> String {
    text.replace(['\t', '\r', '\n'], " ")
}

impl Writer for Lines {
    const NAME: &str = "starter";
    const SUMMARY: &str = "A line for each state";
    const EXTENSION: &str = "starter";

    fn new(_: &mut dyn Output) -> Result<Self> {
        Ok(Self)
    }

    fn record(&mut self, record: &Record, output: &mut dyn Output) -> Outcome {
        if record.kind == Kind::Leave {
            let location = output.location(record.location).ok_or("a record has no location")?;
            writeln!(output, "{}\t{}\t{}\t{}", record.start, record.time, field(&location.name), field(&record.name))?;
        }
        Ok(())
    }
}

export_writer!(Lines);
