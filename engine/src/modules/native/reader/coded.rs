//! A reader plugin whose items are events for the modules.

use super::items::{Items, WORD_SIZE};
use super::{FoundProcess, ReaderPlugin, Survey};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::{Container, Nanos};

/// Each process reads the whole file, and skips the items of the others.
const MOST_PROCESSES: usize = 64;

const OUT_OF_ORDER: Anomaly = Anomaly {
    kind: "item_out_of_order",
    advice: "A reader plugin gave an item that is dated before the previous one, and it was given that one's time. The reader must sort its items.",
};

#[derive(Clone)]
struct Process {
    plugin: Arc<ReaderPlugin>,
    file: InputFile,
    container: Container,
    key: u64,
    rank: Option<u32>,
    /// The file's damage is met by all of its processes, and counted by one.
    counts_damage: bool,
}

pub fn processes(
    plugin: &Arc<ReaderPlugin>,
    file: &InputFile,
    container: Container,
    survey: Survey,
) -> Result<Vec<Box<dyn CodedProcess>>, ReadError> {
    if survey.processes.len() > MOST_PROCESSES {
        let cause = format!("coded events pass the limit of {MOST_PROCESSES} processes in one file");
        return Err(plugin.error(file, Place::WholeFile, cause));
    }
    let process = |(index, FoundProcess { key, rank, .. })| {
        let process =
            Process { plugin: plugin.clone(), file: file.clone(), container, key, rank, counts_damage: index == 0 };
        Box::new(process) as Box<dyn CodedProcess>
    };
    Ok(survey.processes.into_iter().enumerate().map(process).collect())
}

impl CodedProcess for Process {
    fn container(&self) -> Container {
        self.container
    }

    fn is_independent(&self) -> bool {
        false
    }

    fn file(&self) -> &InputFile {
        &self.file
    }

    fn host(&self) -> &str {
        ""
    }

    fn pid(&self) -> Option<u32> {
        None
    }

    fn rank(&self) -> Option<u32> {
        self.rank
    }

    fn symbol(&self, _: u64) -> Option<&str> {
        None
    }

    fn read(&self) -> Box<dyn EventReader> {
        Box::new(Events {
            process: self.clone(),
            items: None,
            has_ended: false,
            threads: FxHashMap::default(),
            time: 0,
        })
    }
}

struct Events {
    process: Process,
    items: Option<Items>,
    has_ended: bool,
    threads: FxHashMap<u64, u32>,
    time: Nanos,
}

impl EventReader for Events {
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        let Process { plugin, file, key, counts_damage, .. } = &self.process;
        batch.events.clear();
        batch.bytes.clear();
        batch.word_size = WORD_SIZE;
        batch.big_endian = cfg!(target_endian = "big");
        let items = match &mut self.items {
            Some(items) => items,
            none => none.insert(Items::open(plugin, file)?),
        };
        let budget = file.pool().buffer_size();
        while !self.has_ended && batch.bytes.len() + size_of_val(&batch.events[..]) < budget {
            let item = items.next()?;
            self.has_ended = item.is_none();
            let Some(item) = item.filter(|item| item.process == *key || plugin.has_one_process()) else { continue };
            if item.time < self.time {
                anomalies.record(OUT_OF_ORDER, 1, file.name(), items.place());
            }
            self.time = self.time.max(item.time);
            let unused_number = self.threads.len() as u32;
            batch.events.push(RawEvent {
                time: self.time,
                code: item.code,
                tid: item.thread,
                offset: items.last_offset(),
                start: batch.bytes.len() as u32,
                length: items.parameters().len() as u32,
                thread: *self.threads.entry(item.thread).or_insert(unused_number),
                encoding: item.encoding,
            });
            batch.bytes.extend_from_slice(items.parameters());
        }
        let damage = std::mem::take(items.damage());
        if *counts_damage {
            anomalies.absorb(damage);
        }
        Ok(())
    }
}
