//! Where each version of CPython keeps what the recorder reads, in bytes.
//!
//! `tests/programs/cpython_layout.c` prints these from a version's headers, and a test compares the two. No offset into
//! `_PyRuntime` is among them, since those change between the releases of one version.

/// In the place of an offset: the version has no such field.
pub const ABSENT: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor_version: u32,
    pub is_free_threaded: bool,
    /// In a thread's state.
    pub thread_id: usize,
    pub kernel_id: usize,
    /// The record that each call of the evaluator keeps on the native stack, and in that the record of the call before.
    pub cframe: usize,
    pub cframe_previous: usize,
    /// In the state, or in 3.11 and 3.12 in the `cframe`.
    pub innermost_frame: usize,
    pub frame_caller: usize,
    pub frame_code: usize,
    pub frame_instruction: usize,
    /// The byte that marks the first frame of a call of the evaluator.
    pub frame_entry: usize,
    /// Which of its code's copies of the bytecode a frame runs, and where the code lists those.
    pub frame_copy: usize,
    pub code_copies: usize,
    pub code_name: usize,
    pub code_file: usize,
    pub code_first_line: usize,
    pub code_lines: usize,
    pub code_version: usize,
    pub bytecode: usize,
    pub object_type: usize,
    pub object_length: usize,
    pub type_name: usize,
    pub bytes_content: usize,
    pub text_hash: usize,
    pub text_state: usize,
    /// The three bits of a string's width start here. The next two say that it is compact, and that it is ASCII.
    pub text_width_bit: usize,
    pub ascii_content: usize,
    pub wide_content: usize,
    /// Where `_PyRuntime` tells a debugger three of the above.
    pub told_thread_id: usize,
    pub told_instruction: usize,
    pub told_bytecode: usize,
}

/// From 3.12, a frame whose entry byte is at least this lies on the native stack, and has no code to show.
pub const FIRST_OWNER_OF_ENTRIES: u8 = 3;

/// The parts of the GIL, from the condition on which threads wait for it.
pub const GIL_HOLDER_BEFORE: usize = 24;
pub const GIL_MUTEX: usize = 48;
pub const GIL_HAND_OVER: usize = GIL_MUTEX + if cfg!(target_arch = "aarch64") { 48 } else { 40 };
pub const GIL_HAND_OVER_MUTEX: usize = GIL_HAND_OVER + 48;

const V3_9: Layout = Layout {
    minor_version: 9,
    is_free_threaded: false,
    thread_id: 176,
    kernel_id: ABSENT,
    cframe: ABSENT,
    cframe_previous: ABSENT,
    innermost_frame: 24,
    frame_caller: 24,
    frame_code: 32,
    frame_instruction: 104,
    frame_entry: ABSENT,
    frame_copy: ABSENT,
    code_copies: ABSENT,
    code_name: 112,
    code_file: 104,
    code_first_line: 40,
    code_lines: 120,
    code_version: ABSENT,
    bytecode: ABSENT,
    object_type: 8,
    object_length: 16,
    type_name: 24,
    bytes_content: 32,
    text_hash: 24,
    text_state: 32,
    text_width_bit: 2,
    ascii_content: 48,
    wide_content: 72,
    told_thread_id: ABSENT,
    told_instruction: ABSENT,
    told_bytecode: ABSENT,
};

const V3_10: Layout = Layout { minor_version: 10, cframe: 48, cframe_previous: 8, frame_instruction: 96, ..V3_9 };

const V3_11: Layout = Layout {
    minor_version: 11,
    thread_id: 152,
    kernel_id: 160,
    cframe: 56,
    cframe_previous: 16,
    innermost_frame: 8,
    frame_caller: 48,
    frame_instruction: 56,
    frame_entry: 68,
    code_name: 128,
    code_file: 112,
    code_first_line: 72,
    code_lines: 136,
    bytecode: 184,
    ..V3_10
};

const V3_12: Layout = Layout {
    minor_version: 12,
    thread_id: 136,
    kernel_id: 144,
    cframe_previous: 8,
    innermost_frame: 0,
    frame_caller: 8,
    frame_code: 0,
    frame_entry: 70,
    code_first_line: 68,
    code_version: 92,
    bytecode: 192,
    ascii_content: 40,
    wide_content: 56,
    ..V3_11
};

const V3_13: Layout = Layout {
    minor_version: 13,
    thread_id: 152,
    kernel_id: 160,
    cframe: ABSENT,
    cframe_previous: ABSENT,
    innermost_frame: 72,
    bytecode: 200,
    told_thread_id: 192,
    told_instruction: 248,
    told_bytecode: 344,
    ..V3_12
};

const V3_14: Layout = Layout {
    minor_version: 14,
    frame_entry: 74,
    bytecode: 208,
    told_thread_id: 216,
    told_instruction: 272,
    told_bytecode: 384,
    ..V3_13
};

/// Every object has a longer header there.
const fn free_threaded(usual: Layout) -> Layout {
    const MORE: usize = 16;
    Layout {
        is_free_threaded: true,
        code_name: usual.code_name + MORE,
        code_file: usual.code_file + MORE,
        code_first_line: usual.code_first_line + MORE,
        code_lines: usual.code_lines + MORE,
        code_version: usual.code_version + MORE,
        bytecode: usual.bytecode + MORE,
        object_type: usual.object_type + MORE,
        object_length: usual.object_length + MORE,
        type_name: usual.type_name + MORE,
        bytes_content: usual.bytes_content + MORE,
        text_hash: usual.text_hash + MORE,
        text_state: usual.text_state + MORE,
        ascii_content: usual.ascii_content + MORE,
        wide_content: usual.wide_content + MORE,
        ..usual
    }
}

pub static LAYOUTS: [Layout; 8] = [
    V3_9,
    V3_10,
    V3_11,
    V3_12,
    V3_13,
    V3_14,
    free_threaded(V3_13),
    Layout {
        frame_entry: 78,
        frame_copy: 72,
        code_copies: 224,
        bytecode: 232,
        text_width_bit: 8,
        ..free_threaded(V3_14)
    },
];
