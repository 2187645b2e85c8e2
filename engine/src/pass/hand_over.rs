//! Hands the records of a pass to another thread, with what its catalog gains on the way.

use crate::team::joined;
use anyhow::{Result, anyhow};
use std::mem::MaybeUninit;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use tracemill_model::{Catalog, LocationInfo, Record};
use tracemill_sdk::Location;
use tracemill_timeline::Consumer;

/// The batch after a long hold is large, and its vector must not stay in use.
const KEPT_CAPACITY: usize = 1 << 15;
const BATCHES_IN_FLIGHT: usize = 6;

/// Runs a pass whose records reach a consumer, on a thread of its own if there is one to spare.
pub fn feed<T>(
    consumer: &mut (dyn Consumer + Send),
    has_spare_thread: bool,
    pass: impl FnOnce(&mut dyn Consumer) -> Result<T>,
) -> Result<T> {
    if !has_spare_thread {
        return pass(consumer);
    }
    let (send, receive) = sync_channel::<Batch>(BATCHES_IN_FLIGHT);
    let (give_back, emptied) = channel();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let mut catalog = Catalog::default();
            for batch in receive {
                let mut records = batch.update(&mut catalog);
                consumer.consume(&catalog, &[], &mut records)?;
                records.shrink_to(KEPT_CAPACITY);
                // The pass may be over, and need no more vectors.
                let _ = give_back.send(records);
            }
            anyhow::Ok(())
        });
        let outcome = pass(&mut BatchSender { send, emptied, sent: [0; 7] });
        joined(worker)?;
        outcome
    })
}

/// With the records comes what the catalog has gained since the last batch.
struct Batch {
    records: Vec<Record>,
    added: Catalog,
    revised: Vec<(Location, LocationInfo)>,
}

impl Batch {
    fn update(self, catalog: &mut Catalog) -> Vec<Record> {
        let Catalog { locations, states, counters, names, communicators, locks, paths, has_boxes, awaits_matches } =
            self.added;
        catalog.locations.extend(locations);
        catalog.states.extend(states);
        catalog.counters.extend(counters);
        catalog.names.extend(names);
        catalog.communicators.extend(communicators);
        catalog.locks.extend(locks);
        catalog.paths.extend(paths);
        (catalog.has_boxes, catalog.awaits_matches) = (has_boxes, awaits_matches);
        self.revised.into_iter().for_each(|(location, info)| catalog.locations[location.index()] = info);
        self.records
    }
}

struct BatchSender {
    send: SyncSender<Batch>,
    emptied: Receiver<Vec<Record>>,
    /// How much of each list of the catalog has been sent.
    sent: [usize; 7],
}

impl Consumer for BatchSender {
    fn consume(&mut self, catalog: &Catalog, revised: &[Location], records: &mut Vec<Record>) -> Result<()> {
        fn unsent<T: Clone>(all: &[T], sent: &mut usize) -> Vec<T> {
            all[std::mem::replace(sent, all.len())..].to_vec()
        }
        let [locations, states, counters, names, communicators, locks, paths] = &mut self.sent;
        let revised = revised.iter().filter(|location| location.index() < *locations);
        let revised = revised.map(|&location| (location, catalog[location].clone())).collect();
        let added = Catalog {
            locations: unsent(&catalog.locations, locations),
            states: unsent(&catalog.states, states),
            counters: unsent(&catalog.counters, counters),
            names: unsent(&catalog.names, names),
            communicators: unsent(&catalog.communicators, communicators),
            locks: unsent(&catalog.locks, locks),
            paths: unsent(&catalog.paths, paths),
            has_boxes: catalog.has_boxes,
            awaits_matches: catalog.awaits_matches,
        };
        let mut emptied = self.emptied.try_recv().unwrap_or_default();
        // It is still in the other core's cache. If that is far, one sweep fetches it much sooner than record after record.
        emptied.spare_capacity_mut().iter_mut().take(records.len()).for_each(|room| *room = MaybeUninit::zeroed());
        let records = std::mem::replace(records, emptied);
        self.send.send(Batch { records, added, revised }).map_err(|_| anyhow!("the writer stopped"))
    }
}
