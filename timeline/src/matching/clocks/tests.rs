//! Messages between clocks that disagree, beside the corrections that they lead to.

use super::{Constraint, Evidence, solve};
use crate::script::member;
use tracemill_model::Clock;
use tracemill_sdk::{At, Location, Nanos};

/// The sender and its clock's reading, then the receiver and its own.
type Message = (u32, Nanos, u32, Nanos);

fn corrections(ranks: u32, messages: &[Message]) -> (Vec<Clock>, bool) {
    let members = Vec::from_iter((0..ranks).map(member));
    let mut evidence = Evidence::default();
    evidence.begin_pass(&vec![Clock::default(); members.len()]);
    for &(from, sent, to, received) in messages {
        let earlier = At { location: Location(from), time: sent };
        let later = At { location: Location(to), time: received };
        evidence.observe(Constraint { earlier, later, one_of_many: false });
    }
    solve(&members, &mut evidence)
}

fn offsets(clocks: &[Clock]) -> Vec<i128> {
    clocks.iter().map(|clock| clock.offset).collect()
}

fn backward(clocks: &[Clock], messages: &[Message]) -> usize {
    let is_backward = |&&(from, sent, to, received): &&Message| {
        clocks[from as usize].correct(sent) > clocks[to as usize].correct(received)
    };
    messages.iter().filter(is_backward).count()
}

#[test]
fn an_exchange_puts_a_clock_in_the_middle_of_its_range() {
    let (clocks, consistent) = corrections(2, &[(0, 100, 1, 20), (1, 60, 0, 160)]);
    assert_eq!((offsets(&clocks), consistent), (vec![0, 90], true));
}

#[test]
fn messages_one_way_move_a_clock_as_little_as_they_must() {
    let (clocks, consistent) = corrections(3, &[(0, 100, 1, 70), (1, 80, 2, 50)]);
    assert_eq!((offsets(&clocks), consistent), (vec![0, 30, 60], true));
}

#[test]
fn a_clock_that_runs_fast_gets_a_drift() {
    // It gains 50 µs a second, and a message takes 1 µs.
    let fast = |time: Nanos| time + time / 20_000;
    let exchange = |start| [(0, start, 1, fast(start + 1000)), (1, fast(start + 2000), 0, start + 3000)];
    let messages = Vec::from_iter((0..10).flat_map(|second| exchange(second * 1_000_000_000)));
    let (clocks, consistent) = corrections(2, &messages);
    assert!(consistent);
    assert!((clocks[1].drift + 50e-6).abs() < 0.3e-6, "{}", clocks[1].drift);
    assert_eq!(backward(&clocks, &messages), 0);
}

#[test]
fn a_wrong_match_does_not_drag_a_clock_with_it() {
    let messages = [(0, 100, 1, 110), (1, 120, 0, 130), (0, 900, 1, 140)];
    let (clocks, consistent) = corrections(2, &messages);
    assert!(!consistent);
    assert_eq!(backward(&clocks, &messages[..2]), 0);
}
