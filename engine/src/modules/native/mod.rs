//! Native plugins: shared libraries with the interface of `tracemill_module.h`.
#![allow(unsafe_code)]

mod host;
mod instance;

use anyhow::{Context, Result, bail, ensure};
use instance::Instance;
use libloading::Library;
use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use tracemill_modules::{Handler, ModuleFactory};
use tracemill_sdk::abi::{self, RawModule, RawProbe};
use tracemill_sdk::{Description, Event, Probe, Timeline};

const ENTRY: &str = "tracemill_module_entry";
const MOST_STATE_BYTES: usize = 1 << 20;

struct Plugin {
    raw: Rc<RawModule>,
    description: Description,
    /// A probe has no timeline to fail, so the next pass does it.
    probe_error: RefCell<Option<String>>,
}

pub fn load(path: &Path, content: &[u8]) -> Result<Box<dyn ModuleFactory>> {
    // Loading runs a library's constructors, so one that cannot be ours is never loaded.
    let mentions = |text: &str| memchr::memmem::find(content, text.as_bytes()).is_some();
    if !mentions(ENTRY) {
        let named_so = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libeztrace"));
        if named_so || mentions("eztrace_convert") || mentions("libeztrace") {
            bail!(
                "it is one of EZTrace's own libraries, with no symbol {ENTRY}; load the .tpl file that it was made from"
            );
        }
        bail!("it has no symbol {ENTRY}, so it is no tracemill plugin; other modules must end in .xml or .tpl");
    }
    // SAFETY: the user asked for this library to be run. With a full path, no other is searched for.
    let library = unsafe { Library::new(std::path::absolute(path)?) }.context("cannot load it")?;
    // Never unloaded: destructors of its thread-locals may run at any later time.
    let library = Box::leak(Box::new(library));
    // SAFETY: the header gives this symbol this type.
    let entry = unsafe { library.get::<unsafe extern "C" fn() -> *const RawModule>(ENTRY.as_bytes()) };
    let Ok(entry) = entry else { bail!("it does not export the symbol {ENTRY}") };
    // SAFETY: it takes nothing, and returns null or a descriptor that starts with two numbers.
    let (descriptor, start) = unsafe {
        let descriptor = entry();
        (descriptor, descriptor.cast::<[u32; 2]>().as_ref())
    };
    let &[major, size] = start.with_context(|| format!("{ENTRY} gives no module"))?;
    ensure!(
        major == abi::MAJOR,
        "it is built for major version {major} of the module interface, and this is version {}",
        abi::MAJOR
    );
    // SAFETY: it has as many bytes as it says, and zero is valid for every field.
    let raw: RawModule = unsafe { abi::read_sized(descriptor, size) };
    ensure!(raw.event.is_some(), "its descriptor has no event function, or no size");
    ensure!(
        raw.thread_state_size.max(raw.process_state_size) <= MOST_STATE_BYTES,
        "it asks for more than the limit of 1 MiB of state"
    );
    Ok(Box::new(Plugin { description: describe(&raw)?, raw: Rc::new(raw), probe_error: RefCell::default() }))
}

fn describe(raw: &RawModule) -> Result<Description> {
    // SAFETY: the header requires these to last while the library is loaded.
    let (name, summary, claims) =
        unsafe { (abi::from_c(raw.name), abi::from_c(raw.summary), abi::slice(raw.claims, raw.claim_count)) };
    ensure!(!name.is_empty(), "its descriptor has no name");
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
            self.probe_error.borrow_mut().get_or_insert_with(|| error.into_owned());
        }
        probe.wants_more = raw.wants_more != 0;
        probe.rank = raw.rank.try_into().ok();
        probe.group = raw.group;
        probe.sync_time = Some(raw.sync_time).filter(|&time| time != 0);
        probe.dialect = raw.dialect;
    }

    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn Handler> {
        self.probe_error.borrow().iter().for_each(|cause| timeline.fail(cause));
        Box::new(Instance::create(self.raw.clone(), timeline))
    }
}
