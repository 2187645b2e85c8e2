//! Decodes instructions, and says where each one leads and what it writes.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic,
    OpAccess, OpKind, Register,
};
use rustc_hash::FxHashMap;

use super::code::{Buffer, Callee, Code};

/// Calls are followed to this depth.
const DEEPEST: usize = tracemill_codes::sampling::spin::REACH;
/// The decoded instructions are forgotten when there are this many, which keeps them in the processor's cache.
const MOST_DECODED: usize = 1 << 14;

/// An instruction, and the calls by which a turn has reached it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: u64,
    /// Innermost first, and 0 where there is no call.
    return_addresses: [u64; DEEPEST],
}

impl Place {
    pub fn in_loops_function(address: u64) -> Self {
        Self { address, return_addresses: [0; DEEPEST] }
    }

    pub fn depth(&self) -> usize {
        self.return_addresses.iter().position(|&address| address == 0).unwrap_or(DEEPEST)
    }

    pub fn return_address(&self) -> Option<u64> {
        Some(self.return_addresses[0]).filter(|&address| address != 0)
    }

    pub fn moved_to(self, address: u64) -> Self {
        Self { address, ..self }
    }

    fn after_call(mut self, callee: u64, return_address: u64) -> Option<Self> {
        self.return_addresses.rotate_right(1);
        let outermost = std::mem::replace(&mut self.return_addresses[0], return_address);
        (outermost == 0).then_some(self.moved_to(callee))
    }

    fn after_return(mut self) -> Option<Self> {
        self.address = self.return_address()?;
        self.return_addresses[0] = 0;
        self.return_addresses.rotate_left(1);
        Some(self)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Jump(u64),
    Branch(u64),
    Call(u64),
    Return,
    /// The jump of a stub in the procedure linkage table is a tail call too.
    Clock {
        fills: Option<Buffer>,
        is_tail_call: bool,
    },
    /// A jump to an address that was computed, as in a `switch`.
    Dispatch,
    /// Anything else that we cannot follow, such as a system call or a call of another library.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    None,
    /// A locked operation that leaves a word of the stack as it was, such as `lock or $0,(%rsp)`.
    Fence,
    /// An atomic exchange, as in an attempt to take a lock.
    Exchange,
    /// To a fixed distance from where a register points.
    Through(Register),
    /// To a global variable or an array.
    Elsewhere,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub place: Place,
    pub instruction: Instruction,
    pub flow: Flow,
    pub store: Store,
}

impl Step {
    pub fn end(&self) -> u64 {
        self.instruction.next_ip()
    }

    /// Only a branch has two.
    pub fn successors(&self) -> [Option<Place>; 2] {
        let next = self.place.moved_to(self.end());
        match self.flow {
            Flow::Next | Flow::Clock { is_tail_call: false, .. } => [Some(next), None],
            Flow::Jump(target) => [Some(self.place.moved_to(target)), None],
            Flow::Branch(target) => [Some(next), Some(self.place.moved_to(target))],
            Flow::Call(callee) => [self.place.after_call(callee, self.end()), None],
            Flow::Return | Flow::Clock { is_tail_call: true, .. } => [self.place.after_return(), None],
            Flow::Dispatch | Flow::Unknown => [None, None],
        }
    }
}

pub struct Steps<C> {
    pub code: C,
    pub information: InstructionInfoFactory,
    decoded: FxHashMap<u64, Step>,
}

impl<C: Code> Steps<C> {
    pub fn new(code: C) -> Self {
        Self { code, information: InstructionInfoFactory::new(), decoded: FxHashMap::default() }
    }

    pub fn at(&mut self, place: Place) -> Step {
        if let Some(step) = self.decoded.get(&place.address) {
            return Step { place, ..*step };
        }
        if self.decoded.len() >= MOST_DECODED {
            self.decoded.clear();
        }
        let bytes = self.code.bytes_at(place.address);
        let instruction = Decoder::with_ip(64, bytes, place.address, DecoderOptions::NONE).decode();
        let step = Step { place, instruction, flow: self.flow(&instruction), store: self.store(&instruction) };
        self.decoded.insert(place.address, step);
        step
    }

    /// The address of the call whose last byte this is, if it is a direct call or one through a slot.
    pub fn call_that_ends_at(&self, last_byte: u64) -> Option<u64> {
        let direct = last_byte.wrapping_sub(4);
        if let [0xe8, a, b, c, d, ..] = *self.code.bytes_at(direct) {
            let callee = last_byte.wrapping_add(1).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
            // Other instructions have such a byte too, but what follows it is seldom the distance to any code.
            if !self.code.bytes_at(callee).is_empty() {
                // Where a linker has made a call through a slot direct, a prefix keeps its length.
                let prefixed = direct.wrapping_sub(1);
                return Some(if self.code.bytes_at(prefixed).starts_with(&[0x67]) { prefixed } else { direct });
            }
        }
        let through_slot = last_byte.wrapping_sub(5);
        self.code.bytes_at(through_slot).starts_with(&[0xff, 0x15]).then_some(through_slot)
    }

    fn flow(&self, instruction: &Instruction) -> Flow {
        let target = instruction.near_branch_target();
        match instruction.flow_control() {
            // A random number differs each time, though the instruction reads nothing.
            _ if matches!(instruction.mnemonic(), Mnemonic::Rdrand | Mnemonic::Rdseed) => Flow::Unknown,
            FlowControl::Next => Flow::Next,
            FlowControl::UnconditionalBranch if instruction.is_jmp_short_or_near() => Flow::Jump(target),
            FlowControl::ConditionalBranch if instruction.is_jcc_short_or_near() => Flow::Branch(target),
            FlowControl::Call if instruction.is_call_near() => Flow::Call(target),
            FlowControl::Return if instruction.code() == iced_x86::Code::Retnq => Flow::Return,
            FlowControl::IndirectBranch if !instruction.is_ip_rel_memory_operand() => Flow::Dispatch,
            FlowControl::IndirectBranch | FlowControl::IndirectCall if instruction.is_ip_rel_memory_operand() => {
                let is_tail_call = instruction.flow_control() == FlowControl::IndirectBranch;
                match self.code.callee_in(instruction.ip_rel_memory_address()) {
                    Some(Callee::At(callee)) if is_tail_call => Flow::Jump(callee),
                    Some(Callee::At(callee)) => Flow::Call(callee),
                    Some(Callee::Clock { fills }) => Flow::Clock { fills, is_tail_call },
                    None => Flow::Unknown,
                }
            }
            _ => Flow::Unknown,
        }
    }

    fn store(&mut self, instruction: &Instruction) -> Store {
        let information = self.information.info_options(instruction, InstructionInfoOptions::NO_REGISTER_USAGE);
        let Some(memory) = information.used_memory().iter().find(|memory| writes(memory.access())) else {
            return Store::None;
        };
        let is_locked = instruction.has_lock_prefix();
        let is_by_zero = instruction.op1_kind() != OpKind::Register && instruction.try_immediate(1).ok() == Some(0);
        match instruction.mnemonic() {
            Mnemonic::Or | Mnemonic::Add if is_locked && is_by_zero && memory.base() == Register::RSP => Store::Fence,
            Mnemonic::Xchg => Store::Exchange,
            Mnemonic::Cmpxchg | Mnemonic::Bts if is_locked => Store::Exchange,
            _ if memory.base() == Register::None || memory.index() != Register::None => Store::Elsewhere,
            _ => Store::Through(memory.base()),
        }
    }
}

pub fn writes(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// An operand that is not always written keeps its old value otherwise, which counts as reading it.
pub fn reads(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::Write | OpAccess::NoMemAccess)
}
