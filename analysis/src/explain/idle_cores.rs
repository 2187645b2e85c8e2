//! The time of a run whose workers are the cores that it uses: how many those are, and what became of each.

use super::accounts::{AccountId, Accounts, NOBODY};
use super::result::Times;
use tracemill_model::WaitKind;
use tracemill_sdk::Nanos;

/// A run uses as many cores as it has busy threads for this share of its window. One that is set against other sizes has its
/// cores even if it is nearly all serial.
const IN_USE: f64 = 0.05;
const IN_USE_FOR_SCALING: f64 = 0.01;

/// The part of one thread's wait in which it left one of those cores idle.
pub struct Idleness {
    pub account: AccountId,
    pub kind: WaitKind,
    pub time: Nanos,
}

pub struct Occupancy {
    pub cores: usize,
    /// Of the machine, if the trace says.
    pub available: Option<usize>,
    /// By the number of busy threads.
    pub time_with: Vec<Nanos>,
    /// Waiting that counts, while other threads had all the cores of the machine.
    pub hidden: Nanos,
    pub idleness: Vec<Idleness>,
}

fn narrowed(time: u128) -> Nanos {
    time.try_into().unwrap_or(Nanos::MAX)
}

impl Occupancy {
    /// `start` is the time that an interpreter took to get going, which says nothing of the program.
    pub fn cores_in_use(time_with: &[Nanos], start: f64, for_scaling: bool) -> usize {
        let window = time_with.iter().sum::<Nanos>() as f64;
        let least = if for_scaling { IN_USE_FOR_SCALING } else { IN_USE } * (window - start).max(IN_USE * window);
        let mut time = 0;
        let is_enough = |&own: &Nanos| {
            time += own;
            time as f64 >= least
        };
        time_with.iter().rposition(is_enough).unwrap_or(0).max(1)
    }

    /// The sum over time of a number that follows from that of the busy threads.
    fn integral(&self, amount: impl Fn(usize) -> usize) -> Nanos {
        narrowed(self.time_with.iter().enumerate().map(|(busy, &time)| amount(busy) as u128 * u128::from(time)).sum())
    }

    pub fn idle(&self) -> Nanos {
        self.integral(|busy| self.cores.saturating_sub(busy))
    }

    pub fn occupied(&self) -> Nanos {
        self.integral(|busy| busy.min(self.cores))
    }

    /// In which any thread is busy.
    pub fn time_with_any(&self) -> Nanos {
        self.integral(|busy| busy.min(1))
    }

    /// Makes the idle time waiting that counts: that of the threads which left the cores, and else of nobody.
    pub fn book(&self, accounts: &mut Accounts) {
        let mut unowned = self.idle();
        for &Idleness { account, kind, time } in &self.idleness {
            let time = time.min(unowned);
            unowned -= time;
            let account = accounts.get(account);
            if let Some(wait) = account.waits.iter_mut().find(|wait| wait.kind == kind) {
                wait.uncounted = wait.uncounted.saturating_sub(time);
            }
            account.add_wait(kind, time, true);
        }
        accounts.get(NOBODY).add_wait(WaitKind::IdleCore, unowned, true);
    }

    /// Fits the times of all threads into the cores. Where more threads were busy than that, the waiting goes first, and
    /// then the overhead: a thread that is woken and finds no core is still in its call.
    pub fn fit(&self, of_threads: Times) -> Times {
        let occupied = self.occupied();
        let without_core = self.integral(|busy| busy.saturating_sub(self.cores));
        let on_cores = of_threads.wait.saturating_sub(self.idle());
        let waiting = on_cores.saturating_sub(self.hidden).min(occupied);
        let hidden = on_cores - waiting;
        let overhead = of_threads.overhead.saturating_sub(without_core.saturating_sub(hidden)).min(occupied - waiting);
        let untraced = of_threads.untraced.min(occupied - waiting - overhead);
        Times { useful: occupied - waiting - overhead - untraced, overhead, untraced, hidden, ..of_threads }
    }
}
