//! Every wait is at a gate, whose members share the blame equally.
//!
//! A gate keeps what one member has been charged since it was made. A member remembers that
//! figure, and takes the growth only when its own context changes. So an event costs the same at a
//! barrier of 4,096 as at one of 4.

use super::accounts::{AccountId, Accounts, FRACTION_BITS, Site};
use tracemill_model::{PathId, WaitKind};
use tracemill_sdk::Nanos;

/// A position in [`Gates::all`], which is used again once the gate is empty.
pub type GateId = u32;

pub struct Gate {
    pub waiters: u32,
    pub members: u32,
    /// What its waiters pass on from those who wait for them, in waiters.
    pub relayed: f64,
    /// Of its latest waiter.
    pub site: Site,
    /// How long it has had both waiters and members.
    pub shut: Nanos,
    since: Nanos,
    direct: u128,
    indirect: u128,
    most_waiters: f64,
}

/// A member's place in a gate, as of the last time that it was charged.
#[derive(Clone, Copy)]
pub struct Seat {
    pub gate: GateId,
    since: Nanos,
    direct: u128,
    indirect: u128,
}

/// Who takes a member's share, directly and as the root cause. One that is itself waiting passes
/// the second on.
#[derive(Clone, Copy)]
pub struct Payer {
    pub direct: AccountId,
    pub root_cause: Option<AccountId>,
}

#[derive(Default)]
pub struct Gates {
    pub all: Vec<Gate>,
    free: Vec<GateId>,
}

impl Gates {
    pub fn open(&mut self, now: Nanos) -> GateId {
        let site = (PathId::ROOT, WaitKind::Unknown);
        let gate = Gate {
            waiters: 0,
            members: 0,
            relayed: 0.0,
            site,
            shut: 0,
            since: now,
            direct: 0,
            indirect: 0,
            most_waiters: 0.0,
        };
        let Some(id) = self.free.pop() else {
            self.all.push(gate);
            return self.all.len() as GateId - 1;
        };
        self.all[id as usize] = gate;
        id
    }

    /// Says whether it was empty, and is gone.
    pub fn close_if_empty(&mut self, id: GateId) -> bool {
        let gate = &self.all[id as usize];
        let is_empty = gate.waiters == 0 && gate.members == 0;
        self.free.extend(is_empty.then_some(id));
        is_empty
    }

    /// Brings a gate up to now. That must precede any change to it.
    #[inline]
    pub fn at(&mut self, id: GateId, now: Nanos) -> &mut Gate {
        let gate = &mut self.all[id as usize];
        let elapsed = now - std::mem::replace(&mut gate.since, now);
        if elapsed > 0 && gate.waiters > 0 && gate.members > 0 {
            gate.shut += elapsed;
            let owed = (u128::from(elapsed) * u128::from(gate.waiters)) << FRACTION_BITS;
            gate.direct += match (gate.members, u64::try_from(owed)) {
                (1, _) => owed,
                (members, Ok(small)) => (small / u64::from(members)).into(),
                (members, Err(_)) => owed / u128::from(members),
            };
            if gate.relayed > 0.0 {
                gate.indirect +=
                    (elapsed as f64 * gate.relayed / f64::from(gate.members) * (1u64 << FRACTION_BITS) as f64) as u128;
            }
            gate.most_waiters = gate.most_waiters.max(f64::from(gate.waiters) + gate.relayed);
        }
        gate
    }

    pub fn join(&mut self, id: GateId, now: Nanos) -> Seat {
        let gate = self.at(id, now);
        gate.members += 1;
        Seat { gate: id, since: now, direct: gate.direct, indirect: gate.indirect }
    }

    #[inline]
    pub fn charge(&mut self, seat: &mut Seat, payer: Payer, now: Nanos, accounts: &mut Accounts) {
        let gate = self.at(seat.gate, now);
        let (direct, indirect) = (gate.direct - seat.direct, gate.indirect - seat.indirect);
        if direct > 0 {
            accounts.get(payer.direct).direct += direct;
            if let Some(id) = payer.root_cause {
                let (account, amount) = (accounts.get(id), direct + indirect);
                account.root_cause += amount;
                account.most_waiters = account.most_waiters.max(gate.most_waiters);
                if amount > account.worst.0 {
                    account.worst = (amount, seat.since..now);
                }
                *accounts.by_site.entry((id, gate.site)).or_default() += amount;
            }
            if gate.members == 1 {
                gate.most_waiters = 0.0;
            }
        }
        *seat = Seat { gate: seat.gate, since: now, direct: gate.direct, indirect: gate.indirect };
    }
}
