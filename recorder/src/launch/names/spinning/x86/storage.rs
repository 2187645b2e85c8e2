//! The registers and the memory of a thread that executes a turn.
//!
//! The memory that the turn does not write stands still, as it does for a thread that waits.

use iced_x86::Register;

use super::step_set::StepSet;
use super::values::{Sources, Term, Value};

const GENERAL_REGISTERS: usize = 16;
const VECTOR_REGISTERS: usize = 32;
const MASK_REGISTERS: usize = 8;
const REGISTERS: usize = GENERAL_REGISTERS + VECTOR_REGISTERS + MASK_REGISTERS;

#[derive(Clone, Copy)]
struct Slot {
    address: Term,
    size: usize,
    value: Value,
}

impl Slot {
    fn overlaps(&self, address: Term, size: usize) -> bool {
        let is_within = |one: u64, start: u64, size: usize| one.wrapping_sub(start) < size as u64;
        let (own, other) = (self.address.offset, address.offset);
        self.address.unknown == address.unknown && (is_within(other, own, self.size) || is_within(own, other, size))
    }
}

#[derive(Clone)]
pub struct Storage {
    registers: [Value; REGISTERS],
    /// A lowest byte that was written alone. Otherwise each `sete %al` would seem to carry `%rax`.
    low_bytes: [Option<Value>; GENERAL_REGISTERS],
    /// What the turn has written, the latest last.
    slots: Vec<Slot>,
    /// The stack pointer and the frame pointer as they were before the loop.
    stack_pointer: Term,
    frame_pointer: Option<Term>,
    /// A clock was given a pointer that was computed before the loop, so any word of the stack may hold the time.
    pub has_lost_the_time: bool,
}

/// `None` for those that we do not follow, such as the x87's.
fn number_of(register: Register) -> Option<usize> {
    match register.full_register() {
        full if full.is_gpr64() => Some(full.number()),
        full if full.is_zmm() => Some(GENERAL_REGISTERS + full.number()),
        full if full.is_k() => Some(GENERAL_REGISTERS + VECTOR_REGISTERS + full.number()),
        _ => None,
    }
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::BH | Register::CH | Register::DH)
}

impl Storage {
    pub fn new(has_frame_pointer: bool) -> Self {
        let registers: [Value; REGISTERS] = std::array::from_fn(|at| Value::unknown(("at", at), Sources::default()));
        Self {
            registers,
            low_bytes: [None; GENERAL_REGISTERS],
            slots: Vec::new(),
            stack_pointer: registers[Register::RSP.number()].term,
            frame_pointer: has_frame_pointer.then_some(registers[Register::RBP.number()].term),
            has_lost_the_time: false,
        }
    }

    pub fn get(&self, register: Register) -> Option<Value> {
        let number = number_of(register)?;
        let whole = self.registers[number];
        Some(match self.low_bytes.get(number).copied().flatten() {
            _ if is_high_byte(register) => Value::unknown(("high byte", whole.term), whole.sources),
            Some(low) if register.is_gpr8() => low,
            Some(low) => whole.mixed("low byte", low),
            None => whole.cut_to(register.size()),
        })
    }

    pub fn set(&mut self, register: Register, value: Value) -> Option<()> {
        let number = number_of(register)?;
        let mut value = value.cut_to(register.size());
        if is_high_byte(register) || register.is_gpr16() {
            value = self.get(register.full_register())?.mixed("part", value);
        } else if register.is_gpr8() {
            self.low_bytes[number] = Some(value);
            return Some(());
        }
        self.registers[number] = value;
        if let Some(low) = self.low_bytes.get_mut(number) {
            *low = None;
        }
        Some(())
    }

    /// Puts a value in all the registers that a called function need not keep.
    pub fn overwrite_as_callee(&mut self, value: Value) {
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
        for register in [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11] {
            self.set(register, value);
        }
        self.registers[GENERAL_REGISTERS..].fill(value);
    }

    fn is_on_stack(&self, address: Term) -> bool {
        [Some(self.stack_pointer), self.frame_pointer].iter().flatten().any(|base| base.unknown == address.unknown)
    }

    /// `load` is the step that reads, or no step if it reads memory that other threads leave alone.
    pub fn load(&self, address: Value, size: usize, load: StepSet) -> Value {
        let mut written = self.slots.iter().rev().filter(|slot| slot.overlaps(address.term, size)).peekable();
        let mut sources = address.sources;
        match written.peek() {
            Some(latest) if latest.address == address.term && latest.size >= size => return latest.value.cut_to(size),
            Some(_) => {}
            None if self.is_on_stack(address.term) => {
                sources = sources.and(Sources { stack: true, clock: self.has_lost_the_time, ..Sources::default() });
            }
            None => sources.loads |= load,
        }
        let mut value = Value::unknown(("memory", address.term, size), sources);
        for slot in written {
            value = value.mixed("overlap", slot.value);
        }
        value
    }

    /// `None` if the address is not known to lie in the thread's own stack.
    pub fn store(&mut self, address: Value, size: usize, value: Value) -> Option<()> {
        self.is_on_stack(address.term).then(|| self.write(address.term, size, value))
    }

    /// A clock may write anywhere.
    pub fn store_time(&mut self, address: Value, size: usize, time: Value) {
        self.has_lost_the_time |= address.as_constant().is_none() && !self.is_on_stack(address.term);
        self.write(address.term, size, time);
    }

    fn write(&mut self, address: Term, size: usize, value: Value) {
        self.slots.retain(|slot| slot.address != address || slot.size > size);
        self.slots.push(Slot { address, size, value });
    }

    /// The values that differ from those in the same places a turn earlier.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Value> {
        let mut changes = Vec::new();
        let mut compare = |now: Option<Value>, before: Option<Value>| {
            changes.extend(now.filter(|now| before.is_none_or(|before| before.term != now.term)));
        };
        for (&now, &before) in self.registers.iter().zip(&earlier.registers) {
            compare(Some(now), Some(before));
        }
        for (&now, &before) in self.low_bytes.iter().zip(&earlier.low_bytes) {
            compare(now, before);
        }
        for now in &self.slots {
            let before = earlier.slots.iter().find(|slot| slot.address == now.address && slot.size == now.size);
            compare(Some(now.value), before.map(|slot| slot.value));
        }
        changes
    }
}
