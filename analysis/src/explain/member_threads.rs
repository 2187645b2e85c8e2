//! The threads in one set of culprits, and which of them are dormant.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tracemill_sdk::Nanos;

/// So many members are found sooner by looking at each.
const FEW: usize = 16;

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
    all: Vec<(u32, Option<u32>)>,
    /// In `all`. It is empty until there are more than a few.
    positions: FxHashMap<u32, u32>,
    /// Most sets have one member.
    dormant: SmallVec<[Dormant; 1]>,
}

impl MemberThreads {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.all.iter().map(|&(thread, _)| thread)
    }

    #[inline]
    pub fn dormant(&self) -> &[Dormant] {
        &self.dormant
    }

    #[inline]
    fn position(&self, thread: u32) -> Option<usize> {
        if self.positions.is_empty() {
            self.all.iter().position(|&(member, _)| member == thread)
        } else {
            self.positions.get(&thread).map(|&position| position as usize)
        }
    }

    #[inline]
    fn set_dormant_at(&mut self, thread: u32, place: Option<u32>) {
        if let Some(position) = self.position(thread) {
            self.all[position].1 = place;
        }
    }

    /// A new member is dormant. It gives `false` if the thread was a member already.
    #[inline]
    pub fn add(&mut self, thread: u32, since: Nanos) -> bool {
        if self.position(thread).is_some() {
            return false;
        }
        self.all.push((thread, Some(self.dormant.len() as u32)));
        self.dormant.push(Dormant { thread, since });
        if self.all.len() > FEW || !self.positions.is_empty() {
            for position in self.positions.len()..self.all.len() {
                self.positions.insert(self.all[position].0, position as u32);
            }
        }
        true
    }

    /// It gives `None` if the thread was no member.
    #[inline]
    pub fn remove(&mut self, thread: u32) -> Option<Standing> {
        let position = self.position(thread)?;
        let (_, place) = self.all.swap_remove(position);
        if !self.positions.is_empty() {
            self.positions.remove(&thread);
            self.positions.extend(self.all.get(position).map(|&(moved, _)| (moved, position as u32)));
        }
        let Some(place) = place else { return Some(Standing::Active) };
        self.dormant.swap_remove(place as usize);
        if let Some(moved) = self.dormant.get(place as usize) {
            self.set_dormant_at(moved.thread, Some(place));
        }
        Some(Standing::Dormant)
    }

    /// The thread must be an active member.
    pub fn make_dormant(&mut self, thread: u32, since: Nanos) {
        self.set_dormant_at(thread, Some(self.dormant.len() as u32));
        self.dormant.push(Dormant { thread, since });
    }

    #[inline]
    pub fn activate_one(&mut self) -> Option<Dormant> {
        let member = self.dormant.pop()?;
        self.set_dormant_at(member.thread, None);
        Some(member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn behaves_as_a_map_from_members_to_their_standing() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut members = MemberThreads::default();
        let mut is_dormant = BTreeMap::new();
        for step in 0..20_000 {
            let thread = random.u32(..3 * FEW as u32);
            let grows = step / 500 % 2 == 0;
            if grows && random.bool() {
                assert_eq!(members.add(thread, 0), !is_dormant.contains_key(&thread));
                is_dormant.entry(thread).or_insert(true);
            } else if random.u8(..4) > 0 {
                assert_eq!(
                    members.remove(thread).map(|standing| standing == Standing::Dormant),
                    is_dormant.remove(&thread)
                );
            } else if is_dormant.get(&thread) == Some(&false) {
                members.make_dormant(thread, 0);
                is_dormant.insert(thread, true);
            } else if let Some(woken) = members.activate_one() {
                assert_eq!(is_dormant.insert(woken.thread, false), Some(true));
            }
            assert_eq!(members.iter().count(), is_dormant.len());
            assert_eq!(members.dormant().len(), is_dormant.values().filter(|&&dormant| dormant).count());
        }
    }
}
