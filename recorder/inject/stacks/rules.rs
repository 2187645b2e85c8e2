//! How to get from a frame to its caller's, from an object's `.eh_frame`.
//!
//! libgcc's reader takes locks, and crashes in a signal handler. This one follows only the frame
//! address (CFA), the return address and two registers.

use super::machine::{FP, RETURN_ADDRESS, SP, THIRD};

/// Where a caller's register is.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Saved {
    Unchanged = 0,
    Undefined,
    FromFrameAddress(i16),
    FromFramePointer(i16),
    InRegister(u8),
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum FrameAddress {
    /// The tables do not say, or not in a way that we follow.
    Unknown = 0,
    Sum {
        register: u8,
        offset: i32,
    },
    /// Read at that sum, with something added: the function has realigned its stack.
    Stored {
        register: u8,
        added: i16,
        offset: i32,
    },
    /// A signal handler returns here.
    Signal,
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub frame_address: FrameAddress,
    pub return_address: Saved,
    pub fp: Saved,
    pub third: Saved,
}

impl Rule {
    pub const UNKNOWN: Self = Self {
        frame_address: FrameAddress::Unknown,
        return_address: Saved::Unchanged,
        fp: Saved::Unchanged,
        third: Saved::Unchanged,
    };

    /// For code with no tables, in the hope that it keeps a frame pointer. Compilers at run time do.
    pub const BY_FRAME_POINTER: Self = Self {
        frame_address: FrameAddress::Sum { register: FP, offset: 16 },
        return_address: Saved::FromFrameAddress(-8),
        fp: Saved::FromFrameAddress(-16),
        third: Saved::Unchanged,
    };

    /// For the procedure linkage table, which has no tables where the return address is in a register.
    pub const OF_STUB: Self = Self { frame_address: FrameAddress::Sum { register: SP, offset: 0 }, ..Self::UNKNOWN };

    fn register(&mut self, number: u64) -> Option<&mut Saved> {
        match u8::try_from(number).ok()? {
            RETURN_ADDRESS => Some(&mut self.return_address),
            FP => Some(&mut self.fp),
            number if number == THIRD => Some(&mut self.third),
            _ => None,
        }
    }
}

/// `DW_EH_PE_…`
mod encoding {
    pub const ABSOLUTE: u8 = 0;
    pub const UNSIGNED_4: u8 = 3;
    pub const UNSIGNED_8: u8 = 4;
    pub const SIGNED_4: u8 = 0xb;
    pub const SIGNED_8: u8 = 0xc;
    pub const FROM_HERE: u8 = 0x10;
    pub const FROM_TABLE: u8 = 0x30;
}

/// `DW_CFA_…`
mod instruction {
    pub const NOP: u8 = 0;
    pub const ADVANCE_1: u8 = 2;
    pub const ADVANCE_2: u8 = 3;
    pub const ADVANCE_4: u8 = 4;
    pub const OFFSET_EXTENDED: u8 = 5;
    pub const RESTORE_EXTENDED: u8 = 6;
    pub const UNDEFINED: u8 = 7;
    pub const SAME_VALUE: u8 = 8;
    pub const REGISTER: u8 = 9;
    pub const REMEMBER_STATE: u8 = 0xa;
    pub const RESTORE_STATE: u8 = 0xb;
    pub const DEF_CFA: u8 = 0xc;
    pub const DEF_CFA_REGISTER: u8 = 0xd;
    pub const DEF_CFA_OFFSET: u8 = 0xe;
    pub const DEF_CFA_EXPRESSION: u8 = 0xf;
    pub const EXPRESSION: u8 = 0x10;
    pub const OFFSET_EXTENDED_SIGNED: u8 = 0x11;
    pub const DEF_CFA_SIGNED: u8 = 0x12;
    pub const DEF_CFA_OFFSET_SIGNED: u8 = 0x13;
    pub const VAL_EXPRESSION: u8 = 0x16;
    pub const NEGATE_RA_STATE: u8 = 0x2d;
    pub const ARGS_SIZE: u8 = 0x2e;
    /// These three hold an operand in their lower six bits.
    pub const ADVANCE: u8 = 0x40;
    pub const OFFSET: u8 = 0x80;
    pub const RESTORE: u8 = 0xc0;
}

/// `DW_OP_…`
mod operation {
    pub const DEREF: u8 = 6;
    pub const AND: u8 = 0x1a;
    pub const PLUS: u8 = 0x22;
    pub const PLUS_CONSTANT: u8 = 0x23;
    pub const SHIFT_LEFT: u8 = 0x24;
    pub const AT_LEAST: u8 = 0x2a;
    pub const LITERAL_0: u8 = 0x30;
    pub const BASE_REGISTER_0: u8 = 0x70;
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// The contents of a CIE or an FDE.
    ///
    /// # Safety
    /// One lies at the address, in a loaded object.
    unsafe fn of_entry(address: usize) -> Option<Self> {
        // SAFETY: the caller's promise. An entry starts with its length.
        unsafe {
            let length = (address as *const u32).read_unaligned();
            (length != u32::MAX).then(|| Self(core::slice::from_raw_parts((address + 4) as *const u8, length as usize)))
        }
    }

    fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A LEB128 number, and how many bits it had.
    fn variable(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    fn unsigned(&mut self) -> Option<u64> {
        self.variable().map(|(value, _)| value)
    }

    fn signed(&mut self) -> Option<i64> {
        self.variable().map(|(value, bits)| (value as i64) << (64 - bits) >> (64 - bits))
    }

    /// Bytes that follow their count.
    fn block(&mut self) -> Option<Reader<'a>> {
        let length = self.unsigned()?;
        self.0.split_off(..length as usize).map(Reader)
    }

    fn pointer(&mut self, form: u8) -> Option<usize> {
        let base = if form & 0x70 == encoding::FROM_HERE { self.address() } else { 0 };
        let value = match form & 0xf {
            encoding::UNSIGNED_4 => u32::from_le_bytes(self.array()?) as usize,
            encoding::SIGNED_4 => i32::from_le_bytes(self.array()?) as usize,
            encoding::ABSOLUTE | encoding::UNSIGNED_8 | encoding::SIGNED_8 => usize::from_le_bytes(self.array()?),
            _ => return None,
        };
        Some(base.wrapping_add(value))
    }
}

/// What a CIE says of its functions.
struct Common<'a> {
    code_unit: usize,
    data_unit: i64,
    pointer_form: u8,
    has_extras: bool,
    is_signal_frame: bool,
    instructions: &'a [u8],
}

impl<'a> Common<'a> {
    fn parse(mut entry: Reader<'a>) -> Option<Self> {
        let [_, _, _, _, _version] = entry.array()?;
        let letters = entry.0.split_off(..=entry.0.iter().position(|&byte| byte == 0)?)?;
        let code_unit = entry.unsigned()? as usize;
        let data_unit = entry.signed()?;
        entry.unsigned().filter(|&column| column == RETURN_ADDRESS.into())?;
        let has_extras = letters[0] == b'z';
        let mut extras = if has_extras { entry.block()? } else { Reader(&[]) };
        let mut pointer_form = encoding::ABSOLUTE;
        for letter in letters {
            match letter {
                b'R' => pointer_form = extras.byte()?,
                b'L' => drop(extras.byte()?),
                b'P' => drop(extras.byte().and_then(|form| extras.pointer(form))?),
                _ => {}
            }
        }
        let is_signal_frame = letters.contains(&b'S');
        Some(Self { code_unit, data_unit, pointer_form, has_extras, is_signal_frame, instructions: entry.0 })
    }
}

/// The rule at a code address.
///
/// # Safety
/// `table` is the `.eh_frame_hdr` of a loaded object.
pub unsafe fn find(table: usize, address: usize) -> Option<Rule> {
    // SAFETY: the caller's promise. The table points to FDEs, and each of those to its CIE.
    let (mut entry, common) = unsafe {
        let mut entry = Reader::of_entry(entry_before(table, address)?)?;
        let common = entry.address().checked_sub(u32::from_le_bytes(entry.array()?) as usize)?;
        (entry, Common::parse(Reader::of_entry(common)?)?)
    };
    let start = entry.pointer(common.pointer_form)?;
    let size = entry.pointer(common.pointer_form & 0xf)?;
    let distance = address.checked_sub(start).filter(|&distance| distance < size)?;
    if common.is_signal_frame {
        return Some(Rule { frame_address: FrameAddress::Signal, ..Rule::UNKNOWN });
    } else if common.has_extras {
        entry.block()?;
    }
    let initial = run(Reader(common.instructions), &common, Rule::UNKNOWN, usize::MAX, address)?;
    run(entry, &common, initial, distance, address)
}

/// # Safety
/// As for [`find`].
unsafe fn entry_before(table: usize, address: usize) -> Option<usize> {
    const USUAL_FORMS: [u8; 2] = [encoding::UNSIGNED_4, encoding::FROM_TABLE | encoding::SIGNED_4];
    // SAFETY: the caller's promise. With these forms, a count and its pairs follow a pointer of four bytes.
    let pairs = unsafe {
        let [version, pointer_form, forms @ ..] = *(table as *const [u8; 4]);
        if version != 1 || pointer_form & 7 != encoding::UNSIGNED_4 || forms != USUAL_FORMS || !table.is_multiple_of(4)
        {
            return None;
        }
        core::slice::from_raw_parts((table + 12) as *const [i32; 2], *((table + 8) as *const u32) as usize)
    };
    let place = |offset: i32| table.wrapping_add(offset as usize);
    let after = pairs.partition_point(|&[start, _]| place(start) <= address);
    Some(place(pairs.get(after.checked_sub(1)?)?[1]))
}

/// Runs instructions up to `distance` from the function's start.
fn run(mut code: Reader, common: &Common, mut initial: Rule, distance: usize, address: usize) -> Option<Rule> {
    use instruction::*;
    let mut rule = initial;
    let mut remembered = [initial; 4];
    let mut remembered_count = 0;
    let mut reached = 0usize;
    let scaled = |units: i64| units.wrapping_mul(common.data_unit);
    let at_offset = |units: i64| scaled(units).try_into().map_or(Saved::Unknown, Saved::FromFrameAddress);
    let sum = |register: u64, offset: i64| {
        Some(FrameAddress::Sum { register: register.try_into().ok()?, offset: offset.try_into().ok()? })
    };
    while let Some(byte) = code.byte().filter(|_| reached <= distance) {
        let operand = u64::from(byte & 0x3f);
        let mut advance = 0;
        let mut change = None;
        let (register, offset) = match rule.frame_address {
            FrameAddress::Sum { register, offset } => (register.into(), offset.into()),
            _ => (SP.into(), 0),
        };
        match if byte < ADVANCE { byte } else { byte & 0xc0 } {
            NOP | NEGATE_RA_STATE => {}
            ARGS_SIZE => drop(code.unsigned()?),
            ADVANCE => advance = operand as usize,
            ADVANCE_1 => advance = code.byte()?.into(),
            ADVANCE_2 => advance = u16::from_le_bytes(code.array()?).into(),
            ADVANCE_4 => advance = u32::from_le_bytes(code.array()?) as usize,
            OFFSET => change = Some((operand, at_offset(code.unsigned()? as i64))),
            OFFSET_EXTENDED => change = Some((code.unsigned()?, at_offset(code.unsigned()? as i64))),
            OFFSET_EXTENDED_SIGNED => change = Some((code.unsigned()?, at_offset(code.signed()?))),
            restore @ (RESTORE | RESTORE_EXTENDED) => {
                let number = if restore == RESTORE { operand } else { code.unsigned()? };
                change = initial.register(number).map(|saved| (number, *saved));
            }
            UNDEFINED => change = Some((code.unsigned()?, Saved::Undefined)),
            SAME_VALUE => change = Some((code.unsigned()?, Saved::Unchanged)),
            REGISTER => change = Some((code.unsigned()?, Saved::InRegister(code.unsigned()?.try_into().ok()?))),
            EXPRESSION => change = Some((code.unsigned()?, saved_by(code.block()?).unwrap_or(Saved::Unknown))),
            VAL_EXPRESSION => change = Some((code.unsigned()?, code.block().map(|_| Saved::Unknown)?)),
            REMEMBER_STATE => {
                *remembered.get_mut(remembered_count)? = rule;
                remembered_count += 1;
            }
            RESTORE_STATE => {
                remembered_count = remembered_count.checked_sub(1)?;
                rule = remembered[remembered_count];
            }
            DEF_CFA => rule.frame_address = sum(code.unsigned()?, code.unsigned()? as i64)?,
            DEF_CFA_SIGNED => rule.frame_address = sum(code.unsigned()?, scaled(code.signed()?))?,
            DEF_CFA_REGISTER => rule.frame_address = sum(code.unsigned()?, offset)?,
            DEF_CFA_OFFSET => rule.frame_address = sum(register, code.unsigned()? as i64)?,
            DEF_CFA_OFFSET_SIGNED => rule.frame_address = sum(register, scaled(code.signed()?))?,
            DEF_CFA_EXPRESSION => {
                rule.frame_address = frame_address_by(code.block()?, address).unwrap_or(FrameAddress::Unknown)
            }
            _ => return None,
        }
        reached = reached.saturating_add(advance.saturating_mul(common.code_unit));
        if let Some((number, saved)) = change
            && let Some(register) = rule.register(number)
        {
            *register = saved;
        }
    }
    Some(rule)
}

fn saved_by(mut expression: Reader) -> Option<Saved> {
    expression.byte().filter(|&first| first == operation::BASE_REGISTER_0 + FP)?;
    expression.signed()?.try_into().ok().filter(|_| expression.0.is_empty()).map(Saved::FromFramePointer)
}

fn frame_address_by(mut expression: Reader, address: usize) -> Option<FrameAddress> {
    use operation::*;
    const FIFTEEN: u8 = LITERAL_0 + 15;
    let register = expression.byte()?.checked_sub(BASE_REGISTER_0).filter(|&number| number < 32)?;
    let offset = expression.signed()?.try_into().ok()?;
    match *expression.0 {
        [DEREF] => Some(FrameAddress::Stored { register, added: 0, offset }),
        [DEREF, PLUS_CONSTANT, ref constant @ ..] => {
            Some(FrameAddress::Stored { register, added: Reader(constant).unsigned()?.try_into().ok()?, offset })
        }
        // An entry of the procedure linkage table pushes a word, at some byte of its 16.
        [_, 0, FIFTEEN, AND, pushed_at, AT_LEAST, _, SHIFT_LEFT, PLUS] => {
            let has_pushed = address & 15 >= pushed_at.checked_sub(LITERAL_0)?.into();
            Some(FrameAddress::Sum { register, offset: offset + if has_pushed { 8 } else { 0 } })
        }
        _ => None,
    }
}
