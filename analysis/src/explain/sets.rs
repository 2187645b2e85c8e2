//! Every wait is for a set of culprits, whose members share the blame equally.
//!
//! A set keeps what one member has been charged since it was made. A member remembers that
//! figure, and takes the growth only when its own context changes. So an event costs the same at a
//! barrier of 4,096 as at one of 4.

use super::accounts::{AccountId, Accounts, FRACTION_BITS, Site};
use tracemill_model::{PathId, WaitKind};
use tracemill_sdk::Nanos;

/// A position in [`Sets::all`], which is used again once the set is empty.
pub type SetId = u32;

pub struct Set {
    pub waiters: u32,
    pub members: u32,
    /// What its waiters pass on from those who wait for them, in waiters.
    pub passed_on: f64,
    /// Of its latest waiter.
    pub site: Site,
    /// How long it has had both waiters and members.
    pub blocked: Nanos,
    since: Nanos,
    direct: u128,
    indirect: u128,
    most_waiters: f64,
}

/// A member's place in a set, as of the last time that it was charged.
#[derive(Clone, Copy)]
pub struct Membership {
    pub set: SetId,
    since: Nanos,
    direct: u128,
    indirect: u128,
}

/// Who takes a member's share, directly and as the root cause. One that is itself waiting passes
/// the second on.
#[derive(Clone, Copy)]
pub struct ChargedTo {
    pub direct: AccountId,
    pub root_cause: Option<AccountId>,
}

#[derive(Default)]
pub struct Sets {
    pub all: Vec<Set>,
    free: Vec<SetId>,
}

impl Sets {
    pub fn open(&mut self, now: Nanos) -> SetId {
        let site = (PathId::ROOT, WaitKind::Unknown);
        let set = Set {
            waiters: 0,
            members: 0,
            passed_on: 0.0,
            site,
            blocked: 0,
            since: now,
            direct: 0,
            indirect: 0,
            most_waiters: 0.0,
        };
        let Some(id) = self.free.pop() else {
            self.all.push(set);
            return self.all.len() as SetId - 1;
        };
        self.all[id as usize] = set;
        id
    }

    /// Says whether it was empty, and is gone.
    pub fn close_if_empty(&mut self, id: SetId) -> bool {
        let set = &self.all[id as usize];
        let is_empty = set.waiters == 0 && set.members == 0;
        self.free.extend(is_empty.then_some(id));
        is_empty
    }

    /// Brings a set up to now. That must precede any change to it.
    #[inline]
    pub fn at(&mut self, id: SetId, now: Nanos) -> &mut Set {
        let set = &mut self.all[id as usize];
        let elapsed = now - std::mem::replace(&mut set.since, now);
        if elapsed > 0 && set.waiters > 0 && set.members > 0 {
            set.blocked += elapsed;
            let owed = (u128::from(elapsed) * u128::from(set.waiters)) << FRACTION_BITS;
            set.direct += match (set.members, u64::try_from(owed)) {
                (1, _) => owed,
                (members, Ok(small)) => (small / u64::from(members)).into(),
                (members, Err(_)) => owed / u128::from(members),
            };
            if set.passed_on > 0.0 {
                set.indirect +=
                    (elapsed as f64 * set.passed_on / f64::from(set.members) * (1u64 << FRACTION_BITS) as f64) as u128;
            }
            set.most_waiters = set.most_waiters.max(f64::from(set.waiters) + set.passed_on);
        }
        set
    }

    pub fn join(&mut self, id: SetId, now: Nanos) -> Membership {
        let set = self.at(id, now);
        set.members += 1;
        Membership { set: id, since: now, direct: set.direct, indirect: set.indirect }
    }

    #[inline]
    pub fn charge(&mut self, membership: &mut Membership, charged_to: ChargedTo, now: Nanos, accounts: &mut Accounts) {
        let set = self.at(membership.set, now);
        let direct = set.direct - membership.direct;
        let indirect = set.indirect - membership.indirect;
        if direct > 0 {
            accounts.get(charged_to.direct).direct += direct;
            if let Some(id) = charged_to.root_cause {
                let account = accounts.get(id);
                let amount = direct + indirect;
                account.root_cause += amount;
                account.most_waiters = account.most_waiters.max(set.most_waiters);
                if amount > account.worst.0 {
                    account.worst = (amount, membership.since..now);
                }
                *accounts.by_site.entry((id, set.site)).or_default() += amount;
            }
            if set.members == 1 {
                set.most_waiters = 0.0;
            }
        }
        *membership = Membership { set: membership.set, since: now, direct: set.direct, indirect: set.indirect };
    }
}
