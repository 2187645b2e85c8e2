//! Moves a process's definitions into its opening, and names its sites and frames on the way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use super::names::{Address, Answer, Exchange, Function, Name, Names, ObjectFile, Questions};
use super::opening::Opening;
use super::parts::{self, Event, Part, word_at};
use super::{perf_map, python};
use crate::part;
use tracemill_codes as codes;
use tracemill_codes::sampling::{FRAME, LINES, SPIN, runtime, spin};

const LONGEST_TEXT: usize = 4095;
/// The sites of functions in frames count from here, beyond those that a process gives out.
const FIRST_FUNCTION: u32 = 1 << 31;

/// The names of all the addresses that a recording's processes define.
pub struct Named(BTreeMap<ObjectFile, Option<NamedObject>>);

#[derive(Default)]
struct NamedObject {
    names: HashMap<Address, Vec<Function>>,
    /// The parts that frames have in spin loops.
    spins: HashMap<Address, Vec<SpinPart>>,
}

struct SpinPart {
    part: u64,
    /// The number of the loop, which no other in the recording has.
    number: u64,
}

impl NamedObject {
    fn new(asked: Vec<Address>, answers: Vec<Answer>, loops: &mut u64) -> Self {
        let mut object = Self::default();
        for (address, Answer { functions, spin }) in asked.into_iter().zip(answers) {
            object.names.insert(address, functions);
            if spin.is_empty() {
                continue;
            }
            *loops += 1;
            let mut add = |frame, part| object.spins.entry(frame).or_default().push(SpinPart { part, number: *loops });
            add(address, spin::HOLDS);
            for sample in spin.samples {
                add(Address::Frame(sample), spin::ON_TURN);
            }
            for call in spin.clock_calls {
                add(Address::Frame(call), spin::CALLS_CLOCK);
            }
        }
        object
    }
}

impl Named {
    pub fn find(parts: &[Part], exchange: Option<Exchange>) -> io::Result<Self> {
        let mut wanted = BTreeMap::<ObjectFile, BTreeSet<Address>>::new();
        for part in parts {
            let bytes = part.read_chunks(&part.definitions)?;
            let objects = Objects::among(&bytes);
            for (_, file, address) in parts::events(&bytes).filter_map(|definition| objects.unnamed(&definition)) {
                wanted.entry(file.clone()).or_default().insert(address);
            }
        }
        let questions: Questions = wanted.into_iter().map(|(file, set)| (file, Vec::from_iter(set))).collect();
        let answers = match exchange.filter(|_| !questions.is_empty()) {
            Some(exchange) => exchange.answer(&questions),
            None => Names::default().answer(&questions),
        };
        let mut objects = BTreeMap::new();
        let mut loops = 0;
        for ((file, asked), answers) in questions.into_iter().zip(answers) {
            objects.insert(file, answers.map(|answers| NamedObject::new(asked, answers, &mut loops)));
        }
        Ok(Self(objects))
    }

    fn of(&self, file: &ObjectFile, address: Address) -> Vec<Function> {
        let names = self.0.get(file).and_then(|object| object.as_ref()?.names.get(&address));
        names.cloned().unwrap_or_else(|| vec![Name::unknown(file, address).into()])
    }

    fn spins(&self, file: &ObjectFile, address: Address) -> &[SpinPart] {
        self.0.get(file).and_then(|object| object.as_ref()?.spins.get(&address)).map_or(&[], Vec::as_slice)
    }

    /// The objects that are no longer as the program had them, so that their names would be false.
    pub fn changed_files(&self) -> Vec<&Path> {
        let unread = self.0.iter().filter(|(_, names)| names.is_none());
        let mut paths = Vec::from_iter(unread.map(|(file, _)| Path::new(&file.path)).filter(|path| path.is_absolute()));
        paths.dedup();
        paths
    }
}

struct Objects {
    by_id: HashMap<u64, ObjectFile>,
    unknown: ObjectFile,
}

impl Objects {
    fn among(definitions: &[u8]) -> Self {
        let object = |definition: Event| {
            let path = definition.body.get(16..definition.body.len().saturating_sub(1)).unwrap_or_default();
            let file = ObjectFile { path: OsStr::from_bytes(path).into(), fingerprint: word_at(definition.body, 8) };
            (word_at(definition.body, 0), file)
        };
        let objects = parts::events(definitions).filter(|definition| definition.code == part::OBJECT);
        Self { by_id: objects.map(object).collect(), unknown: ObjectFile::default() }
    }

    /// What has generated the code that lies in none of them, if we know.
    fn runtime(&self) -> &'static str {
        let has = |start: &str| {
            let mut names = self.by_id.values().filter_map(|file| Path::new(&file.path).file_name());
            names.any(|name| name.as_bytes().starts_with(start.as_bytes()))
        };
        match () {
            () if has("libjvm.") => runtime::JAVA,
            () if has("libnode.") || has("node") => runtime::NODE,
            () => "",
        }
    }

    /// The id and the place of a site or a frame.
    fn unnamed(&self, definition: &Event) -> Option<(u64, &ObjectFile, Address)> {
        let [id, object, address] = [0, 8, 16].map(|offset| word_at(definition.body, offset));
        let address = match definition.code {
            part::UNNAMED_SITE => Address::Site(address),
            part::UNNAMED_FRAME => Address::Frame(address),
            _ => return None,
        };
        Some((id, self.by_id.get(&object).unwrap_or(&self.unknown), address))
    }
}

/// Writes frames, and the site of each function when the first frame has it.
struct FrameWriter<'a> {
    opening: &'a mut Opening,
    functions: HashMap<(Name, &'a OsStr), u32>,
}

impl<'a> FrameWriter<'a> {
    fn site(&mut self, name: Name, object: &'a OsStr) -> u32 {
        let next = FIRST_FUNCTION + self.functions.len() as u32;
        *self.functions.entry((name, object)).or_insert_with_key(|(name, _)| {
            add_site(self.opening, next.into(), name, object);
            next
        })
    }

    /// Its functions are outermost first.
    fn add(&mut self, frame: u64, object: &'a OsStr, functions: impl IntoIterator<Item = Function>) {
        let (mut sites, mut lines) = (vec![frame as u32], vec![frame as u32]);
        let mut has_lines = false;
        for Function { name, at } in functions {
            let (file, line) = at.unwrap_or_default();
            // Some of a function's code may come from a file that it includes.
            let is_elsewhere = line != 0 && file != name.file;
            let site = self.site(name, object);
            let site_of_file =
                if is_elsewhere { self.site(Name { file, ..Name::bare(String::new()) }, object) } else { site };
            sites.push(site);
            lines.extend([site_of_file, line]);
            has_lines |= line != 0;
        }
        for (code, numbers) in [(FRAME, sites)].into_iter().chain(has_lines.then_some((LINES, lines))) {
            self.opening.packed(code, &Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes)));
        }
    }
}

/// `run_began` is on the wall clock.
pub fn add(opening: &mut Opening, part: &Part, named: &Named, run_began: Duration) -> io::Result<()> {
    let bytes = part.read_chunks(&part.definitions)?;
    let objects = Objects::among(&bytes);
    let mut definitions: Vec<_> = parts::events(&bytes).collect();
    // Each thread has chunks of its own.
    definitions.sort_by_key(|definition| definition.time);
    let python_codes = python::Codes::among(&definitions);
    let generated_address = |definition| match objects.unnamed(definition)? {
        (_, file, Address::Frame(address)) if file.path.is_empty() => Some(address),
        _ => None,
    };
    let generated = perf_map::names(part.pid, run_began, definitions.iter().filter_map(generated_address));
    let generator = OsStr::new(objects.runtime());
    let mut frames = FrameWriter { opening, functions: HashMap::new() };
    for definition in &definitions {
        match (objects.unnamed(definition), definition.code) {
            (Some((site, file, address @ Address::Site(_))), _) => {
                for function in named.of(file, address) {
                    add_site(frames.opening, site, &function.name, &file.path);
                }
            }
            (Some((frame, file, address)), _) => {
                let from_map = generated_address(definition).and_then(|address| generated.get(&address));
                let from_map = from_map.map(|names| names.iter().cloned().map(Function::from).collect());
                let object = if file.path.is_empty() { generator } else { &file.path };
                frames.add(frame, object, from_map.unwrap_or_else(|| named.of(file, address)));
                for spin in named.spins(file, address) {
                    frames.opening.words(SPIN, &[frame, spin.part, spin.number]);
                }
            }
            (None, part::PYTHON_FRAME) => {
                let [frame, code, offset] = [0, 8, 16].map(|offset| word_at(definition.body, offset));
                let place = python_codes
                    .place(code, offset)
                    .map(|(name, line)| Function { name: name.clone(), at: Some((name.file.clone(), line)) });
                frames.add(frame, OsStr::new(runtime::PYTHON), place);
            }
            (None, part::OBJECT | part::KILLED | part::WORKER_DISMISSED | part::PYTHON_CODE) => {}
            (None, code) if definition.is_packed => frames.opening.packed(code, definition.body),
            (None, code) => {
                frames.opening.words(code, &Vec::from_iter(definition.body.chunks(8).map(|word| word_at(word, 0))))
            }
        }
    }
    Ok(())
}

fn add_site(opening: &mut Opening, site: u64, name: &Name, object: &OsStr) {
    let mut payload = [site, name.line.into()].map(u64::to_le_bytes).concat();
    for text in [&name.name, &name.file, &*object.to_string_lossy()] {
        payload.extend(text.bytes().take(LONGEST_TEXT).chain([0]));
    }
    opening.packed(codes::SITE, &payload);
}
