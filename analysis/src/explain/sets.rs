//! Every wait is for a set of culprits, whose members share the blame equally.
//!
//! A set keeps what one member has been charged since it was made. A member remembers that
//! figure, and takes the growth only when its own context changes. So an event costs the same at a
//! barrier of 4,096 as at one of 4. While nobody waits for a set, or reads its blame, its members are
//! dormant and cost nothing: a thread can hold any number of locks.

use super::accounts::{AccountId, Accounts, FRACTION_BITS, Site};
use super::items::{ItemId, Items};
use super::member_threads::MemberThreads;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::ops::{Add, AddAssign, Mul, Sub};
use tracemill_model::{Culprit, PathId, WaitKind};
use tracemill_sdk::Nanos;

/// A position in [`Sets::all`], which is used again once the set is closed.
pub type SetId = u32;

/// A number of waiters, or of parts of waiters.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Waiters {
    pub all: f64,
    /// Those of them that are [held up](is_held_up).
    pub held_up: f64,
}

impl Waiters {
    /// A waiter whose wait does not count still passes on the blame of those who wait for it, but adds none.
    pub fn one(kind: WaitKind, counts: bool) -> Self {
        Self { all: f64::from(u8::from(counts)), held_up: f64::from(u8::from(counts && is_held_up(kind))) }
    }
}

/// The cause of such a wait is what its culprits do meanwhile, and not what made them late.
pub fn is_held_up(kind: WaitKind) -> bool {
    matches!(kind, WaitKind::Lock | WaitKind::Device | WaitKind::IdleDevice)
}

impl Add for Waiters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { all: self.all + other.all, held_up: self.held_up + other.held_up }
    }
}

impl AddAssign for Waiters {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Waiters {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { all: self.all - other.all, held_up: self.held_up - other.held_up }
    }
}

impl Mul<f64> for Waiters {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { all: self.all * factor, held_up: self.held_up * factor }
    }
}

/// What one member has been charged.
#[derive(Clone, Copy, Default)]
struct Charges {
    /// From its own waiters, and from those who wait for them: all of those, and the ones whose direct blame comes here.
    direct: u128,
    indirect: u128,
    passed_directly: u128,
    held_up: f64,
}

#[derive(Default)]
pub struct Set {
    /// `None` for the several culprits of one frame.
    pub name: Option<Culprit>,
    pub waiters: u32,
    /// Those of them whose waits count.
    pub counted: Waiters,
    pub members: u32,
    pub threads: MemberThreads,
    /// One of those has had no state of its own. All that is known of such a thread is how long others wait for it.
    pub has_unseen_member: bool,
    /// Once for each of its members that stands for an unknown culprit.
    pub unknown: Vec<Membership>,
    /// When it last stopped being empty.
    pub filled_at: Nanos,
    /// Its waiters that are active members of other sets.
    pub awaited_waiters: IndexSet<u32, FxBuildHasher>,
    /// What its waiters pass on from those who wait for them.
    pub passed_on: Waiters,
    pub passed_on_directly: Waiters,
    /// Of its latest waiter.
    pub site: Option<Site>,
    /// How long it has had both waiters and members.
    pub blocked: Nanos,
    since: Nanos,
    charges: Charges,
    most_waiters: f64,
}

impl Set {
    /// How many threads each member holds up at a lock or a device, directly or not.
    pub fn held_up_by_each(&self) -> f64 {
        (self.counted.held_up + self.passed_on.held_up) / f64::from(self.members)
    }

    fn add_charges(&mut self, elapsed: Nanos) {
        let owed = (u128::from(elapsed) * u128::from(self.counted.all as u32)) << FRACTION_BITS;
        self.charges.direct += match (self.members, u64::try_from(owed)) {
            (1, _) => owed,
            (members, Ok(small)) => (small / u64::from(members)).into(),
            (members, Err(_)) => owed / u128::from(members),
        };
        if self.passed_on.all > 0.0 {
            self.charges.indirect += fixed_point(elapsed as f64 * self.passed_on.all / f64::from(self.members));
        }
        if self.passed_on_directly.all > 0.0 {
            self.charges.passed_directly +=
                fixed_point(elapsed as f64 * self.passed_on_directly.all / f64::from(self.members));
        }
        self.charges.held_up += elapsed as f64 * self.held_up_by_each();
        self.most_waiters = self.most_waiters.max(self.counted.all + self.passed_on.all);
    }
}

/// A member's place in a set, as of the last time that it was charged.
#[derive(Clone, Copy)]
pub struct Membership {
    pub set: SetId,
    since: Nanos,
    charges: Charges,
}

/// Who takes a member's share.
#[derive(Clone, Copy)]
pub struct ChargedTo {
    pub account: AccountId,
    pub item: ItemId,
    /// One that is itself waiting passes that part on.
    pub is_root_cause: bool,
    /// One whose wait does not count passes that on too.
    pub is_direct_cause: bool,
}

#[derive(Default)]
pub struct Sets {
    pub all: Vec<Set>,
    free: Vec<SetId>,
}

impl Sets {
    pub fn open(&mut self, name: Option<Culprit>, now: Nanos) -> SetId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.all.push(Set::default());
            self.all.len() as SetId - 1
        });
        // Its lists are empty, and keep their memory.
        let set = &mut self.all[id as usize];
        set.name = name;
        set.passed_on = Waiters::default();
        set.passed_on_directly = Waiters::default();
        set.site = None;
        set.has_unseen_member = false;
        set.blocked = 0;
        set.since = now;
        set.charges = Charges::default();
        set.most_waiters = 0.0;
        id
    }

    /// It must have no waiters and no members.
    pub fn close(&mut self, id: SetId) {
        self.free.push(id);
    }

    #[inline]
    pub fn get(&self, id: SetId) -> &Set {
        &self.all[id as usize]
    }

    /// Brings a set up to now. That must precede any change to it.
    #[inline]
    pub fn at(&mut self, id: SetId, now: Nanos) -> &mut Set {
        let set = &mut self.all[id as usize];
        let elapsed = now - std::mem::replace(&mut set.since, now);
        if elapsed > 0 && set.waiters > 0 && set.members > 0 {
            set.blocked += elapsed;
            if set.members as usize > set.threads.dormant().len() {
                set.add_charges(elapsed);
            }
        }
        set
    }

    /// A membership that is owed nothing yet, in a set that is up to now.
    pub fn membership(&self, id: SetId, since: Nanos) -> Membership {
        Membership { set: id, since, charges: self.get(id).charges }
    }

    #[inline]
    pub fn charge(
        &mut self,
        membership: &mut Membership,
        to: ChargedTo,
        now: Nanos,
        accounts: &mut Accounts,
        items: &mut Items,
    ) {
        let set = self.at(membership.set, now);
        let direct = set.charges.direct - membership.charges.direct;
        let amount = direct + (set.charges.indirect - membership.charges.indirect);
        let passed_directly = set.charges.passed_directly - membership.charges.passed_directly;
        if to.is_direct_cause && direct + passed_directly > 0 {
            accounts.get(to.account).direct += direct + passed_directly;
        }
        if amount > 0 {
            let site = set.site.unwrap_or((PathId::ROOT, WaitKind::Unknown));
            let account = accounts.get(to.account);
            if site.1 == WaitKind::LateToCollective {
                account.direct_in_collectives += direct;
            }
            if to.is_root_cause {
                account.root_cause += amount;
                account.most_waiters = account.most_waiters.max(set.most_waiters);
                if amount > account.worst.0 {
                    account.worst = (amount, membership.since..now);
                }
                *accounts.by_site.entry((to.account, site)).or_default() += amount;
                items.get(to.item).held_up += set.charges.held_up - membership.charges.held_up;
            }
            if set.members == 1 {
                set.most_waiters = 0.0;
            }
        }
        membership.since = now;
        membership.charges = set.charges;
    }
}

pub fn fixed_point(nanos: f64) -> u128 {
    (nanos * (1u64 << FRACTION_BITS) as f64) as u128
}
