//! A location's own definitions: how its ids and its clock become the archive's.

use super::fields::Fields;
use super::records::Records;
use crate::otf2::codes::definition;
use rustc_hash::FxHashMap;
use tracemill_model::{Anomalies, InputFile, ReadError, slot};

enum Mapping {
    Dense(Vec<u64>),
    Sparse(FxHashMap<u64, u64>),
}

#[derive(Default)]
pub struct Local {
    /// By kind of reference.
    mappings: Vec<Option<Mapping>>,
    /// Times, strictly increasing, and the offset at each.
    offsets: Vec<(u64, i64)>,
}

impl Local {
    pub fn read(file: InputFile, chunk_size: u64, anomalies: &mut Anomalies) -> Result<Self, ReadError> {
        let mut local = Self::default();
        Records::new(&file, chunk_size).definitions(anomalies, |id, fields| local.add(id, fields))?;
        Ok(local)
    }

    fn add(&mut self, id: u8, mut fields: Fields) -> Option<()> {
        match id {
            definition::MAPPING => {
                let kind = usize::from(fields.byte()?);
                let count = fields.number()?;
                let mapping = match fields.byte()? {
                    0 => Mapping::Dense(fields.list(count)?),
                    _ => Mapping::Sparse(
                        (0..count).map(|_| fields.numbers::<2>().map(<(u64, u64)>::from)).collect::<Option<_>>()?,
                    ),
                };
                *slot(&mut self.mappings, kind) = Some(mapping);
            }
            definition::CLOCK_OFFSET => {
                let time = fields.fixed(8).filter(|&time| self.offsets.last().is_none_or(|last| last.0 < time))?;
                self.offsets.push((time, fields.number()? as i64));
            }
            _ => {}
        }
        Some(())
    }

    #[inline]
    pub fn global_id(&self, kind: u8, id: u64) -> u64 {
        let mapped = match self.mappings.get(usize::from(kind)) {
            Some(Some(Mapping::Dense(ids))) => usize::try_from(id).ok().and_then(|id| ids.get(id)),
            Some(Some(Mapping::Sparse(ids))) => ids.get(&id),
            _ => None,
        };
        mapped.copied().unwrap_or(id)
    }

    /// Interpolates between the offsets, and carries their line on at both ends.
    #[inline]
    pub fn global_time(&self, ticks: u64) -> u64 {
        let [_, inner @ .., _] = &self.offsets[..] else {
            return ticks;
        };
        let pair = inner.partition_point(|&(time, _)| time < ticks);
        let (start, first) = self.offsets[pair];
        let (end, second) = self.offsets[pair + 1];
        let slope = second.wrapping_sub(first) as f64 / (end - start) as f64;
        let drift = (slope * ticks.wrapping_sub(start) as i64 as f64).round_ties_even() as i64;
        ticks.saturating_add_signed(first.saturating_add(drift))
    }
}
