//! The rule on small loops, assembled by hand.

use iced_x86::Register;

use super::code::{Buffer, Callee, Code};
use super::{Finder, Spin};

const START: u64 = 0x1000;
/// The slots that the loader fills with `clock_gettime`, and with some other library's function.
const CLOCK_SLOT: u64 = 0x10_0000;
const OTHER_SLOT: u64 = 0x10_0008;

/// One instruction. Jumps and calls name the line that they lead to.
#[derive(Clone, Copy)]
enum Line {
    Bytes(&'static [u8]),
    Jump(usize),
    /// The condition is the second byte of the instruction's long form.
    Branch(u8, usize),
    Call(usize),
    CallThrough(u64),
    JumpThrough(u64),
}
use Line::*;

const BELOW: u8 = 0x82;
const EQUAL: u8 = 0x84;
const NOT_EQUAL: u8 = 0x85;
const LESS: u8 = 0x8c;
const LESS_OR_EQUAL: u8 = 0x8e;
const GREATER: u8 = 0x8f;

const NOP: Line = Bytes(&[0x90]);
const PAUSE: Line = Bytes(&[0xf3, 0x90]);
const RETURN: Line = Bytes(&[0xc3]);
const RDTSC: Line = Bytes(&[0x0f, 0x31]);
const LOAD_FLAG: Line = Bytes(&[0x8b, 0x03]); // mov eax, [rbx]
const TEST_EAX: Line = Bytes(&[0x85, 0xc0]); // test eax, eax
const COMPARE_FLAG: Line = Bytes(&[0x83, 0x3b, 0x00]); // cmp dword [rbx], 0
const COMPARE_OTHER: Line = Bytes(&[0x83, 0x7b, 0x04, 0x00]); // cmp dword [rbx+4], 0
const STORE_SHARED: Line = Bytes(&[0x89, 0x7b, 0x08]); // mov [rbx+8], edi
const ONE_TO_EAX: Line = Bytes(&[0xb8, 1, 0, 0, 0]); // mov eax, 1
const EXCHANGE: Line = Bytes(&[0x87, 0x03]); // xchg [rbx], eax
const CLEAR_ECX: Line = Bytes(&[0x31, 0xc9]); // xor ecx, ecx
const COUNT_IN_ECX: Line = Bytes(&[0xff, 0xc1]); // inc ecx
const COMPARE_ECX_WITH_ESI: Line = Bytes(&[0x39, 0xf1]); // cmp ecx, esi
const POINT_TO_TIME: Line = Bytes(&[0x48, 0x89, 0xe6]); // mov rsi, rsp
const COMPARE_TIME: Line = Bytes(&[0x4c, 0x39, 0x24, 0x24]); // cmp [rsp], r12

const NONE: [usize; 0] = [];

#[derive(Clone, Default)]
struct Program {
    bytes: Vec<u8>,
    /// The address of each line, and that of the end.
    addresses: Vec<u64>,
    has_frame_pointer: bool,
}

impl Code for &Program {
    fn bytes_at(&self, address: u64) -> &[u8] {
        self.bytes.get(address.wrapping_sub(START) as usize..).unwrap_or_default()
    }

    fn callee_in(&self, slot: u64) -> Option<Callee> {
        (slot == CLOCK_SLOT).then_some(Callee::Clock { fills: Some(Buffer { pointer: Register::RSI, size: 16 }) })
    }

    fn has_frame_pointer(&self, _: u64) -> bool {
        self.has_frame_pointer
    }
}

impl Program {
    /// The first pass finds the addresses, and the second the distances.
    fn of(lines: &[Line]) -> Self {
        let mut program = Self { addresses: vec![START; lines.len() + 1], ..Self::default() };
        for _ in 0..2 {
            program.bytes.clear();
            for (index, line) in lines.iter().enumerate() {
                let (head, target) = match *line {
                    Bytes(bytes) => (bytes.to_vec(), None),
                    Jump(line) => (vec![0xe9], Some(program.addresses[line])),
                    Branch(condition, line) => (vec![0x0f, condition], Some(program.addresses[line])),
                    Call(line) => (vec![0xe8], Some(program.addresses[line])),
                    CallThrough(slot) => (vec![0xff, 0x15], Some(slot)),
                    JumpThrough(slot) => (vec![0xff, 0x25], Some(slot)),
                };
                program.bytes.extend(head);
                if let Some(target) = target {
                    program.bytes.extend((target.wrapping_sub(program.addresses[index + 1]) as u32).to_le_bytes());
                }
                program.addresses[index + 1] = START + program.bytes.len() as u64;
            }
        }
        program
    }

    /// The lines at which a sample is spinning, whoever called their function.
    fn spinning(&self) -> Vec<usize> {
        let mut finder = Finder::new(self);
        let mut spins = |address| finder.at_frame(address).samples.contains(&address);
        Vec::from_iter((0..self.addresses.len() - 1).filter(|&line| spins(self.addresses[line])))
    }

    fn frame_of_call(&self, line: usize) -> u64 {
        self.addresses[line + 1] - 1
    }

    fn beneath(&self, line: usize) -> Spin {
        Finder::new(self).at_frame(self.frame_of_call(line))
    }
}

fn spinning(lines: &[Line]) -> Vec<usize> {
    Program::of(lines).spinning()
}

/// A loop that does something, and then looks at a flag.
fn watching_after(body: &[Line]) -> Program {
    Program::of(&[body, &[COMPARE_FLAG, Branch(EQUAL, 0), RETURN]].concat())
}

fn spins_with(body: &[Line]) -> bool {
    !watching_after(body).spinning().is_empty()
}

#[test]
fn a_loop_on_a_flag_spins_and_the_code_around_it_does_not() {
    assert_eq!(spinning(&[NOP, LOAD_FLAG, TEST_EAX, Branch(EQUAL, 1), RETURN]), [1, 2, 3]);
    let compare_on_stack = Bytes(&[0x83, 0x3c, 0x24, 0x00]); // cmp dword [rsp], 0
    assert_eq!(spinning(&[compare_on_stack, Branch(EQUAL, 0), RETURN]), [0, 1]);
}

#[test]
fn a_turn_has_at_most_128_instructions() {
    assert_eq!(watching_after(&[NOP; 126]).spinning().len(), 128);
    assert!(!spins_with(&[NOP; 127]));
}

#[test]
fn a_turn_stores_only_to_its_own_stack() {
    assert!(spins_with(&[Bytes(&[0x89, 0x3c, 0x24])])); // mov [rsp], edi
    assert!(spins_with(&[Bytes(&[0xf0, 0x48, 0x83, 0x0c, 0x24, 0x00])])); // lock or qword [rsp], 0
    assert!(!spins_with(&[STORE_SHARED]));
    assert!(!spins_with(&[Bytes(&[0xf0, 0xff, 0x07])])); // lock inc dword [rdi]
    assert!(!spins_with(&[Bytes(&[0x64, 0x89, 0x3c, 0x25, 0, 0, 0, 0])])); // mov fs:[0], edi

    let through_rbp = watching_after(&[Bytes(&[0x89, 0x7d, 0xfc])]); // mov [rbp-4], edi
    assert_eq!(through_rbp.spinning(), NONE);
    assert_eq!(Program { has_frame_pointer: true, ..through_rbp }.spinning(), [0, 1, 2]);
}

#[test]
fn a_turn_calls_only_clocks() {
    assert!(spins_with(&[RDTSC]));
    assert!(spins_with(&[POINT_TO_TIME, CallThrough(CLOCK_SLOT)]));
    assert!(!spins_with(&[CallThrough(OTHER_SLOT)]));
    assert!(!spins_with(&[Bytes(&[0xff, 0xd5])])); // call rbp
    assert!(!spins_with(&[Bytes(&[0x0f, 0x05])])); // syscall
}

#[test]
fn a_turn_may_exchange_a_value_that_it_has_not_loaded() {
    // A sample just after the exchange may as well have found the lock free.
    assert_eq!(spinning(&[PAUSE, ONE_TO_EAX, EXCHANGE, TEST_EAX, Branch(NOT_EQUAL, 0), RETURN]), [0, 1, 2]);
    assert_eq!(spinning(&[PAUSE, LOAD_FLAG, EXCHANGE, TEST_EAX, Branch(NOT_EQUAL, 0), RETURN]), NONE);
    let one_more = Bytes(&[0x8d, 0x48, 0x01]); // lea ecx, [rax+1]
    let compare_and_exchange = Bytes(&[0xf0, 0x0f, 0xb1, 0x0b]); // lock cmpxchg [rbx], ecx
    assert_eq!(spinning(&[PAUSE, one_more, compare_and_exchange, Branch(NOT_EQUAL, 0), RETURN]), NONE);
}

#[test]
fn its_constants_let_a_turn_be_taken_twice_running() {
    let test_ecx = Bytes(&[0x85, 0xc9]); // test ecx, ecx
    let repeating_if =
        |condition| [CLEAR_ECX, COMPARE_FLAG, Branch(NOT_EQUAL, 5), test_ecx, Branch(condition, 0), RETURN];
    assert_eq!(spinning(&repeating_if(EQUAL)), [0, 1, 2, 3, 4]);
    assert_eq!(spinning(&repeating_if(NOT_EQUAL)), NONE);
    // This one can be taken once.
    assert_eq!(spinning(&[test_ecx, Branch(EQUAL, 5), CLEAR_ECX, COMPARE_FLAG, Branch(EQUAL, 0), RETURN]), NONE);
}

#[test]
fn a_turn_that_needs_memory_to_change_is_no_wait() {
    let compare_again = Bytes(&[0x3b, 0x03]); // cmp eax, [rbx]
    assert_eq!(spinning(&[LOAD_FLAG, compare_again, Branch(NOT_EQUAL, 0), RETURN]), NONE);
    assert_eq!(spinning(&[COMPARE_FLAG, Branch(GREATER, 4), COMPARE_FLAG, Branch(GREATER, 0), RETURN]), NONE);
}

#[test]
fn with_no_pause_a_turn_carries_nothing() {
    assert!(!spins_with(&[COUNT_IN_ECX]));
    assert!(!spins_with(&[Bytes(&[0xff, 0x04, 0x24])])); // inc dword [rsp]
    assert!(!spins_with(&[Bytes(&[0x48, 0x8b, 0x1b])])); // mov rbx, [rbx]
    assert!(!spins_with(&[Bytes(&[0xf2, 0x0f, 0x58, 0xc1])])); // addsd xmm0, xmm1
    assert!(!spins_with(&[Bytes(&[0xd8, 0xc1])])); // fadd st0, st1
    assert!(!spins_with(&[Bytes(&[0x48, 0x87, 0xd1])])); // xchg rcx, rdx
    assert!(spins_with(&[CLEAR_ECX, COUNT_IN_ECX]));
    assert!(spins_with(&[Bytes(&[0x0f, 0x94, 0xc0])])); // sete al
    assert!(spins_with(&[Bytes(&[0x89, 0x0c, 0x24]), Bytes(&[0x8b, 0x0c, 0x24])])); // mov [rsp], ecx; mov ecx, [rsp]
}

#[test]
fn with_a_pause_a_turn_carries_only_counters() {
    assert!(spins_with(&[PAUSE, COUNT_IN_ECX]));
    assert!(spins_with(&[PAUSE, Bytes(&[0xd1, 0xe1])])); // shl ecx, 1
    assert!(!spins_with(&[PAUSE, Bytes(&[0x03, 0x0b])])); // add ecx, [rbx]
    assert!(!spins_with(&[PAUSE, Bytes(&[0x48, 0x8b, 0x1b])])); // mov rbx, [rbx]
    // A back-off needs no load.
    assert_eq!(spinning(&[PAUSE, COUNT_IN_ECX, COMPARE_ECX_WITH_ESI, Branch(LESS, 0), RETURN]), [0, 1, 2, 3]);
}

#[test]
fn a_branch_depends_on_a_plain_load_and_on_no_clock() {
    assert_eq!(spinning(&[ONE_TO_EAX, EXCHANGE, TEST_EAX, Branch(NOT_EQUAL, 0), RETURN]), NONE);
    assert_eq!(spinning(&[LOAD_FLAG, Jump(0)]), NONE);
    let compare_with_deadline = Bytes(&[0x3b, 0x43, 0x04]); // cmp eax, [rbx+4]
    assert_eq!(spinning(&[RDTSC, compare_with_deadline, Branch(BELOW, 0), RETURN]), NONE);
    let with_time_out = [COMPARE_FLAG, Branch(NOT_EQUAL, 5), RDTSC, compare_with_deadline, Branch(BELOW, 0), RETURN];
    assert_eq!(spinning(&with_time_out), [0, 1, 2, 3, 4]);
    let compare_canary = Bytes(&[0x64, 0x48, 0x3b, 0x0c, 0x25, 0x28, 0, 0, 0]); // cmp rcx, fs:[0x28]
    let protected = [compare_canary, Branch(NOT_EQUAL, 5), RDTSC, compare_with_deadline, Branch(BELOW, 0), RETURN];
    assert_eq!(spinning(&protected), NONE);
}

#[test]
fn what_a_clock_writes_is_no_plain_load() {
    let pointer_from_before = Bytes(&[0x48, 0x89, 0xee]); // mov rsi, rbp
    let spins = |pointing, comparing| {
        !Program::of(&[pointing, CallThrough(CLOCK_SLOT), comparing, Branch(LESS, 0), RETURN]).beneath(1).is_empty()
    };
    assert!(spins(POINT_TO_TIME, COMPARE_FLAG));
    assert!(!spins(POINT_TO_TIME, COMPARE_TIME));
    // This pointer may lead to either place.
    assert!(!spins(pointer_from_before, COMPARE_TIME));
    assert!(!spins(pointer_from_before, COMPARE_FLAG));
}

#[test]
fn no_branch_leads_through_a_store_and_back_into_the_middle() {
    let with_detour = |detour: &[Line], rejoins| {
        let turn = [COMPARE_OTHER, Branch(GREATER, 5), COMPARE_FLAG, Branch(EQUAL, 0), RETURN];
        spinning(&[&turn, detour, &[Jump(rejoins)]].concat()).contains(&2)
    };
    assert!(!with_detour(&[STORE_SHARED], 2));
    assert!(with_detour(&[NOP], 2));
    assert!(with_detour(&[STORE_SHARED], 0));
    assert!(!with_detour(&[STORE_SHARED; 31], 2));
    assert!(with_detour(&[STORE_SHARED; 32], 2));
    let paused = [PAUSE, COMPARE_OTHER, Branch(LESS_OR_EQUAL, 4), STORE_SHARED, COMPARE_FLAG, Branch(EQUAL, 0), RETURN];
    assert_eq!(spinning(&paused), [0, 1, 2, 4, 5]);
}

#[test]
fn an_inner_loop_spins_only_if_it_watches() {
    let scanning = |body| {
        let inner = [body, COUNT_IN_ECX, COMPARE_ECX_WITH_ESI, Branch(LESS, 2)];
        spinning(&[&[LOAD_FLAG, CLEAR_ECX], &inner[..], &[TEST_EAX, Branch(EQUAL, 0), RETURN]].concat())
    };
    assert_eq!(scanning(Bytes(&[0x03, 0x04, 0x8b])), [0, 1, 2, 3, 4, 5, 6, 7]); // add eax, [rbx+4*rcx]
    assert_eq!(scanning(NOP), [0, 1, 6, 7]);
}

#[test]
fn work_is_not_spinning_by_a_turn_that_it_never_repeats() {
    let go_to_root = Bytes(&[0xbb, 0, 0, 0x20, 0]); // mov ebx, 0x200000
    assert_eq!(spinning(&[COMPARE_FLAG, go_to_root, Branch(EQUAL, 0), RETURN]), NONE);

    let dispatch = Bytes(&[0xff, 0xe0]); // jmp rax
    assert_eq!(spinning(&[COMPARE_FLAG, Branch(GREATER, 0), LOAD_FLAG, dispatch]), NONE);

    let compare_element = Bytes(&[0x83, 0x3c, 0x8b, 0x00]); // cmp dword [rbx+4*rcx], 0
    let search = [compare_element, Branch(EQUAL, 7), COUNT_IN_ECX, COMPARE_ECX_WITH_ESI, Branch(LESS, 1)];
    assert_eq!(spinning(&[&[CLEAR_ECX], &search[..], &[Jump(0), RETURN]].concat()), NONE);
}

#[test]
fn a_callee_spins_only_beneath_the_call_of_a_loop() {
    let counting = Program::of(&[Call(4), TEST_EAX, Branch(EQUAL, 0), RETURN, LOAD_FLAG, COUNT_IN_ECX, RETURN]);
    assert_eq!(counting.beneath(0), Spin::default());

    let callee = [LOAD_FLAG, TEST_EAX, Branch(EQUAL, 8), CallThrough(OTHER_SLOT), RETURN];
    let program = Program::of(&[&[Call(4), TEST_EAX, Branch(EQUAL, 0), RETURN], &callee[..]].concat());
    assert_eq!(program.spinning(), [0, 1, 2]);
    assert_eq!(program.beneath(0).samples, [4, 5, 6, 8].map(|line| program.addresses[line]));
}

#[test]
fn a_clock_is_found_through_a_function_and_a_stub() {
    let wait = [COMPARE_FLAG, Branch(NOT_EQUAL, 5), Call(6), TEST_EAX, Branch(LESS, 0), RETURN];
    let (make_room, take_time) = (Bytes(&[0x48, 0x83, 0xec, 0x10]), Bytes(&[0x58])); // sub rsp, 16; pop rax
    let now = [make_room, POINT_TO_TIME, Call(12), take_time, take_time, RETURN, JumpThrough(CLOCK_SLOT)];
    let program = Program::of(&[&wait[..], &now].concat());
    assert_eq!(program.spinning(), [0, 1, 2, 3, 4]);
    assert_eq!(program.beneath(2).clock_calls, [program.frame_of_call(8)]);
    assert_eq!(program.beneath(8), Spin::default());
}

#[test]
fn calls_are_followed_four_deep() {
    let nested = |depth: usize| {
        let mut lines = vec![Call(4), TEST_EAX, Branch(EQUAL, 0), RETURN];
        for _ in 1..depth {
            lines.extend([Call(lines.len() + 2), RETURN]);
        }
        lines.extend([LOAD_FLAG, RETURN]);
        spinning(&lines)
    };
    assert_eq!(nested(4), [0, 1, 2]);
    assert_eq!(nested(5), NONE);
}

#[test]
fn a_loop_with_countless_turns_is_given_up() {
    let mut lines = vec![COUNT_IN_ECX];
    for _ in 0..40 {
        lines.extend([COMPARE_FLAG, Branch(EQUAL, lines.len() + 3), NOP]);
    }
    lines.push(Jump(0));
    let program = Program::of(&lines);
    assert_eq!(Finder::new(&program).at_frame(START), Spin::default());
}

#[test]
fn any_bytes_are_safe() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut spins = 0;
    for _ in 0..3000 {
        // Random bytes alone seldom make a loop, so they get short branches, calls, and a way back to their start.
        let mut bytes = Vec::new();
        for _ in 0..random.usize(1..12) {
            match random.u8(0..8) {
                0 => bytes.extend([random.u8(0x70..0x80), random.i8(-20..20) as u8]),
                1 => bytes.extend([&[0xe8], &random.i32(-20..20).to_le_bytes()[..]].concat()),
                2 => bytes.extend([[0xf3, 0x90], [0x8b, 0x03], [0x90, 0xc3], [0x48, 0x0f]][random.usize(0..4)]),
                _ => bytes.extend([random.u8(..), random.u8(..)]),
            }
        }
        bytes.extend([random.u8(0x70..0x80), (-2 - bytes.len() as i8) as u8]);
        let program = Program { bytes, has_frame_pointer: random.bool(), ..Program::default() };
        let mut finder = Finder::new(&program);
        for address in (START - 1..=START + program.bytes.len() as u64).chain([0, u64::MAX]) {
            spins += finder.at_frame(address).samples.len();
        }
    }
    assert!(spins > 0, "no bytes reached the end of the rule");
}
