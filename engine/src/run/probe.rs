//! A first look at a coded file, which tells whose it is and in what dialect.

use crate::modules::ModuleSet;
use anyhow::Result;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

const USUAL_EVENTS: usize = 1 << 16;
/// Among several files a rank matters, and a busy start can delay it.
const EVENTS_TO_FIND_A_RANK: usize = 1 << 22;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Findings {
    pub info: ProcessInfo,
    /// For each module.
    pub dialects: Vec<u64>,
}

/// Gives nothing for a process with no events.
pub fn probe(process: &Arc<dyn CodedProcess>, modules: &ModuleSet, one_of_several: bool) -> Result<Option<Findings>> {
    let file = process.file();
    let mut blank = Probe::default();
    blank.file_name = file.name().rsplit(std::path::is_separator).next().unwrap_or_default().into();
    let mut probes = vec![blank; modules.entries.len()];
    let codes = modules.codes(process.container());
    let mut reader = process.read();
    let mut batch = EventBatch::default();
    let mut first_time = None;
    let mut seen = 0;
    loop {
        reader.next_batch(&mut batch, &mut Anomalies::default())?;
        first_time = first_time.or(batch.events.first().map(|event| event.time));
        for raw in &batch.events {
            if let Some(module) = codes.find(raw.code) {
                let at = At { location: Location(0), time: raw.time };
                let event = Event::new(at, at.location, raw.code, raw.tid, batch.payload(raw));
                modules.entries[module].factory.probe(&event, &mut probes[module]);
            }
        }
        seen += batch.events.len();
        let enough = probes.iter().any(|probe| probe.rank.is_some())
            || seen >= if one_of_several { EVENTS_TO_FIND_A_RANK } else { USUAL_EVENTS };
        if batch.events.is_empty() || enough && !probes.iter().any(|probe| probe.wants_more) {
            break;
        }
    }
    let ranked = probes.iter().find(|probe| probe.rank.is_some());
    let origin =
        probes.iter().map(|probe| probe.origin).find(|origin| *origin != Origin::default()).unwrap_or_default();
    let identity = probes.iter().map(|probe| &probe.identity).find(|identity| identity.id != 0);
    let identity = identity.cloned().unwrap_or_default();
    let rank = process.rank().or(ranked.and_then(|probe| probe.rank));
    let info = first_time.map(|first_time| ProcessInfo {
        file: file.name().clone(),
        // Ranks are known by their numbers.
        label: if rank.is_none() { identity.command.clone() } else { String::new() },
        rank,
        identity,
        group: ranked.map_or(0, |probe| probe.group),
        host: if origin.host == 0 { process.host().into() } else { format!("{:016x}", origin.host) },
        first_time,
        may_have_samples: probes.iter().any(|probe| probe.origin.run != 0),
        sync_time: probes.iter().find_map(|probe| probe.sync_time),
        origin,
        ending: probes.iter().find_map(|probe| probe.ending),
        unseen: probes.iter().map(|probe| probe.unseen).sum(),
        ..ProcessInfo::default()
    });
    Ok(info.map(|info| Findings { info, dialects: probes.iter().map(|probe| probe.dialect).collect() }))
}
