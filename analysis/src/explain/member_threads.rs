//! The threads in one set of culprits, and which of them are dormant.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tracemill_sdk::Nanos;

#[derive(Clone, Copy)]
pub struct Dormant {
    pub thread: u32,
    pub since: Nanos,
}

#[derive(PartialEq)]
pub enum Standing {
    Active,
    Dormant,
}

#[derive(Default)]
pub struct MemberThreads {
    /// Each with its position in `dormant`, if it has one. Their order depends only on who joined and left, so that a
    /// wait has the same releaser whether or not blame is worked out.
    all: IndexMap<u32, Option<u32>, FxBuildHasher>,
    /// Most sets have one member.
    dormant: SmallVec<[Dormant; 1]>,
}

impl MemberThreads {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.all.keys().copied()
    }

    #[inline]
    pub fn dormant(&self) -> &[Dormant] {
        &self.dormant
    }

    /// A new member is dormant. It gives `false` if the thread was a member already.
    #[inline]
    pub fn add(&mut self, thread: u32, since: Nanos) -> bool {
        let Entry::Vacant(entry) = self.all.entry(thread) else { return false };
        entry.insert(Some(self.dormant.len() as u32));
        self.dormant.push(Dormant { thread, since });
        true
    }

    /// It gives `None` if the thread was no member.
    #[inline]
    pub fn remove(&mut self, thread: u32) -> Option<Standing> {
        let Some(position) = self.all.swap_remove(&thread)? else { return Some(Standing::Active) };
        self.dormant.swap_remove(position as usize);
        if let Some(moved) = self.dormant.get(position as usize) {
            self.all[&moved.thread] = Some(position);
        }
        Some(Standing::Dormant)
    }

    /// The thread must be an active member.
    pub fn make_dormant(&mut self, thread: u32, since: Nanos) {
        self.all[&thread] = Some(self.dormant.len() as u32);
        self.dormant.push(Dormant { thread, since });
    }

    #[inline]
    pub fn activate_one(&mut self) -> Option<Dormant> {
        let member = self.dormant.pop()?;
        self.all[&member.thread] = None;
        Some(member)
    }
}
