//! `tracemill dump`: process after process, each in order of time.

use crate::arguments::Dump;
use crate::terminal::Terminal;
use anyhow::{Context, Result, bail};
use std::io::{self, BufWriter, Write};
use tracemill_engine::{Run, RunOptions, Source, check_repairs};
use tracemill_model::{EventBatch, RawEvent};
use tracemill_report::text::printable;
use tracemill_sdk::{Encoding, Payload};

const CANNOT_WRITE: &str = "cannot write to stdout";

pub fn run(arguments: &Dump) -> Result<()> {
    let options = RunOptions { modules: arguments.modules.options(), ..RunOptions::default() };
    let terminal = Terminal::new(arguments.verbose);
    let run = Run::open(&arguments.traces, options, &terminal)?;
    if let Some(importer) = run.inputs.described.iter().find_map(|importer| importer.processes().first()) {
        bail!("{}: only FxT and LiTL have coded events to dump; try `convert -t csv -o -`", importer.file);
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    writeln!(out, "process\ttime\ttid\tcode\tmodule\tkind\tparameters").context(CANNOT_WRITE)?;
    let mut anomalies = run.inputs.damage.clone();
    let mut batch = EventBatch::default();
    for (member, source) in run.members.iter().zip(&run.sources) {
        let Source::Coded { process, .. } = source else { continue };
        let mut reader = process.read();
        let codes = run.modules.codes(process.container());
        loop {
            reader.next_batch(&mut batch, &mut anomalies)?;
            if batch.events.is_empty() {
                break;
            }
            for event in &batch.events {
                let module = codes.find(event.code).map_or("-", |module| &run.modules.entries[module].description.name);
                write_event(&mut out, member.number, event, module, batch.payload(event)).context(CANNOT_WRITE)?;
            }
        }
    }
    out.flush().context(CANNOT_WRITE)?;
    check_repairs(&anomalies, arguments.strict, &terminal)
}

fn write_event(out: &mut impl Write, process: u32, event: &RawEvent, module: &str, payload: Payload) -> io::Result<()> {
    write!(out, "{process}\t{}\t{}\t{:#x}\t{module}\t", event.time, event.tid, event.code)?;
    let mut separator = "";
    match payload.encoding {
        Encoding::Words => {
            write!(out, "words\t")?;
            let mut params = payload.params();
            while let Some(word) = params.word() {
                write!(out, "{}{word:#x}", std::mem::replace(&mut separator, " "))?;
            }
        }
        Encoding::Raw => {
            let text = String::from_utf8_lossy(payload.bytes.strip_suffix(&[0]).unwrap_or(payload.bytes));
            write!(out, "raw\t{}", printable(&text))?;
        }
        _ => {
            write!(out, "packed\t")?;
            for byte in payload.bytes {
                write!(out, "{}{byte:02x}", std::mem::replace(&mut separator, " "))?;
            }
        }
    }
    writeln!(out)
}
