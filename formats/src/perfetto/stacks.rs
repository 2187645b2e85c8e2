//! Sampled stacks, as the packets of Perfetto's own sampler, which its viewer makes flame graphs of.

use super::wire::{Wire, packet};
use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Location, Nanos, PerLocation, State};

mod interned {
    pub const ID: u64 = 1;
    pub const TEXT: u64 = 2;
    pub const FUNCTION_NAME: u64 = 5;
    pub const FRAME: u64 = 6;
    pub const STACK: u64 = 7;
    pub const MAPPING_PATH: u64 = 17;
    pub const MAPPING: u64 = 19;
    pub const NAME_OF_FRAME: u64 = 2;
    pub const MAPPING_OF_FRAME: u64 = 3;
    pub const OFFSET_OF_FRAME: u64 = 4;
    pub const FRAME_OF_STACK: u64 = 2;
    pub const PATH_OF_MAPPING: u64 = 7;
}

mod sample {
    pub const PID: u64 = 2;
    pub const TID: u64 = 3;
    pub const STACK: u64 = 4;
}

mod tree {
    pub const PROCESS: u64 = 1;
    pub const THREAD: u64 = 2;
    pub const ID: u64 = 1;
    pub const THREAD_NAME: u64 = 2;
    pub const COMMAND: u64 = 3;
    pub const PROCESS_OF_THREAD: u64 = 3;
}

/// Everything is numbered from 1, in order of first use.
#[derive(Default)]
pub struct Stacks {
    stacks: Numbering<PathId>,
    frames: Numbering<State>,
    objects: FxHashMap<String, u32>,
    /// A sample needs a process id and a thread id, which we make up.
    ids: PerLocation<Option<[u32; 2]>>,
}

impl Stacks {
    pub fn write(&mut self, bytes: &mut Vec<u8>, catalog: &Catalog, location: Location, time: Nanos, path: PathId) {
        let [pid, tid] = self.ids(bytes, catalog, location);
        let (stack, is_new) = self.stacks.get_or_add(path);
        if is_new {
            let outward = std::iter::successors(Some(path), |&path| Some(catalog[path].parent));
            let states = Vec::from_iter(outward.map_while(|path| catalog[path].state));
            let frames = Vec::from_iter(states.into_iter().rev().map(|state| self.frame(bytes, catalog, state)));
            intern(bytes, interned::STACK, stack + 1, |out| {
                frames.iter().fold(out, |out, &frame| out.uint(interned::FRAME_OF_STACK, frame))
            });
        }
        packet(bytes, |out| {
            out.uint(packet::FLAGS, packet::NEEDS_STATE)
                .uint(packet::TIMESTAMP, time)
                .message(packet::STACK_SAMPLE, |out| {
                    out.uint(sample::PID, pid).uint(sample::TID, tid).uint(sample::STACK, stack + 1)
                })
        });
    }

    fn ids(&mut self, bytes: &mut Vec<u8>, catalog: &Catalog, location: Location) -> [u32; 2] {
        *self.ids.of(location).get_or_insert_with(|| {
            let process = catalog[location].process_location;
            let [pid, tid] = [process, location].map(|location| location.0 + 1);
            // Perfetto takes the first word of a command for its name.
            let command = catalog[process].announced_name.replace(' ', "_");
            packet(bytes, |out| {
                out.message(packet::PROCESS_TREE, |out| {
                    out.message(tree::PROCESS, |out| out.uint(tree::ID, pid).string(tree::COMMAND, &command));
                    out.message(tree::THREAD, |out| {
                        out.uint(tree::ID, tid).uint(tree::PROCESS_OF_THREAD, pid);
                        out.string(tree::THREAD_NAME, &catalog[location].announced_name)
                    })
                })
            });
            [pid, tid]
        })
    }

    fn frame(&mut self, bytes: &mut Vec<u8>, catalog: &Catalog, state: State) -> u32 {
        let (index, is_new) = self.frames.get_or_add(state);
        let id = index + 1;
        if is_new {
            let mapping = self.mapping(bytes, &catalog[state].object);
            intern(bytes, interned::FUNCTION_NAME, id, |out| out.string(interned::TEXT, &catalog[state].name));
            intern(bytes, interned::FRAME, id, |out| {
                out.uint(interned::NAME_OF_FRAME, id).uint(interned::MAPPING_OF_FRAME, mapping);
                out.uint(interned::OFFSET_OF_FRAME, id)
            });
        }
        id
    }

    fn mapping(&mut self, bytes: &mut Vec<u8>, object: &str) -> u32 {
        if let Some(&known) = self.objects.get(object) {
            return known;
        }
        let id = self.objects.len() as u32 + 1;
        self.objects.insert(object.into(), id);
        // Perfetto puts a slash before it.
        intern(bytes, interned::MAPPING_PATH, id, |out| out.string(interned::TEXT, object.trim_start_matches('/')));
        intern(bytes, interned::MAPPING, id, |out| out.uint(interned::PATH_OF_MAPPING, id));
        id
    }
}

fn intern(bytes: &mut Vec<u8>, kind: u64, id: u32, rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    packet(bytes, |out| {
        out.uint(packet::FLAGS, packet::NEEDS_STATE)
            .message(packet::INTERNED, |out| out.message(kind, |out| rest(out.uint(interned::ID, id))))
    });
}
