//! Planted causes behind the waits of Rust's standard library. It takes a case's name, and a factor for its cause.

use std::hint::black_box;
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;

const ROUNDS: usize = 20;

/// About a microsecond of arithmetic for each unit, in the function that uses it.
macro_rules! compute {
    ($units:expr) => {
        let mut value = black_box(1.0);
        for _ in 0..(380.0 * $units) as u64 {
            value = value * 0.999 + 0.5;
        }
        black_box(value);
    };
}

#[inline(never)]
fn common(units: f64) {
    compute!(units);
}

#[inline(never)]
fn planted(units: f64, factor: f64) {
    compute!(units * factor);
}

fn in_team(size: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for member in 0..size {
            let work = &work;
            scope.spawn(move || work(member));
        }
    });
}

fn with_barrier(size: usize, factor: f64) {
    let barrier = Barrier::new(size);
    in_team(size, |member| {
        for round in 0..ROUNDS {
            if member == round % size {
                planted(12_500.0, factor);
            }
            common(25_000.0);
            barrier.wait();
        }
    });
}

fn with_mutex(size: usize, factor: f64) {
    let mutex = Mutex::new(());
    in_team(size, |_| {
        for _ in 0..200 {
            common(500.0);
            let _held = mutex.lock();
            planted(2000.0, factor);
        }
    });
}

/// The last stage is the slow one, so the first waits for room.
fn with_channel(factor: f64) {
    let (sender, receiver) = mpsc::sync_channel(2);
    let consumer = thread::spawn(move || receiver.iter().for_each(|()| planted(20_000.0, factor)));
    for _ in 0..40 {
        common(5000.0);
        sender.send(()).unwrap();
    }
    drop(sender);
    consumer.join().unwrap();
}

fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let factor = arguments[2].parse().unwrap();
    let size = std::env::var("OMP_NUM_THREADS").map_or(2, |size| size.parse().unwrap());
    match arguments[1].as_str() {
        "barrier" => with_barrier(size, factor),
        "mutex" => with_mutex(size, factor),
        "channel" => with_channel(factor),
        "even-scopes" => (0..ROUNDS).for_each(|_| in_team(size, |_| common(25_000.0))),
        _ => with_barrier(size, 0.0),
    }
}
