//! Finds the receive of each send of NCCL or Gloo.
//!
//! A profile names the peer by its rank in some group, or not at all. So the sends of one rank that name one peer form a
//! flow, and likewise its receives. Two flows are the two ends of one channel if they name each other as ranks of the
//! run. The others are paired where all their members overlap, if nothing else fits nearly as well.

use super::sequences::{self, Ends, Entry, Fit, Sequence};
use super::{Pairs, Run, Side, Stage};
use crate::profile::TrackId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::{Anomalies, Anomaly, Place};
use tracemill_sdk::{CollectivePart, Operation};

const UNPAIRED: Anomaly = Anomaly {
    kind: "unpaired_transfer",
    advice: "The other side of a send or a receive was not found, so nobody is blamed for the waiting in it. A few are usual at the edges of a profile. If there are many, give the files of all ranks, and profile with record_shapes=True.",
};

/// Where sends that name no peer overlap the receives of several ranks, one must end this soon after them, in nanoseconds,
/// and each other one this many times as late. A wrong guess would turn waiting into work.
const CLOSE_ENDS: i128 = 1_000_000;
const CLEARLY_FARTHER: i128 = 4;
/// Ends that are closer than this are as good as each other.
const SAME_END: i128 = 100_000;
/// The collectives are numbered from 1.
const FIRST_INSTANCE_OF_MESSAGES: u64 = 1 << 62;

/// One side of a message whose other side was found.
#[derive(Clone, Copy)]
pub struct Message {
    /// Unique in the run.
    pub request: u64,
    pub is_send: bool,
    pub is_kernel: bool,
    /// The position of the other side's process.
    pub peer: usize,
    pub tag: i32,
    pub bytes: u64,
    /// Set if it is carried by two kernels that have no other peer.
    pub ends_with_peer: Option<CollectivePart>,
}

/// Where one side of a message is among the events of its process.
#[derive(Clone, Copy)]
enum Carrier {
    Kernel(u32),
    Host { post: u32, completion: u32 },
}

struct Half {
    track: TrackId,
    time: i64,
    end: i64,
    side: Side,
    carrier: Carrier,
    /// It is carried by a kernel that has no other peer.
    has_one_peer: bool,
}

/// What the members of a flow have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    process: usize,
    /// Each of NCCL's channels has a stream, while any thread may use one of Gloo's.
    stream: Option<u32>,
    is_send: bool,
    own: Option<u32>,
    peer: Option<u32>,
    tag: Option<i32>,
}

struct Flow {
    address: Address,
    halves: Vec<Half>,
    sequence: Sequence,
}

/// A message is posted when its call starts, which may be long before Gloo's own slice does.
fn halves_of_gloo(run: &Run, index: usize) -> Vec<Half> {
    let transfers = &run.processes[index].transfers;
    let mut by_time = Vec::from_iter((0..).zip(transfers));
    by_time.sort_by_key(|(_, transfer)| (transfer.time, transfer.stage != Stage::Call));
    let mut latest_calls = FxHashMap::default();
    let mut halves = Vec::new();
    for (position, transfer) in by_time {
        let key = (transfer.track, transfer.side.is_send);
        match transfer.stage {
            Stage::Call => drop(latest_calls.insert(key, (position, transfer))),
            Stage::ForNccl => drop(latest_calls.remove(&key)),
            Stage::InGloo => {
                let (post, call) = latest_calls.remove(&key).unwrap_or((position, transfer));
                let side = Side { bytes: transfer.side.bytes, ..call.side };
                let carrier = Carrier::Host { post, completion: position };
                halves.push(Half {
                    track: transfer.track,
                    time: call.time,
                    end: transfer.end,
                    side,
                    carrier,
                    has_one_peer: false,
                });
            }
        }
    }
    halves
}

/// A batch of sends and receives is one kernel, which is launched after their calls.
fn halves_of_nccl(run: &Run, index: usize, kernels_of_messages: &mut FxHashSet<(usize, u32)>) -> Vec<Half> {
    let process = &run.processes[index];
    let mut calls = Vec::from_iter(process.transfers.iter().filter(|transfer| transfer.stage == Stage::ForNccl));
    calls.sort_by_key(|call| call.time);
    let kernels = (0..).zip(&process.collectives).filter(|(_, own)| own.is_kernel);
    let mut kernels =
        Vec::from_iter(kernels.filter(|(_, own)| matches!(own.operation, Operation::Alltoall | Operation::Other)));
    kernels.sort_by_key(|(_, kernel)| kernel.launched);
    let mut calls = calls.into_iter().peekable();
    let mut halves = Vec::new();
    for &(position, kernel) in &kernels {
        let mut sides = Vec::new();
        while let Some(call) = calls.next_if(|call| Some(call.time) <= kernel.launched) {
            sides.push(call.side);
        }
        // The kernel's own arguments are better, since they give ranks of the run.
        if let Some(side) = kernel.side.filter(|side| sides.is_empty() || (sides.len() == 1 && side.peer.is_some())) {
            sides = vec![side];
        }
        let has_one_peer = sides.iter().all(|side| side.peer == sides[0].peer);
        for side in sides {
            kernels_of_messages.insert((index, position));
            halves.push(Half {
                track: kernel.track,
                time: kernel.time,
                end: kernel.end,
                side,
                carrier: Carrier::Kernel(position),
                has_one_peer,
            });
        }
    }
    // On a stream of messages, a kernel that was launched before the profile began is no all-to-all either.
    let streams = FxHashSet::from_iter(halves.iter().map(|half| half.track));
    for (position, _) in
        kernels.into_iter().filter(|(_, kernel)| kernel.launched.is_none() && streams.contains(&kernel.track))
    {
        kernels_of_messages.insert((index, position));
    }
    halves
}

/// Gives each receive from any source its sender, where the sends to its rank that no other receive names are as many, and
/// in the order of their ends overlap them. `halves` is by process.
fn name_senders(run: &Run, halves: &mut [Vec<Half>]) {
    let mut sends_to = FxHashMap::<u32, Vec<(u32, Range<i128>, Option<i32>)>>::default();
    let on_wall_clock = |process: usize, half: &Half| {
        run.processes[process].wall_time(half.time)..run.processes[process].wall_time(half.end)
    };
    let ranks = run.order.iter().filter_map(|&process| Some((process, run.processes[process].info.rank?)));
    for (process, rank) in ranks.clone() {
        for half in halves[process].iter().filter(|half| half.side.is_send) {
            if let Some(peer) = half.side.peer {
                sends_to.entry(peer).or_default().push((rank, on_wall_clock(process, half), half.side.tag));
            }
        }
    }
    for (process, rank) in ranks {
        let receives = halves[process].iter_mut().filter(|half| !half.side.is_send);
        let (mut open, named): (Vec<_>, Vec<_>) = receives.partition(|half| half.side.peer.is_none());
        let named = FxHashSet::from_iter(named.iter().map(|half| (half.side.peer, half.side.tag)));
        let mut sends = sends_to.remove(&rank).unwrap_or_default();
        sends.retain(|&(sender, _, tag)| !named.contains(&(Some(sender), tag)));
        sends.sort_by_key(|(_, time, _)| time.end);
        open.sort_by_key(|half| half.end);
        let overlap = |(receive, (_, sent, _)): (&&mut Half, &(u32, Range<i128>, _))| {
            let received = on_wall_clock(process, receive);
            sent.start <= received.end && received.start <= sent.end
        };
        if open.len() == sends.len() && open.iter().zip(&sends).all(overlap) {
            for (receive, (sender, _, tag)) in open.into_iter().zip(sends) {
                receive.side = Side { peer: Some(sender), tag, ..receive.side };
            }
        }
    }
}

fn flows_of(run: &Run, index: usize, halves: Vec<Half>) -> impl Iterator<Item = Flow> {
    let mut by_address = BTreeMap::<Address, Vec<Half>>::new();
    for half in halves {
        let Side { is_send, own, peer, tag, .. } = half.side;
        let stream = matches!(half.carrier, Carrier::Kernel(_)).then_some(half.track.0);
        by_address.entry(Address { process: index, stream, is_send, own, peer, tag }).or_default().push(half);
    }
    let process = &run.processes[index];
    by_address.into_iter().map(move |(address, mut halves)| {
        halves.sort_by_key(|half| half.time);
        let entries = halves.iter().enumerate().map(|(position, half)| Entry {
            position,
            time: process.wall_time(half.time),
            end: process.wall_time(half.end),
            operation: Operation::Other,
            may_leave_early: false,
            size: None,
            number: None,
        });
        let ends = if address.stream.is_some() { Ends::MostlyTogether } else { Ends::Scattered };
        let sequence = Sequence { is_named: address.peer.is_some(), ends, entries: entries.collect() };
        Flow { address, halves, sequence }
    })
}

impl Address {
    /// Whether nothing that the two say rules out that one sends to the other.
    fn may_reach(&self, receiver: &Self) -> bool {
        let agree = |one: Option<u32>, other: Option<u32>| one.zip(other).is_none_or(|(one, other)| one == other);
        (self.process, self.stream) != (receiver.process, receiver.stream)
            && self.stream.is_some() == receiver.stream.is_some()
            && self.tag == receiver.tag
            && agree(self.own, receiver.peer)
            && agree(self.peer, receiver.own)
    }

    /// Its own rank and its peer's, if those may be ranks of the run.
    fn ranks_of_run(&self, run: &Run) -> Option<(u32, u32)> {
        let rank = run.processes[self.process].info.rank?;
        self.own.is_none_or(|own| own == rank).then_some((rank, self.peer?))
    }
}

/// A flow of sends and a flow of receives, by their positions, that fit.
struct Channel {
    sends: usize,
    receives: usize,
    fit: Fit,
}

impl Channel {
    /// How far apart the ends of its sends and its receives are.
    fn distance(&self) -> i128 {
        self.fit.difference.abs() + self.fit.deviation
    }
}

#[derive(Default)]
struct Channels {
    all: Vec<Channel>,
    taken: FxHashSet<usize>,
}

impl Channels {
    /// Takes those whose flows are still free, the ones with the closest ends first.
    fn take_best(&mut self, mut candidates: Vec<Channel>) {
        candidates.sort_by_key(Channel::distance);
        for channel in candidates {
            if !self.taken.contains(&channel.sends) && !self.taken.contains(&channel.receives) {
                self.taken.extend([channel.sends, channel.receives]);
                self.all.push(channel);
            }
        }
    }
}

fn channel_of(run: &mut Run, flows: &[Flow], sends: usize, receives: usize) -> Option<Channel> {
    let (sent, received) = (&flows[sends].sequence, &flows[receives].sequence);
    if !run.spend(1) || !flows[sends].address.may_reach(&flows[receives].address) {
        return None;
    }
    let may_search = run.spend(sent.shifts() + received.shifts());
    let fit = sequences::unshifted_fit(sent, received)
        .or_else(|| if may_search { sequences::best_fit(sent, received) } else { None })?;
    Some(Channel { sends, receives, fit })
}

fn find_channels(run: &mut Run, flows: &[Flow]) -> Vec<Channel> {
    let (sends, receives): (Vec<usize>, Vec<usize>) = (0..flows.len()).partition(|&flow| flows[flow].address.is_send);
    let mut receivers = BTreeMap::<(u32, u32), Vec<usize>>::new();
    for &flow in &receives {
        if let Some((own, peer)) = flows[flow].address.ranks_of_run(run) {
            receivers.entry((peer, own)).or_default().push(flow);
        }
    }
    let mut named = Vec::new();
    for &flow in &sends {
        let naming_it = flows[flow].address.ranks_of_run(run).and_then(|ranks| receivers.get(&ranks));
        for &other in naming_it.into_iter().flatten() {
            named.extend(channel_of(run, flows, flow, other));
        }
    }
    let mut channels = Channels::default();
    channels.take_best(named);

    let [sends, receives] =
        [sends, receives].map(|all| Vec::from_iter(all.into_iter().filter(|flow| !channels.taken.contains(flow))));
    let mut guessed = Vec::new();
    for &flow in &sends {
        let mut candidates = Vec::new();
        for &other in receives.iter().take(run.shifts_left) {
            candidates.extend(channel_of(run, flows, flow, other).filter(|channel| channel.fit.allows(0)));
        }
        candidates.sort_by_key(Channel::distance);
        let is_clear = match &candidates[..] {
            [best, rival, ..] => {
                best.distance() <= CLOSE_ENDS && rival.distance() > CLEARLY_FARTHER * best.distance().max(SAME_END)
            }
            _ => true,
        };
        guessed.extend(candidates.into_iter().next().filter(|_| is_clear));
    }
    channels.take_best(guessed);
    channels.all
}

/// Gives the processes and positions of the kernels that are no collectives.
pub fn pair(run: &mut Run, pairs: &mut [Pairs], anomalies: &mut Anomalies) -> FxHashSet<(usize, u32)> {
    let mut kernels_of_messages = FxHashSet::default();
    let mut halves = Vec::from_iter(pairs.iter().map(|_| Vec::new()));
    for &index in run.order {
        halves[index] = halves_of_gloo(run, index);
        halves[index].extend(halves_of_nccl(run, index, &mut kernels_of_messages));
    }
    name_senders(run, &mut halves);
    let mut unpaired = Vec::from_iter(halves.iter().map(|halves| halves.len() as u64));
    let mut flows = Vec::new();
    for &index in run.order {
        flows.extend(flows_of(run, index, std::mem::take(&mut halves[index])));
    }
    let mut request = 0;
    // The timeline matches the messages of one tag in order, so channels between two ranks that have no tag get one each.
    let mut untagged = FxHashMap::<(usize, usize), i32>::default();
    for Channel { sends, receives, fit } in find_channels(run, &flows) {
        let (sends, receives) = (&flows[sends], &flows[receives]);
        let tag = sends.address.tag.unwrap_or_else(|| {
            *untagged
                .entry((sends.address.process, receives.address.process))
                .and_modify(|count| *count += 1)
                .or_default()
        });
        for (sent, partner) in sends.halves.iter().zip(sequences::partners(&sends.sequence, &receives.sequence, &fit)) {
            let Some(partner) = partner else { continue };
            let received = &receives.halves[partner];
            let part = CollectivePart { instance: FIRST_INSTANCE_OF_MESSAGES + request, members: 2 };
            for (flow, half, other) in [(sends, sent, receives), (receives, received, sends)] {
                request += 1;
                let Address { process, is_send, stream, .. } = flow.address;
                let message = Message {
                    request,
                    is_send,
                    is_kernel: stream.is_some(),
                    peer: other.address.process,
                    tag,
                    bytes: sent.side.bytes,
                    ends_with_peer: (sent.has_one_peer && received.has_one_peer).then_some(part),
                };
                pairs[process].add(half.carrier, message);
                unpaired[process] -= 1;
            }
        }
    }
    for &process in run.order.iter().filter(|_| run.order.len() > 1) {
        anomalies.record(UNPAIRED, unpaired[process], &run.processes[process].info.file, Place::WholeFile);
    }
    kernels_of_messages
}

impl Pairs {
    fn add(&mut self, carrier: Carrier, message: Message) {
        match carrier {
            Carrier::Kernel(position) => self.of_kernels.entry(position).or_default().push(message),
            Carrier::Host { post, completion } => {
                self.posts.insert(post, message);
                self.completions.insert(completion, message);
            }
        }
    }
}
