//! The making and freeing of communicators, windows and files. The reader gives each one identity on all
//! its members, from its parent, its members and their order of creation.

use super::call::{self, Call};
use super::function::{Creation, Handle, Members};
use super::setup;
use std::vec;
use std::vec::Vec;
use tracemill_codes::mpi::*;

pub fn create(call: &Call, creation: Creation) -> i32 {
    let parent = creation.parent.map_or(NO_PARENT, |parent| call.handle(parent));
    let position = call::enter(call.function, |stream, time| match creation.members {
        Members::Callers { .. } => None,
        _ => stream.words(time, COLLECTIVE, [parent, ANY.into(), 0, 0]),
    });
    let result = call.arguments.pass_on();
    if result != 0 {
        call::leave(|stream, _| call::mark_failed(stream, position));
        return result;
    }

    let library = call.library;
    let handle = call.handle_behind(creation.handle, creation.result);
    let is_made = creation.handle != Handle::Communicator || handle != library.abi.no_communicator;
    let mut runs = Vec::new();
    let mut neighbours = Vec::new();
    if is_made && creation.members != Members::OfParent {
        if !library.is_inter(handle) {
            neighbours = library.neighbourhood(handle);
        }
        for is_remote in [false, true].into_iter().filter(|&is_remote| !is_remote || library.is_inter(handle)) {
            let members = if setup::has_world() { library.members(handle, is_remote) } else { vec![-1] };
            runs.extend(runs_of(&members).map(|[first, count, stride]| [is_remote.into(), first, count, stride]));
        }
    }
    let tag = match creation.members {
        Members::Callers { tag: Some(tag) } => call.int(tag) as u64,
        _ => 0,
    };
    call::leave(|stream, time| {
        if let Some(position) = position {
            stream.amend(position, 3, &[call.new_request()]);
        }
        for &run in &runs {
            stream.words(time, MEMBERS, run);
        }
        for run in runs_of(&neighbours) {
            stream.words(time, NEIGHBOURS, run);
        }
        if is_made {
            stream.words(time, COMMUNICATOR, [handle, parent, tag]);
        }
    });
    result
}

/// First, count and stride of each stretch of evenly spaced ranks.
fn runs_of(mut ranks: &[i32]) -> impl Iterator<Item = [u64; 3]> {
    std::iter::from_fn(move || {
        let first = *ranks.first()?;
        let stride = ranks.get(1).map_or(0, |&second| i64::from(second) - i64::from(first));
        let continues = |pair: &&[i32]| pair[0] >= 0 && pair[1] >= 0 && i64::from(pair[1] - pair[0]) == stride;
        let count = 1 + ranks.windows(2).take_while(continues).count();
        ranks = &ranks[count..];
        Some([u64::try_from(first).unwrap_or(STRANGER), count as u64, stride as u64])
    })
}

/// Freeing a window or a file makes its members meet. Freeing a communicator need not.
pub fn free(call: &Call, kind: Handle) -> i32 {
    let handle = call.handle_behind(kind, 0);
    let position = call::enter(call.function, |stream, time| match kind {
        Handle::Communicator => stream.words(time, FREE_COMMUNICATOR, [handle]),
        _ => {
            let position = stream.words(time, COLLECTIVE, [handle, ANY.into(), 0, 0]);
            stream.words(time, FREE_COMMUNICATOR, [handle]).and(position)
        }
    });
    let result = call.arguments.pass_on();
    call::leave(|stream, _| call::mark_failed(stream, position.filter(|_| result != 0)));
    result
}
