//! The events of one location, with global ids and corrected times.

use super::fields::Fields;
use super::local::Local;
use super::records::{Record, Records, Stop};
use crate::otf2::codes::{event::*, *};
use tracemill_model::InputFile;

/// The leading fields of an event: `b` is a byte and `n` a number. A capital is a reference to a
/// String, Metric, Comm, Parameter, conteXt, File or Handle.
#[inline(always)]
fn layout(id: u8) -> &'static [u8] {
    match id {
        SEND | RECV => b"nCnn",
        ISEND | IRECV => b"nCnnn",
        PROBE => b"nCnn",
        COLLECTIVE_END => b"bCnnn",
        COLLECTIVE_COMPLETE => b"bCnnnn",
        MEASUREMENT_SWITCH | JOIN => b"b",
        ISEND_COMPLETE | IRECV_REQUEST | REQUEST_TEST | REQUEST_CANCELLED => b"n",
        OLD_FORK | OLD_TASK_CREATE..=OLD_TASK_COMPLETE | PROGRAM_END | COLLECTIVE_REQUEST => b"n",
        OLD_ACQUIRE_LOCK | OLD_RELEASE_LOCK | MRECV..=IMRECV => b"nn",
        METRIC => b"M",
        PARAMETER_STRING => b"PS",
        PARAMETER_INT | PARAMETER_UINT => b"Pn",
        RMA_PUT | RMA_GET => b"nnn",
        FORK => b"bn",
        TEAM_BEGIN | TEAM_END => b"C",
        ACQUIRE_LOCK | RELEASE_LOCK => b"bnn",
        TASK_CREATE..=TASK_COMPLETE => b"Cnn",
        THREAD_CREATE..=THREAD_END => b"Cn",
        CONTEXT_ENTER..=CONTEXT_SAMPLE => b"X",
        IO_SEEK => b"Hnbn",
        IO_DELETE => b"bF",
        IO_BEGIN => b"Hbnnn",
        IO_COMPLETE => b"Hnn",
        IO_CANCELLED => b"Hn",
        FIRST_IO..=LAST_IO => b"H",
        PROGRAM_BEGIN => b"S",
        _ => b"",
    }
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub id: u64,
    pub of_type: u8,
    pub bits: u64,
}

#[derive(Default)]
pub struct Event {
    /// 0 after the last one.
    pub id: u8,
    pub ticks: u64,
    pub offset: u64,
    pub fields: [u64; 6],
    /// For a metric, its values instead.
    pub attributes: Vec<Attribute>,
}

impl Event {
    /// Takes what another event says, so that the next can be read into that one.
    #[inline]
    pub fn take_from(&mut self, other: &mut Self) {
        self.id = other.id;
        self.ticks = other.ticks;
        self.fields[0] = other.fields[0];
        if !matches!(other.id, ENTER | LEAVE) {
            self.fields = other.fields;
        }
        self.attributes.clear();
        if !other.attributes.is_empty() {
            std::mem::swap(&mut self.attributes, &mut other.attributes);
        }
    }
}

pub struct Events<'a> {
    records: Records<'a>,
    local: &'a Local,
    ticks: u64,
}

impl<'a> Events<'a> {
    pub fn new(file: &'a InputFile, chunk_size: u64, local: &'a Local) -> Self {
        Self { records: Records::new(file, chunk_size), local, ticks: 0 }
    }

    /// Reads the next event into `event`.
    #[inline]
    pub fn next(&mut self, event: &mut Event) -> Result<(), Stop> {
        event.attributes.clear();
        if self.next_if_region(event) { Ok(()) } else { self.next_of_any_kind(event) }
    }

    /// Reads the next event if it is a plain enter or leave.
    #[inline(always)]
    pub fn next_if_region(&mut self, event: &mut Event) -> bool {
        let Some((ticks, id, region, offset)) = self.records.region_event() else {
            return false;
        };
        if let Some(ticks) = ticks {
            self.ticks = self.local.global_time(ticks);
        }
        event.id = id;
        event.ticks = self.ticks;
        event.offset = offset;
        event.fields[0] = self.local.global_id(REGION_IDS, region);
        true
    }

    fn next_of_any_kind(&mut self, event: &mut Event) -> Result<(), Stop> {
        event.id = 0;
        while let Some(Record { id, offset, mut fields }) = self.records.next(true)? {
            match id {
                TIMESTAMP => self.ticks = self.local.global_time(fields.fixed(8).ok_or(Stop::Invalid(offset))?),
                ATTRIBUTES => read_attributes(fields, self.local, event).ok_or(Stop::Invalid(offset))?,
                ENTER | LEAVE => {
                    event.fields[0] = self.local.global_id(REGION_IDS, fields.number().ok_or(Stop::Invalid(offset))?);
                    event.id = id;
                    event.ticks = self.ticks;
                    event.offset = offset;
                    break;
                }
                _ => {
                    // The commonest get copies of their own, in which the layout is known.
                    let read = match id {
                        SEND => read_fields(SEND, fields, self.local, event),
                        RECV => read_fields(RECV, fields, self.local, event),
                        COLLECTIVE_BEGIN => read_fields(COLLECTIVE_BEGIN, fields, self.local, event),
                        COLLECTIVE_END => read_fields(COLLECTIVE_END, fields, self.local, event),
                        _ => read_fields(id, fields, self.local, event),
                    };
                    event.id = read.ok_or(Stop::Invalid(offset))?;
                    event.ticks = self.ticks;
                    event.offset = offset;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Looks at the events to come, and leaves them to be read again.
    #[inline]
    pub fn ahead(&self) -> impl Iterator<Item = (u8, [u64; 6], u64)> {
        Events { records: self.records.fork(), ..*self }.remaining()
    }

    /// The id, the fields and the ticks of each event to come, up to the end or to any damage.
    #[inline]
    pub fn remaining(mut self) -> impl Iterator<Item = (u8, [u64; 6], u64)> {
        let mut event = Event::default();
        std::iter::from_fn(move || {
            (self.next(&mut event).is_ok() && event.id != 0).then_some((event.id, event.fields, event.ticks))
        })
    }
}

fn read_attributes(mut fields: Fields, local: &Local, event: &mut Event) -> Option<()> {
    event.attributes.clear();
    for _ in 0..fields.number()? {
        let id = local.global_id(ATTRIBUTE_IDS, fields.number()?);
        let of_type = fields.byte()?;
        let bits = fields.value(of_type)?;
        let bits = of_type.checked_sub(TYPE_STRING).map_or(bits, |kind| local.global_id(kind, bits));
        event.attributes.push(Attribute { id, of_type, bits });
    }
    Some(())
}

/// Returns the id, which for the events of OTF2 1 is that of their successors.
#[inline(always)]
fn read_fields(id: u8, mut fields: Fields, local: &Local, event: &mut Event) -> Option<u8> {
    for (field, kind) in event.fields.iter_mut().zip(layout(id)) {
        *field = match kind {
            b'b' => fields.byte()?.into(),
            b'n' => fields.number()?,
            b'C' => local.global_id(COMM_IDS, fields.number()?),
            _ => local.global_id(b"S....MCP..X.FH".iter().position(|table| table == kind)? as u8, fields.number()?),
        };
    }
    let [first, second, ..] = event.fields;
    let (successor, modern) = match id {
        BUFFER_FLUSH => (id, [local.global_time(fields.fixed(8)?), 0, 0]),
        OLD_FORK..=OLD_JOIN => (id - OLD_FORK + FORK, [PARADIGM_OPENMP.into(), first, 0]),
        OLD_ACQUIRE_LOCK..=OLD_RELEASE_LOCK => {
            (id - OLD_ACQUIRE_LOCK + ACQUIRE_LOCK, [PARADIGM_OPENMP.into(), first, second])
        }
        OLD_TASK_CREATE..=OLD_TASK_COMPLETE => (id - OLD_TASK_CREATE + TASK_CREATE, [UNDEFINED, 0, first]),
        METRIC => {
            event.attributes.clear();
            for _ in 0..fields.byte()? {
                event.attributes.push(Attribute { id: 0, of_type: fields.byte()?, bits: fields.number()? });
            }
            return Some(id);
        }
        _ => return Some(id),
    };
    event.fields[..3].copy_from_slice(&modern);
    Some(successor)
}
