//! Walks a thread's stack. It reads nothing outside the stacks that are in use, so a wrong rule costs only one sample.

use core::ops::Range;

use tracemill_codes::sampling::{GENERATED_CODE, PYTHON_INTERPRETER, root};

use super::frame::RED_ZONE;
use super::machine::{self, Registers};
use super::python::{Merger, PythonStack};
use super::rules::{self, FrameAddress, Rule, Saved};
use super::{Anchor, Substitution, signal_stack};
use crate::stream::objects::{self, Runtime};
use crate::stream::{Stream, interpreter, sites};
use crate::system::loader;
use crate::system::sys::{self, call};

pub const DEEPEST: usize = 4096;
/// A stack with no root shares no frames with the next, so it is kept short.
const DEEPEST_WITHOUT_ROOT: usize = 32;
const HAS_LINK_REGISTER: bool = machine::RETURN_ADDRESS == machine::THIRD;
const CACHE_BITS: u32 = 11;
/// In the place of a frame's id: our own code, the kernel's, or a signal's return.
const HIDDEN: u32 = u32::MAX;

/// What is known of a code address.
#[derive(Clone, Copy)]
struct Code {
    address: usize,
    rule: Rule,
    usual_layout: Option<UsualLayout>,
    frame: u32,
    is_generated: bool,
}

pub struct Walker {
    pub native: NativeWalker,
    frames: [u32; DEEPEST],
    depth: usize,
    python: PythonStack,
}

pub struct NativeWalker {
    pub stack: Range<usize>,
    /// That of the objects, when the cache was filled.
    generation: u32,
    cache: [Code; 1 << CACHE_BITS],
}

/// The rule of nearly every frame, in a form that is quicker to follow. Every MPI call walks its stack.
#[derive(Clone, Copy)]
struct UsualLayout {
    is_from_frame_pointer: bool,
    size: i32,
    /// Where these are saved, from the frame address. The last two are 0 if they are unchanged.
    return_address: i16,
    fp: i16,
    third: i16,
}

impl Walker {
    /// Those of the last walk, innermost first.
    pub fn frames(&self) -> &[u32] {
        &self.frames[..self.depth]
    }

    /// Gives the stack's [`root`], or `None` if Python was in the middle of changing its frames.
    pub(super) fn walk(
        &mut self,
        stream: &Stream,
        registers: Registers,
        anchor: Anchor,
        substitution: Substitution,
    ) -> Option<u8> {
        if interpreter::layout().is_none() {
            let is_whole = self.collect::<false>(stream, registers, anchor, substitution);
            // This walk may be the one that has met the interpreter.
            if interpreter::layout().is_none() {
                return Some(if is_whole { anchor.root } else { root::UNKNOWN });
            }
        }
        let own_stack = Some(self.native.readable_from(registers.sp)).filter(|&(_, is_own)| is_own);
        let is_read = self.python.read(stream, interpreter::layout()?, own_stack.unwrap_or_default().0);
        let is_whole = self.collect::<true>(stream, registers, anchor, substitution);
        is_read?;
        // The frames outside an OpenMP region are known from its fork.
        let top = if anchor.root == root::OPENMP { anchor.address } else { usize::MAX };
        let merger = Merger::new(&mut self.python);
        for frame in merger.rest(&self.frames[..self.depth], top).take(DEEPEST - self.depth) {
            self.frames[self.depth] = frame;
            self.depth += 1;
        }
        Some(match is_whole {
            true if !merger.is_cut() => anchor.root,
            false if merger.reaches_root() && anchor.root != root::OPENMP => root::THREAD,
            _ => root::UNKNOWN,
        })
    }

    /// Says whether the stack's root was reached.
    #[inline]
    fn collect<const HAS_PYTHON: bool>(
        &mut self,
        stream: &Stream,
        registers: Registers,
        anchor: Anchor,
        substitution: Substitution,
    ) -> bool {
        let Self { native, frames, python, .. } = self;
        let mut merger = Merger::new(python);
        let mut depth = 0;
        let mut depth_in_handlers = 0;
        let mut depth_at_first_guess = DEEPEST_WITHOUT_ROOT;
        let is_whole = native.visit(stream, registers, anchor.address, |code, sp| {
            let mut frame = code.frame;
            if frame == HIDDEN && code.rule.frame_address == FrameAddress::Signal {
                depth_in_handlers = depth;
            } else if frame == HIDDEN && sp == substitution.hook {
                // The frames since the hook are not the program's, but for those of a handler that interrupts them.
                depth = depth_in_handlers;
                frame = frame_of_function(stream, substitution.meant);
            }
            let mut add = |frame| {
                if let Some(place) = frames.get_mut(depth) {
                    *place = frame;
                    depth += 1;
                }
            };
            if HAS_PYTHON {
                merger.before(code.address, sp, frame == PYTHON_INTERPRETER, &mut add);
            }
            if frame != HIDDEN && frame != PYTHON_INTERPRETER {
                add(frame);
            }
            if code.rule.frame_address == FrameAddress::Unknown {
                depth_at_first_guess = depth_at_first_guess.min(depth);
            }
            depth < DEEPEST && !(HAS_PYTHON && merger.ends_here())
        });
        self.depth = if is_whole { depth } else { depth.min(depth_at_first_guess) };
        is_whole
    }
}

impl NativeWalker {
    /// An address just below the innermost frame that is neither ours nor the OpenMP runtime's.
    pub fn caller_of_runtime(&mut self, stream: &Stream, outer: Anchor) -> Option<usize> {
        let mut caller = None;
        let is_whole = self.visit(stream, Registers::here(), outer.address, |code, sp| {
            let is_runtime = || {
                !code.is_generated
                    && objects::containing(stream, code.address).is_some_and(|it| it.runtime == Some(Runtime::OpenMp))
            };
            if code.frame != HIDDEN && !is_runtime() {
                caller = Some(sp - 1);
            }
            caller.is_none()
        });
        caller.or(is_whole.then_some(outer.address))
    }

    /// What may be read above a stack pointer, and whether that is the thread's own stack. On a coroutine's, we do
    /// not know how far to read.
    #[inline]
    fn readable_from(&self, sp: usize) -> (Range<usize>, bool) {
        match signal_stack::programs_around(sp) {
            Some(stack) => (sp.saturating_sub(RED_ZONE).max(stack.start)..stack.end, false),
            None if self.stack.contains(&sp) => (sp - RED_ZONE..self.stack.end, true),
            None => (0..0, false),
        }
    }

    /// Shows `each` the frames and their stack pointers while it says yes. Says whether the stack's root was reached.
    #[inline]
    fn visit(
        &mut self,
        stream: &Stream,
        mut registers: Registers,
        top: usize,
        mut each: impl FnMut(&Code, usize) -> bool,
    ) -> bool {
        if core::mem::replace(&mut self.generation, objects::generation()) != objects::generation() {
            self.cache.iter_mut().filter(|code| code.address != 0).for_each(|code| code.address = 0);
        }
        let (mut readable, mut is_on_own_stack) = self.readable_from(registers.sp);
        let mut is_return_address = false;
        for _ in 0..DEEPEST {
            if registers.sp > top && is_on_own_stack {
                return true;
            }
            // A call may be a function's last instruction.
            let address = registers.pc.wrapping_sub(is_return_address.into());
            let code = &mut self.cache[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - CACHE_BITS)];
            if code.address != address {
                *code = look_up(stream, address);
            }
            if address == 0 || !each(code, registers.sp) {
                return false;
            }
            if let Some(layout) = code.usual_layout {
                let Some(caller) = layout.caller(&registers, &readable) else { return false };
                registers = caller;
                is_return_address = true;
                continue;
            }
            let rule = match code.rule.frame_address {
                FrameAddress::Unknown if HAS_LINK_REGISTER && !is_return_address && !code.is_generated => {
                    &Rule::OF_STUB
                }
                FrameAddress::Unknown => &Rule::BY_FRAME_POINTER,
                _ => &code.rule,
            };
            if rule.return_address == Saved::Undefined {
                return true;
            }
            let Some(caller) = caller_by_rule(rule, registers, &readable) else { return false };
            if caller.context != 0 {
                // A handler on the program's signal stack has interrupted code on the thread's own.
                let was_on_own_stack = is_on_own_stack;
                (readable, is_on_own_stack) = self.readable_from(caller.sp);
                if was_on_own_stack && !(is_on_own_stack && caller.sp > registers.sp) {
                    return false;
                }
            }
            registers = caller;
            is_return_address = registers.context == 0;
        }
        false
    }
}

#[inline]
fn lies_in(readable: &Range<usize>, address: usize, size: usize) -> bool {
    address >= readable.start && address.saturating_add(size) <= readable.end
}

#[inline]
fn read_in(readable: &Range<usize>, base: usize, offset: i32) -> Option<usize> {
    let address = base.wrapping_add_signed(offset as isize);
    // SAFETY: the word lies in the part of this thread's stack that is in use.
    lies_in(readable, address, 8).then(|| unsafe { (address as *const usize).read_unaligned() })
}

impl UsualLayout {
    fn of(rule: &Rule) -> Option<Self> {
        let FrameAddress::Sum { register: register @ (machine::SP | machine::FP), offset } = rule.frame_address else {
            return None;
        };
        let place = |saved| match saved {
            Saved::Unchanged => Some(0),
            Saved::FromFrameAddress(offset @ ..0) => Some(offset),
            _ => None,
        };
        Some(Self {
            is_from_frame_pointer: register == machine::FP,
            size: offset,
            return_address: place(rule.return_address).filter(|&offset| offset != 0)?,
            fp: place(rule.fp)?,
            third: place(rule.third)?,
        })
    }

    #[inline]
    fn caller(self, registers: &Registers, readable: &Range<usize>) -> Option<Registers> {
        let base = if self.is_from_frame_pointer { registers.fp } else { registers.sp };
        let sp = base.wrapping_add_signed(self.size as isize);
        let pc = machine::without_signature(read_in(readable, sp, self.return_address.into())?);
        let restored = |offset: i16, unchanged| match offset {
            0 => unchanged,
            _ => read_in(readable, sp, offset.into()).unwrap_or(0),
        };
        let fp = restored(self.fp, registers.fp);
        let third = restored(self.third, registers.third);
        (sp > registers.sp && sp <= readable.end && pc != 0).then_some(Registers { pc, sp, fp, third, context: 0 })
    }
}

#[inline(never)]
fn caller_by_rule(rule: &Rule, registers: Registers, readable: &Range<usize>) -> Option<Registers> {
    let holds = |address, size| lies_in(readable, address, size);
    let read = |base, offset| read_in(readable, base, offset);
    let frame_address = match rule.frame_address {
        FrameAddress::Sum { register, offset } => registers.get(register)?.wrapping_add_signed(offset as isize),
        FrameAddress::Stored { register, added, offset } => {
            read(registers.get(register)?, offset)?.wrapping_add_signed(added.into())
        }
        _ => {
            let context = registers.sp + machine::CONTEXT_IN_SIGNAL_FRAME;
            // SAFETY: the context lies in the part of this thread's stack that is in use.
            return holds(context, machine::CONTEXT_SIZE).then(|| unsafe { Registers::interrupted(context) });
        }
    };
    let restored = |saved: Saved, unchanged: usize| match saved {
        Saved::FromFrameAddress(offset) => read(frame_address, offset.into()),
        Saved::Unchanged => Some(unchanged),
        Saved::FromFramePointer(offset) => read(registers.fp, offset.into()),
        Saved::InRegister(number) => registers.get(number),
        Saved::Undefined | Saved::Unknown => None,
    };
    let pc = restored(rule.return_address, if HAS_LINK_REGISTER { registers.third } else { 0 })?;
    // Only a leaf may have no frame.
    let rises = frame_address > registers.sp || (frame_address == registers.sp && registers.context != 0);
    let caller = Registers {
        pc: machine::without_signature(pc),
        sp: frame_address,
        fp: restored(rule.fp, registers.fp).unwrap_or(0),
        third: restored(rule.third, registers.third).unwrap_or(0),
        context: 0,
    };
    (rises && pc != 0 && holds(frame_address, 0)).then_some(caller)
}

#[cold]
#[inline(never)]
fn look_up(stream: &Stream, address: usize) -> Code {
    let initial = loader::initial().find(|loaded| loaded.object.contains(address));
    let Some(table) =
        initial.map(|loaded| loaded.object.unwind_table()).or_else(|| table_of_later_object(stream, address))
    else {
        let frame = sites::generated_frame_in(stream, address).map_or(GENERATED_CODE, |id| id as u32);
        return Code { address, rule: Rule::UNKNOWN, usual_layout: None, frame, is_generated: true };
    };
    // SAFETY: the object is loaded, since this thread is running its code.
    let rule = table.and_then(|table| unsafe { rules::find(table, address) }).unwrap_or(Rule::UNKNOWN);
    let is_hidden = rule.frame_address == FrameAddress::Signal
        || initial.is_some_and(|loaded| loaded.is_ours() || loaded.object.contains(sys::kernel_library()));
    let frame = match () {
        () if is_hidden => HIDDEN,
        // It is only known for the interpreter's once its object is.
        () if objects::containing(stream, address).is_some() && interpreter::has_code(address) => PYTHON_INTERPRETER,
        () => sites::frame_in(stream, address).map_or(HIDDEN, |id| id as u32),
    };
    Code { address, rule, usual_layout: UsualLayout::of(&rule), frame, is_generated: false }
}

#[cold]
#[inline(never)]
fn frame_of_function(stream: &Stream, address: usize) -> u32 {
    if address == 0 { HIDDEN } else { look_up(stream, address).frame }
}

/// `None` if no object holds the address.
fn table_of_later_object(stream: &Stream, address: usize) -> Option<Option<usize>> {
    const TABLE_WORD: usize = 4;
    let mut found = [0usize; 12];
    match objects::FIND_OBJECT.initial() {
        0 => objects::containing(stream, address).filter(|object| object.base != 0).map(|object| object.unwind_table()),
        // SAFETY: the array has the size of a `struct dl_find_object`.
        find => (unsafe { call!(find, address, found.as_mut_ptr()) } as i32 == 0)
            .then(|| Some(found[TABLE_WORD]).filter(|&table| table != 0)),
    }
}
