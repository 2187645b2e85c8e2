//! What the receives of `MPI_Irecv` got, where EZTrace 2.0 does not say.
//!
//! It records that a receive is posted, but neither its envelope nor its completion. A first reading
//! finds the ranks where both follow from the rest:
//!
//! ```text
//! the sender     Send(1)      Send(2)     all that no MPI_Recv took came from this one thread
//! the receiver   Irecv  Wait  Irecv  Wait every request is waited for before more are posted
//! ```

use super::archive::{Archive, Recorder, Source};
use crate::roles::{self, Role};
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_formats::otf2::codes::event::*;

/// A run with more is not paired, so that memory does not follow its length.
const MOST_CHANNELS: usize = 1 << 17;

pub enum PostedReceives {
    /// The archive has their completions, or none is posted.
    Recorded,
    /// By the id of the location that posts. The receives of the others cannot be paired.
    Inferred(FxHashMap<u64, Pairing>),
}

/// A location's n-th posted receive gets the n-th of these messages.
pub struct Pairing {
    /// Positions in [`Archive::sources`].
    process: usize,
    source: usize,
    pub sender_rank: u32,
    /// The first three fields of the sends: the receiver, the communicator and the tag.
    envelopes: FxHashSet<[u64; 3]>,
}

impl Pairing {
    /// The communicator and the tag of each message, in order.
    pub fn messages<'a>(&'a self, archive: &'a Archive) -> impl Iterator<Item = (u64, u64)> {
        let events = archive.events(&archive.sources[self.process][self.source]).remaining();
        events.filter_map(|(id, [receiver, comm, tag, ..], _)| {
            (matches!(id, SEND | ISEND) && self.envelopes.contains(&[receiver, comm, tag])).then_some((comm, tag))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Channel {
    from: u32,
    to: u32,
    comm: u64,
    tag: u64,
}

#[derive(Default)]
struct Traffic {
    sent: u64,
    /// By blocking receives.
    received: u64,
    /// At most two are kept, since a second already rules a pairing out.
    senders: Vec<Sender>,
}

/// A location that sends on a channel, with the fields of [`Pairing`].
#[derive(Clone, Copy, PartialEq)]
struct Sender {
    process: usize,
    source: usize,
    envelope: [u64; 3],
}

/// The requests of one location, and the calls that wait for them.
#[derive(Default)]
struct Requests {
    posted_receives: u64,
    open: u64,
    waits: u64,
    waits_for_all: u64,
    is_uncertain: bool,
}

impl Requests {
    /// The waits since the last post, if there were any, must have completed all that was open.
    fn end_waits(&mut self) {
        let calls = self.waits + self.waits_for_all;
        if calls > 0 {
            self.is_uncertain |= calls > self.open || (calls < self.open && self.waits_for_all == 0);
            self.open = 0;
            self.waits = 0;
            self.waits_for_all = 0;
        }
    }

    fn post(&mut self) {
        self.end_waits();
        self.open += 1;
    }
}

#[derive(Clone, Copy)]
enum Call {
    Wait,
    WaitForAll,
    /// It makes or ends requests in a way that leaves no record.
    Unfollowed,
    Other,
}

fn call_named(name: &str) -> Call {
    let Some(call) = roles::mpi_call(name) else { return Call::Other };
    let (_, role) = roles::by_name(name);
    match (role, call.as_str()) {
        (Role::RequestWait { all: false }, _) => Call::Wait,
        (Role::RequestWait { all: true }, _) => Call::WaitForAll,
        (_, "isend" | "issend" | "ibsend" | "irsend" | "irecv" | "iprobe" | "bsend") => Call::Other,
        (_, call) if call.starts_with("init") => Call::Other,
        (_, "waitany" | "waitsome" | "cancel") => Call::Unfollowed,
        _ if roles::never_waits(name) => Call::Unfollowed,
        _ => Call::Other,
    }
}

struct Survey<'a> {
    archive: &'a Archive,
    calls: FxHashMap<u64, Call>,
    /// The rank in the run of each member of a communicator.
    members: FxHashMap<u64, Vec<u32>>,
    channels: FxHashMap<Channel, Traffic>,
    has_completions: bool,
}

impl Survey<'_> {
    fn traffic(&mut self, sends: bool, own: u32, [peer, comm, tag]: [u64; 3]) -> Option<&mut Traffic> {
        let members = self.members.entry(comm).or_insert_with(|| {
            let group = self.archive.definitions.comms.get(&comm).filter(|comm| comm.groups.len() == 1);
            let (ranks, _) =
                group.and_then(|comm| self.archive.ranks_of_group(comm.groups[0], own)).unwrap_or_default();
            ranks
        });
        let peer = *members.get(usize::try_from(peer).ok()?)?;
        let (from, to) = if sends { (own, peer) } else { (peer, own) };
        (self.channels.len() < MOST_CHANNELS).then(|| self.channels.entry(Channel { from, to, comm, tag }).or_default())
    }

    fn read(&mut self, rank: u32, (process, index): (usize, usize), source: &Source) -> Requests {
        let mut requests = Requests::default();
        for (id, [first, second, third, ..], _) in self.archive.events(source).remaining() {
            let envelope = [first, second, third];
            match id {
                SEND | ISEND => {
                    if id == ISEND {
                        requests.post();
                    }
                    let Some(traffic) = self.traffic(true, rank, envelope) else { continue };
                    traffic.sent += 1;
                    let sender = Sender { process, source: index, envelope };
                    if traffic.senders.last() != Some(&sender) && traffic.senders.len() < 2 {
                        traffic.senders.push(sender);
                    }
                }
                RECV => match self.traffic(false, rank, envelope) {
                    Some(traffic) => traffic.received += 1,
                    None => requests.is_uncertain = true,
                },
                IRECV_REQUEST => {
                    requests.post();
                    requests.posted_receives += 1;
                }
                IRECV => self.has_completions = true,
                ENTER => match self.calls.get(&first) {
                    Some(Call::Wait) => requests.waits += 1,
                    Some(Call::WaitForAll) => requests.waits_for_all += 1,
                    Some(Call::Unfollowed) => requests.is_uncertain = true,
                    _ => {}
                },
                _ => {}
            }
        }
        requests.end_waits();
        requests
    }
}

/// `left_over` has the channels into a rank that hold more than its blocking receives took.
fn pairing(left_over: &[(&Channel, &Traffic)], posted_receives: u64) -> Option<Pairing> {
    let &(channel, traffic) = left_over.first()?;
    let Sender { process, source, .. } = *traffic.senders.first()?;
    let is_certain = |(_, traffic): &(&Channel, &Traffic)| {
        let from_one_thread =
            matches!(traffic.senders[..], [sender] if sender.process == process && sender.source == source);
        // Among several channels, nothing tells which of a shared one's messages the blocking receives took.
        from_one_thread && (traffic.received == 0 || left_over.len() == 1)
    };
    let messages: u64 = left_over.iter().map(|(_, traffic)| traffic.sent - traffic.received).sum();
    (messages == posted_receives && left_over.iter().all(is_certain)).then(|| Pairing {
        process,
        source,
        sender_rank: channel.from,
        envelopes: left_over.iter().map(|(_, traffic)| traffic.senders[0].envelope).collect(),
    })
}

impl PostedReceives {
    pub fn of(archive: &Archive) -> Self {
        let definitions = &archive.definitions;
        let names = || definitions.regions.keys().map(|&region| (region, definitions.region_name(region)));
        let posts = |(_, name)| roles::mpi_call(name).is_some_and(|call| call == "irecv");
        if archive.recorder != Recorder::Eztrace || !names().any(posts) {
            return Self::Recorded;
        }
        let mut survey = Survey {
            archive,
            calls: names().map(|(region, name)| (region, call_named(name))).collect(),
            members: FxHashMap::default(),
            channels: FxHashMap::default(),
            has_completions: false,
        };
        let mut receivers = Vec::new();
        for (process, (sources, info)) in archive.sources.iter().zip(&archive.processes).enumerate() {
            let rank = info.rank.unwrap_or(0);
            let read = |(index, source)| (source, survey.read(rank, (process, index), source));
            let mut posting = Vec::from_iter(sources.iter().enumerate().map(read));
            posting.retain(|(_, requests)| requests.posted_receives > 0);
            if let [(source, Requests { posted_receives, is_uncertain: false, .. })] = posting[..] {
                receivers.push((rank, source.id, posted_receives));
            }
        }
        if survey.has_completions {
            return Self::Recorded;
        } else if survey.channels.len() >= MOST_CHANNELS {
            receivers.clear();
        }
        let mut left_over = FxHashMap::<u32, Vec<_>>::default();
        for (channel, traffic) in survey.channels.iter().filter(|(_, traffic)| traffic.sent > traffic.received) {
            left_over.entry(channel.to).or_default().push((channel, traffic));
        }
        let paired = |(rank, location, posted)| Some((location, pairing(left_over.get(&rank)?, posted)?));
        Self::Inferred(receivers.into_iter().filter_map(paired).collect())
    }
}
