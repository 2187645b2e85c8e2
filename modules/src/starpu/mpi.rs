//! StarPU-MPI: the barrier that relates the ranks' clocks, and the transfers between ranks.

use super::codes::*;
use tracemill_sdk::*;

/// No MPI job is larger, so a larger size is damage.
const MOST_RANKS: u64 = 1 << 24;

pub fn probe(event: &Event, probe: &mut Probe) {
    if matches!(event.code, COMMUNICATION_STARTS | CLOCK_BARRIER_PASSED) {
        probe.rank = event.params().i32().and_then(|rank| rank.try_into().ok()).or(probe.rank);
    }
    if event.code == CLOCK_BARRIER_PASSED {
        probe.sync_time.get_or_insert(event.at.time);
    }
}

#[derive(Default)]
pub struct Transfers {
    /// Where they are drawn: a device, since the thread that makes them is not one to keep busy.
    endpoint: Option<(Location, Communicator)>,
    /// The state of the barrier, while the rank is in it.
    barrier: Option<State>,
}

impl Transfers {
    /// Gives `None` for an event that is too short.
    pub fn handle(&mut self, event: &Event, params: &[u64], timeline: &mut dyn Timeline) -> Option<()> {
        match (event.code, params) {
            (COMMUNICATION_STARTS, &[_rank, size, ..]) => self.start(event, size, timeline),
            (CLOCK_BARRIER_PASSED, &[_rank, size, ..]) => {
                self.start(event, size, timeline);
                self.end_barrier(event.at.time, timeline);
            }
            // Release 1.4 puts the kind of send first.
            (SEND_POSTED, &[peer, tag, bytes, _, _] | &[_, peer, tag, bytes, _, _, ..]) => {
                let send = |envelope| Fact::Send { request: None, envelope, bytes, stamped_late: true };
                self.report(event, peer, tag, send, timeline);
            }
            (RECEIVE_COMPLETED, &[peer, tag, ..]) => {
                let receive = |envelope| Fact::Complete { request: None, received: Some(envelope) };
                self.report(event, peer, tag, receive, timeline);
            }
            (COMMUNICATION_STARTS | CLOCK_BARRIER_PASSED | SEND_POSTED | RECEIVE_COMPLETED, _) => return None,
            _ => {}
        }
        Some(())
    }

    /// Only the end of the barrier is recorded. It is entered after the start of communication.
    fn start(&mut self, event: &Event, size: u64, timeline: &mut dyn Timeline) {
        if self.endpoint.is_some() || !(1..=MOST_RANKS).contains(&size) {
            return;
        }
        let location = timeline.location(event.process, LocationKind::Device, "MPI");
        let communicator = timeline.communicator("MPI_COMM_WORLD", &Vec::from_iter(0..size as u32));
        self.endpoint = Some((location, communicator));
        let at = event.at.on(location);
        let state = timeline.state(&StateSpec::new("Synchronizing clocks", Class::Runtime).background());
        self.barrier = Some(state);
        timeline.push(at, state);
        timeline.fact(at, Fact::Collective { communicator, operation: Operation::Barrier, root: None, bytes: 0 });
    }

    pub fn end_barrier(&mut self, time: Nanos, timeline: &mut dyn Timeline) {
        if let Some(((location, _), state)) = self.endpoint.zip(self.barrier.take()) {
            timeline.leave(At { location, time }, state);
        }
    }

    fn report(&self, event: &Event, peer: u64, tag: u64, fact: impl Fn(Envelope) -> Fact, timeline: &mut dyn Timeline) {
        let Some((location, communicator)) = self.endpoint else { return };
        let envelope = Envelope { communicator, peer: u32::try_from(peer as i32).ok(), tag: Some(tag as i32) };
        timeline.fact(event.at.on(location), fact(envelope));
    }
}
