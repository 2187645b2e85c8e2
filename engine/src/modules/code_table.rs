//! Finds the module of a code in constant time.

use super::Entry;
use anyhow::{Result, bail};
use std::ops::RangeInclusive;
use tracemill_sdk::Container;

const PAGE: u64 = 1 << 16;
const NOBODY: u16 = u16::MAX;

enum Page {
    Whole(u16),
    Divided(Box<[u16; PAGE as usize]>),
}

pub struct CodeTable {
    /// For codes of up to 32 bits, by their upper half.
    pages: Vec<Page>,
    /// Sorted. Only FxT has wider codes, and no known recorder uses them.
    claims: Vec<(RangeInclusive<u64>, u16)>,
}

impl CodeTable {
    pub fn new(modules: &[Entry], container: Container) -> Result<Self> {
        let mut claims = Vec::new();
        for (module, index) in modules.iter().zip(0..NOBODY) {
            let own = module.description.claims.iter().filter(|claim| claim.containers.contains(container));
            claims.extend(own.filter(|claim| !claim.codes.is_empty()).map(|claim| (claim.codes.clone(), index)));
        }
        claims.sort_by_key(|(codes, index)| (*codes.start(), *index));
        claims.dedup_by(|(next, next_module), (kept, module)| {
            let overlaps = next_module == module && next.start() <= kept.end();
            if overlaps {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            overlaps
        });
        if let Some([(_, first), (codes, second)]) = claims.windows(2).find(|pair| pair[1].0.start() <= pair[0].0.end())
        {
            let [first, second] = [first.min(second), first.max(second)].map(|&index| &modules[usize::from(index)]);
            bail!("modules {first} and {second} both claim code {:#x}; turn one off with --disable", codes.start());
        }
        let mut table = Self { pages: Vec::new(), claims: Vec::new() };
        for (codes, module) in &claims {
            table.fill(*codes.start(), (*codes.end()).min(u32::MAX.into()), *module);
        }
        Ok(Self { claims, ..table })
    }

    fn fill(&mut self, first: u64, last: u64, module: u16) {
        for number in first / PAGE..=last / PAGE {
            if self.pages.len() <= number as usize {
                self.pages.resize_with(number as usize + 1, || Page::Whole(NOBODY));
            }
            let page = &mut self.pages[number as usize];
            let within = first.saturating_sub(number * PAGE) as usize..=(last - number * PAGE).min(PAGE - 1) as usize;
            if within == (0..=PAGE as usize - 1) {
                *page = Page::Whole(module);
            } else if let Page::Whole(_) = page {
                *page = Page::Divided(Box::new([NOBODY; PAGE as usize]));
            }
            if let Page::Divided(modules) = page {
                modules[within].fill(module);
            }
        }
    }

    /// The position of the module that claims a code.
    #[inline(always)]
    pub fn find(&self, code: u64) -> Option<usize> {
        let module = match self.pages.get((code / PAGE).try_into().unwrap_or(usize::MAX)) {
            Some(Page::Divided(modules)) => modules[(code % PAGE) as usize],
            Some(Page::Whole(module)) => *module,
            None if code <= u32::MAX.into() => NOBODY,
            None => self.find_wide(code),
        };
        (module != NOBODY).then_some(module.into())
    }

    #[cold]
    fn find_wide(&self, code: u64) -> u16 {
        let next = self.claims.get(self.claims.partition_point(|(codes, _)| *codes.end() < code));
        next.filter(|(codes, _)| codes.contains(&code)).map_or(NOBODY, |claim| claim.1)
    }
}
