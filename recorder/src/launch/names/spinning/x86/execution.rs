//! Executes a turn on values that are mostly unknown.
//!
//! The instructions that move constants and pointers into the stack are computed. Of any other, it is enough to know
//! that all that it writes depends on all that it reads. A function here gives `None` when the turn is ruled out.

use iced_x86::{ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register, UsedMemory};

use super::code::Buffer;
use super::comparisons::{Assumptions, Flags};
use super::step_set::StepSet;
use super::steps::{Flow, Step, Store, reads, writes};
use super::storage::Storage;
use super::values::{Sources, Term, Value};

const WORD: usize = 8;

/// A branch as a turn met it.
pub struct Decision {
    pub step: usize,
    pub flags: Flags,
}

/// What happened in one turn.
#[derive(Default)]
pub struct Passage {
    pub decisions: Vec<Decision>,
    /// The address of each load.
    pub loads: Vec<Term>,
}

pub struct Execution<'a> {
    pub storage: Storage,
    pub reads_clock: bool,
    flags: Flags,
    assumptions: Assumptions,
    /// The position in the turn of the step that is being executed.
    step: usize,
    passage: Passage,
    information: &'a mut InstructionInfoFactory,
}

impl<'a> Execution<'a> {
    pub fn new(has_frame_pointer: bool, information: &'a mut InstructionInfoFactory) -> Self {
        Self {
            storage: Storage::new(has_frame_pointer),
            reads_clock: false,
            flags: Flags::of_result(Value::unknown("flags", Sources::default()), WORD),
            assumptions: Assumptions::default(),
            step: 0,
            passage: Passage::default(),
            information,
        }
    }

    /// Takes the turn once more. `None` if it cannot be taken, or stores outside the stack.
    pub fn take(&mut self, turn: &[Step]) -> Option<Passage> {
        for (index, step) in turn.iter().enumerate() {
            self.step = index;
            match step.flow {
                Flow::Next if step.store == Store::Fence => self.flags = Flags::of_result(Value::constant(1), WORD),
                Flow::Next if step.store == Store::Exchange => self.exchange(&step.instruction)?,
                Flow::Next => self.compute(&step.instruction)?,
                Flow::Branch(target) if target != step.end() => {
                    let is_taken = turn[(index + 1) % turn.len()].place.address == target;
                    let condition = step.instruction.condition_code();
                    if !self.assumptions.assume(self.flags.comparison, condition, is_taken) {
                        return None;
                    }
                    self.passage.decisions.push(Decision { step: index, flags: self.flags });
                }
                Flow::Branch(_) | Flow::Jump(_) => {}
                Flow::Call(_) => self.push(Value::constant(step.end()))?,
                Flow::Return => _ = self.pop()?,
                Flow::Clock { fills, is_tail_call } => self.call_clock(fills, is_tail_call)?,
                Flow::Dispatch | Flow::Unknown => return None,
            }
        }
        Some(std::mem::take(&mut self.passage))
    }

    /// Each reading of a clock has the same term in every turn, so that the time does not count as carried.
    fn time(&mut self) -> Value {
        self.reads_clock = true;
        Value::unknown(("time", self.step), Sources { clock: true, ..Sources::default() })
    }

    fn call_clock(&mut self, fills: Option<Buffer>, is_tail_call: bool) -> Option<()> {
        let time = self.time();
        if let Some(buffer) = fills {
            self.storage.store_time(self.storage.get(buffer.pointer)?, buffer.size.into(), time);
        }
        self.storage.overwrite_as_callee(time);
        self.flags = Flags::of_result(time, WORD);
        if is_tail_call {
            self.pop()?;
        }
        Some(())
    }

    /// An attempt at a lock offers a fixed value. An update of a counter offers or expects one that it has loaded.
    fn exchange(&mut self, instruction: &Instruction) -> Option<()> {
        let found = Value::unknown(("exchange", self.step), Sources { exchange: true, ..Sources::default() });
        let offered = self.operand(instruction, 1)?;
        let receiver = match instruction.mnemonic() {
            Mnemonic::Xchg => Some(instruction.op1_register()),
            Mnemonic::Cmpxchg if size_of_operand(instruction, 0) == 1 => Some(Register::AL),
            Mnemonic::Cmpxchg => Some(Register::RAX),
            _ => None,
        };
        let mut sources = offered.sources;
        if let Some(receiver) = receiver {
            sources = sources.and(self.storage.get(receiver)?.sources);
            self.storage.set(receiver, found)?;
        }
        if instruction.rflags_modified() != 0 {
            self.flags = Flags::of_result(Value::unknown(("flags", found.term), found.sources), WORD);
        }
        (!sources.has_shared_memory()).then_some(())
    }

    fn compute(&mut self, instruction: &Instruction) -> Option<()> {
        use Mnemonic::*;
        match instruction.mnemonic() {
            Nop | Pause | Endbr64 | Lfence | Mfence | Sfence => Some(()),
            Mov | Movzx => {
                let value = self.operand(instruction, 1)?;
                self.put(instruction, value)
            }
            Movsx | Movsxd => {
                let value = self.operand(instruction, 1)?.sign_extended_from(size_of_operand(instruction, 1));
                self.put(instruction, value)
            }
            Lea => self.put(instruction, self.address_in(instruction)?),
            Add | Sub | Cmp | Inc | Dec | And | Or | Xor | Test => self.arithmetic(instruction),
            Push => {
                let value = self.operand(instruction, 0)?;
                self.push(value)
            }
            Pop => {
                let value = self.pop()?;
                self.put(instruction, value)
            }
            Leave => {
                self.storage.set(Register::RSP, self.storage.get(Register::RBP)?)?;
                let value = self.pop()?;
                self.storage.set(Register::RBP, value)
            }
            // These keep the upper part of their destination, which no scalar code reads.
            Cvtsi2sd | Cvtsi2ss | Cvtss2sd | Cvtsd2ss | Vcvtsi2sd | Vcvtsi2ss | Vcvtusi2sd => {
                let value = self.operand(instruction, instruction.op_count().checked_sub(1)?)?;
                self.put(instruction, Value::unknown((instruction.ip(), value.term), value.sources))
            }
            _ if instruction.condition_code() != ConditionCode::None => self.conditional(instruction),
            _ => self.any_other(instruction),
        }
    }

    fn arithmetic(&mut self, instruction: &Instruction) -> Option<()> {
        use Mnemonic::*;
        let mnemonic = instruction.mnemonic();
        let size = size_of_operand(instruction, 0);
        let left = self.operand(instruction, 0)?;
        let right = if matches!(mnemonic, Inc | Dec) { Value::constant(1) } else { self.operand(instruction, 1)? };
        let is_one_register = instruction.op0_kind() == OpKind::Register
            && instruction.op1_kind() == OpKind::Register
            && instruction.op0_register() == instruction.op1_register();
        let folded = |number| Value { sources: left.sources.and(right.sources), ..Value::constant(number) };
        let result = match (mnemonic, left.as_constant(), right.as_constant()) {
            (Xor | Sub, ..) if is_one_register => Value::constant(0),
            (And | Or | Test, ..) if is_one_register => left,
            (Add | Inc, ..) => left.plus(right),
            (Sub | Dec | Cmp, ..) => left.minus(right),
            (And | Test, Some(left), Some(right)) => folded(left & right),
            (And | Test, Some(0), _) | (And | Test, _, Some(0)) => Value::constant(0),
            (Or, Some(left), Some(right)) => folded(left | right),
            (Xor, Some(left), Some(right)) => folded(left ^ right),
            (Or | Xor, Some(0), _) => right,
            (Or | Xor, _, Some(0)) => left,
            (Test, ..) => left.mixed(And, right),
            _ => left.mixed(mnemonic, right),
        };
        self.flags = match mnemonic {
            Sub | Cmp => Flags::of_comparing(left, right, size),
            Add | Inc | Dec => Flags::of_result(result, size),
            _ => Flags::of_comparing(result, Value::constant(0), size),
        };
        if matches!(mnemonic, Cmp | Test) { Some(()) } else { self.put(instruction, result) }
    }

    /// A `set` has one operand, and a `cmov` two.
    fn conditional(&mut self, instruction: &Instruction) -> Option<()> {
        let holds = self.assumptions.decide(self.flags.comparison, instruction.condition_code());
        let mut value = match (holds, instruction.op_count()) {
            (Some(holds), 1) => Value::constant(holds.into()),
            (Some(holds), 2) => self.operand(instruction, holds.into())?,
            _ => return self.any_other(instruction),
        };
        value.sources = value.sources.and(self.flags.sources);
        self.put(instruction, value)
    }

    fn any_other(&mut self, instruction: &Instruction) -> Option<()> {
        let information = self.information.info(instruction);
        let (registers, memory) = (information.used_registers().to_vec(), information.used_memory().to_vec());
        let mut inputs = match instruction.mnemonic() {
            Mnemonic::Rdtsc | Mnemonic::Rdtscp => self.time(),
            _ => Value::unknown(instruction.ip(), Sources::default()),
        };
        if instruction.rflags_read() != 0 {
            inputs = inputs.mixed("flags", self.flags.as_value());
        }
        for used in registers.iter().filter(|used| reads(used.access()) && !used.register().is_segment_register()) {
            inputs = inputs.mixed("register", self.storage.get(used.register())?);
        }
        for used in memory.iter().filter(|used| reads(used.access())) {
            let value = self.load(self.address_of(used)?, used.memory_size().size(), used.segment());
            inputs = inputs.mixed("memory", value);
        }
        let output = |register: Register| Value::unknown((inputs.term, register), inputs.sources);
        for used in memory.iter().filter(|used| writes(used.access())) {
            // A size of 0 stands for one that varies, as with `rep stos`.
            let size = Some(used.memory_size().size()).filter(|&size| size > 0)?;
            self.storage.store(self.address_of(used)?, size, inputs)?;
        }
        for used in registers.iter().filter(|used| writes(used.access())) {
            self.storage.set(used.register(), output(used.register()))?;
        }
        if instruction.rflags_modified() != 0 {
            self.flags = Flags::of_comparing(output(Register::None), Value::constant(0), WORD);
        }
        Some(())
    }

    fn push(&mut self, value: Value) -> Option<()> {
        let top = self.storage.get(Register::RSP)?.minus(Value::constant(WORD as u64));
        self.storage.set(Register::RSP, top)?;
        self.storage.store(top, WORD, value)
    }

    fn pop(&mut self) -> Option<Value> {
        let top = self.storage.get(Register::RSP)?;
        self.storage.set(Register::RSP, top.plus(Value::constant(WORD as u64)))?;
        Some(self.load(top, WORD, Register::SS))
    }

    fn operand(&mut self, instruction: &Instruction, operand: u32) -> Option<Value> {
        match instruction.op_kind(operand) {
            OpKind::Register => self.storage.get(instruction.op_register(operand)),
            OpKind::Memory => {
                let size = instruction.memory_size().size();
                Some(self.load(self.address_in(instruction)?, size, instruction.memory_segment()))
            }
            _ => instruction.try_immediate(operand).ok().map(Value::constant),
        }
    }

    /// Writes the first operand.
    fn put(&mut self, instruction: &Instruction, value: Value) -> Option<()> {
        match instruction.op0_kind() {
            OpKind::Register => self.storage.set(instruction.op0_register(), value),
            _ => self.storage.store(self.address_in(instruction)?, instruction.memory_size().size(), value),
        }
    }

    /// Nobody waits for a thread-local variable, such as the canary that a protected function checks.
    fn load(&mut self, address: Value, size: usize, segment: Register) -> Value {
        self.passage.loads.push(address.term);
        let is_thread_local = matches!(segment, Register::FS | Register::GS);
        self.storage.load(address, size, if is_thread_local { StepSet::EMPTY } else { StepSet::only(self.step) })
    }

    fn address_in(&self, instruction: &Instruction) -> Option<Value> {
        // The decoder has added the instruction's own address to the displacement already.
        let base = if instruction.is_ip_rel_memory_operand() { Register::None } else { instruction.memory_base() };
        let (index, scale) = (instruction.memory_index(), instruction.memory_index_scale());
        self.address(base, index, scale, instruction.memory_displacement64())
    }

    fn address_of(&self, memory: &UsedMemory) -> Option<Value> {
        self.address(memory.base(), memory.index(), memory.scale(), memory.displacement())
    }

    fn address(&self, base: Register, index: Register, scale: u32, displacement: u64) -> Option<Value> {
        let mut address = Value::constant(0);
        if base != Register::None {
            address = self.storage.get(base)?;
        }
        if index != Register::None {
            let index = self.storage.get(index)?;
            address = address.plus(match index.as_constant() {
                Some(number) => Value { sources: index.sources, ..Value::constant(number.wrapping_mul(scale.into())) },
                None => index.mixed("scale", Value::constant(scale.into())),
            });
        }
        Some(address.plus(Value::constant(displacement)))
    }
}

fn size_of_operand(instruction: &Instruction, operand: u32) -> usize {
    match instruction.op_kind(operand) {
        OpKind::Register => instruction.op_register(operand).size(),
        _ => instruction.memory_size().size(),
    }
}
