//! What a descriptor leads to, as numbers that the process at the other end works out alike.
//!
//! A descriptor can be closed out of our sight, so what the kernel says is kept only for a moment: that it is a plain file,
//! or which pipe it is. Asking for the pipe each time would slow a pipeline by 2 to 3%.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::shared::identity::hash;
use crate::stream::process;
use crate::system::signals;
use crate::system::sockets::{self, Address, DescriptorKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In = 0,
    Out = 1,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    File,
    /// A call on it may wait, for something that we cannot name: a terminal, a timer or a datagram.
    Other,
    /// By direction.
    Channels([u64; 2]),
}

impl Identity {
    pub fn channel(self, direction: Direction) -> Option<u64> {
        match self {
            Self::Channels(channels) => Some(channels[direction as usize]),
            _ => None,
        }
    }
}

/// A hint holds the time at which it lapses, in units of about 17 ms. With the highest bit set, it holds the name of an
/// eventfd instead. Those all have one inode.
const TIME_SHIFT: u32 = 24;
const HINT_LIFE: u32 = 6;
const EVENTFD: u32 = 1 << 31;

static HINTS: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; 1 << 16];

/// A bit for each of those descriptors that was `/dev/null` or its like when the kernel was last asked.
static VOIDS: [AtomicU64; 1 << 10] = [const { AtomicU64::new(0) }; 1 << 10];

/// For the lowest descriptors: a pipe's channel, with the unit of time in which that holds in place of its lowest bits.
static PIPES: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
const UNIT_BITS: u64 = 0xffff;

#[inline]
fn known_pipe(descriptor: i32) -> Option<&'static AtomicU64> {
    PIPES.get(usize::try_from(descriptor).ok()?)
}

fn forget_pipe(descriptor: i32) {
    known_pipe(descriptor).inspect(|pipe| pipe.store(0, Relaxed));
}

#[inline]
fn hint(descriptor: i32) -> Option<&'static AtomicU32> {
    HINTS.get(usize::try_from(descriptor).ok()?)
}

#[inline]
fn in_units(time: u64) -> u32 {
    (time >> TIME_SHIFT) as u32 & !EVENTFD
}

#[inline]
pub fn may_be_channel(descriptor: i32, now: u64) -> bool {
    hint(descriptor).is_none_or(|hint| !(1..=HINT_LIFE).contains(&hint.load(Relaxed).wrapping_sub(in_units(now))))
}

/// Whether it was a plain file when the kernel was last asked, and has not been seen to be closed since.
#[inline]
fn was_file(descriptor: i32) -> bool {
    hint(descriptor).is_some_and(|hint| (1..EVENTFD).contains(&hint.load(Relaxed)))
}

#[inline]
pub fn stores_bytes(descriptor: i32) -> bool {
    was_file(descriptor) && VOIDS[descriptor as usize / 64].load(Relaxed) >> (descriptor % 64) & 1 == 0
}

fn note_void(descriptor: i32, is_void: bool) {
    let Some(word) = VOIDS.get(descriptor as usize / 64) else { return };
    let bit = 1 << (descriptor % 64);
    _ = if is_void { word.fetch_or(bit, Relaxed) } else { word.fetch_and(!bit, Relaxed) };
}

pub fn forget(descriptor: i32) {
    forget_pipe(descriptor);
    // A loop that closes every descriptor must not touch all the table's pages.
    if let Some(hint) = hint(descriptor).filter(|hint| hint.load(Relaxed) != 0) {
        hint.store(0, Relaxed);
    }
}

pub fn copy(old: i32, new: i32) {
    forget_pipe(new);
    if let Some(of_new) = hint(new) {
        of_new.store(hint(old).map_or(0, |of_old| of_old.load(Relaxed)), Relaxed);
    }
}

/// A forked child inherits the name with the descriptor.
pub fn note_eventfd(descriptor: i32) {
    forget_pipe(descriptor);
    if let Some(hint) = hint(descriptor) {
        hint.store(EVENTFD | of_words([process::pid(), process::now()]) as u32, Relaxed);
    }
}

fn of_words<const N: usize>(words: [u64; N]) -> u64 {
    hash(&[words.map(u64::to_le_bytes).as_flattened()])
}

/// The places in the session's table where a socket's peer may be noted.
fn places_of(inode: u64) -> impl Iterator<Item = &'static AtomicU64> + Clone {
    let peers = process::session().map_or(&[][..], |session| &session.socket_peers.0);
    (0..4).filter_map(move |step| peers.get((of_words([inode]) as usize).wrapping_add(step) % peers.len().max(1)))
}

/// The two sockets of a pair have no addresses, and may be handed to any process.
pub fn note_pair(pair: [i32; 2]) {
    let inodes = signals::announced(|| pair.map(|socket| sockets::describe(socket).map(|status| status.inode)));
    let [Some(first), Some(second)] = inodes else { return };
    for [own, peer] in [[first, second], [second, first]] {
        let entry = own << 32 | peer & u64::from(u32::MAX);
        let is_placed = places_of(own).any(|place| place.compare_exchange(0, entry, Relaxed, Relaxed).is_ok());
        // Inodes count up, so the lowest is the oldest.
        if let Some(oldest) = places_of(own).min_by_key(|place| place.load(Relaxed)).filter(|_| !is_placed) {
            oldest.store(entry, Relaxed);
        }
    }
}

fn between(own: u64, peer: u64) -> Identity {
    Identity::Channels([of_words([peer, own]), of_words([own, peer])])
}

fn both_ways(channel: u64) -> Identity {
    Identity::Channels([channel; 2])
}

/// A listener may be bound to any of the host's addresses, so it is known by its port.
fn listener(address: &Address) -> Option<u64> {
    address.port().or(address.path()).map(|name| hash(&[b"listener", name]))
}

/// # Safety
/// The kernel has just accepted this address.
pub unsafe fn listener_at(address: usize, length: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    listener(&unsafe { Address::copied_from(address, length) })
}

fn of_socket(socket: i32, inode: u64) -> Option<Identity> {
    let own = Address::of(socket)?;
    let Some(peer) = Address::of_peer(socket) else {
        return listener(&own).filter(|_| sockets::is_listening(socket)).map(both_ways);
    };
    if let (Some(own_port), Some(peer_port)) = (own.port(), peer.port()) {
        return Some(between(hash(&[own.host(), own_port]), hash(&[peer.host(), peer_port])));
    }
    // A connection between Unix sockets is known by the listener's path and the client's process.
    match (own.path(), peer.path()) {
        (Some(path), None) => Some(between(hash(&[path]), sockets::peer_process(socket)?)),
        (None, Some(path)) => Some(between(process::pid(), hash(&[path]))),
        (Some(own), Some(peer)) => Some(between(hash(&[own]), hash(&[peer]))),
        (None, None) => {
            let own = inode & u64::from(u32::MAX);
            let entry = places_of(inode).map(|place| place.load(Relaxed)).find(|entry| entry >> 32 == own)?;
            Some(between(own, entry & u64::from(u32::MAX)))
        }
    }
}

pub fn of(descriptor: i32, now: u64) -> Identity {
    let unit = u64::from(in_units(now)) & UNIT_BITS;
    let known = known_pipe(descriptor).map_or(0, |pipe| pipe.load(Relaxed));
    if known != 0 && known & UNIT_BITS == unit {
        return both_ways(known & !UNIT_BITS);
    }
    let hinted = hint(descriptor).map_or(0, |hint| hint.load(Relaxed));
    let identity = signals::announced(|| {
        let status = sockets::describe(descriptor)?;
        note_void(descriptor, matches!(status.kind, DescriptorKind::Void));
        Some(match status.kind {
            DescriptorKind::File | DescriptorKind::Void => Identity::File,
            DescriptorKind::Pipe => {
                let channel = of_words([status.device, status.inode]) & !UNIT_BITS;
                known_pipe(descriptor).inspect(|pipe| pipe.store(channel | unit, Relaxed));
                both_ways(channel)
            }
            DescriptorKind::Socket => of_socket(descriptor, status.inode).unwrap_or(Identity::Other),
            DescriptorKind::Anonymous if hinted & EVENTFD != 0 => both_ways(of_words([hinted.into()])),
            DescriptorKind::Anonymous | DescriptorKind::Device => Identity::Other,
        })
    });
    match (identity, hint(descriptor)) {
        (Some(Identity::Channels(_) | Identity::Other), _) if was_file(descriptor) => forget(descriptor),
        (Some(Identity::File), Some(hint)) => hint.store((in_units(now) + HINT_LIFE) & !EVENTFD, Relaxed),
        _ => {}
    }
    identity.unwrap_or(Identity::File)
}

/// Visits the open descriptors among the lowest, where a program's pipes to its parent and its peers are.
pub fn for_each_open(mut visit: impl FnMut(i32)) {
    for first in (0..256).step_by(sockets::ASKED_AT_ONCE) {
        let open = signals::announced(|| sockets::open_from(first));
        if open == 0 {
            return;
        }
        (0..sockets::ASKED_AT_ONCE as i32).filter(|bit| open >> bit & 1 != 0).for_each(|bit| visit(first + bit));
    }
}
