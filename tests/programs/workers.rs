//! Threads that share a lock and a channel, one that panics, and a child. With an argument, a stack overflows.

use std::hint::black_box;
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::thread;

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
}

fn main() {
    let total = Mutex::new(0u64);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for step in 1..=4u64 {
            let (total, sender) = (&total, sender.clone());
            scope.spawn(move || {
                let sum: u64 = (0..30_000_000).map(|number| black_box(number) % step).sum();
                *total.lock().unwrap() += sum;
                sender.send(step).unwrap();
            });
        }
    });
    println!("{} {}", total.lock().unwrap(), receiver.try_iter().sum::<u64>());
    std::panic::set_hook(Box::new(|_| println!("panicked")));
    println!("{}", thread::spawn(|| panic!()).join().is_err());
    println!("{}", Command::new("echo").arg("child").status().unwrap());
    if std::env::args().count() > 1 {
        thread::spawn(|| descend(0)).join().unwrap();
    }
}
