//! A plugin that gives meaning to event codes.

use super::instance::{self, Instance};
use super::{MOST_STATE_BYTES, name_and_summary};
use anyhow::{Context, Result, ensure};
use std::sync::OnceLock;
use tracemill_modules::{Handler, ModuleFactory};
use tracemill_sdk::abi::{self, RawModule, RawProbe};
use tracemill_sdk::{Description, Event, Probe, Timeline};

struct Plugin {
    raw: &'static RawModule,
    description: Description,
    /// A probe has no timeline to fail, so the next pass does it.
    probe_error: OnceLock<String>,
}

// SAFETY: the descriptor's pointers are to constants. Its functions are called from several threads only if it
// says that it is divisible.
unsafe impl Sync for Plugin {}

pub fn factory(raw: RawModule) -> Result<Box<dyn ModuleFactory>> {
    ensure!(raw.event.is_some(), "its descriptor has no event function, or no size");
    ensure!(
        raw.thread_state_size.max(raw.process_state_size) <= MOST_STATE_BYTES,
        "it asks for more than the limit of 1 MiB of state"
    );
    let mut description = describe(&raw)?;
    description.is_divisible = raw.is_divisible != 0;
    // It stays for good, as the library does.
    Ok(Box::new(Plugin { description, raw: Box::leak(Box::new(raw)), probe_error: OnceLock::new() }))
}

fn describe(raw: &RawModule) -> Result<Description> {
    let (name, summary) = name_and_summary(raw.name, raw.summary)?;
    // SAFETY: the header requires them to last while the library is loaded.
    let claims = unsafe { abi::slice(raw.claims, raw.claim_count) };
    claims.iter().try_fold(Description::new(&name, &summary), |description, claim| {
        let containers = abi::CONTAINERS.get(claim.containers.wrapping_sub(1) as usize);
        let containers =
            containers.with_context(|| format!("its claim of code {:#x} names no container", claim.first))?;
        ensure!(claim.first <= claim.last, "its claim of code {:#x} ends before it starts", claim.first);
        let description = description.claim(*containers, claim.first..=claim.last);
        Ok(if claim.passive != 0 { description.passive(claim.first..=claim.last) } else { description })
    })
}

impl ModuleFactory for Plugin {
    fn describe(&self) -> Description {
        self.description.clone()
    }

    fn probe(&self, event: &Event, probe: &mut Probe) {
        let Some(callback) = self.raw.probe else { return };
        let file_name = abi::to_c(&probe.file_name);
        let mut raw = RawProbe {
            size: size_of::<RawProbe>() as u32,
            wants_more: probe.wants_more.into(),
            file_name: file_name.as_ptr(),
            rank: probe.rank.map_or(-1, i64::from),
            group: probe.group,
            sync_time: probe.sync_time.unwrap_or(0),
            dialect: probe.dialect,
            error: std::ptr::null(),
            origin: probe.origin,
        };
        // SAFETY: both structs outlive the call, and an error lasts until the next one.
        let error = unsafe {
            callback(&instance::raw_event(event), &mut raw);
            abi::from_c(raw.error)
        };
        probe.origin = raw.origin;
        if !raw.error.is_null() {
            self.probe_error.get_or_init(|| error.into_owned());
        }
        probe.wants_more = raw.wants_more != 0;
        probe.rank = raw.rank.try_into().ok();
        probe.group = raw.group;
        probe.sync_time = Some(raw.sync_time).filter(|&time| time != 0);
        probe.dialect = raw.dialect;
    }

    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Handler> {
        self.probe_error.get().iter().for_each(|cause| timeline.fail(cause));
        Box::new(Instance::create(self.raw, timeline))
    }
}
