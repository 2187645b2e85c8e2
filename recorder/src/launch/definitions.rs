//! Moves a process's definitions into its opening, and names its sites and frames on the way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::litl::Opening;
use super::names::{Address, Answer, Exchange, Name, Names, ObjectFile, Questions};
use super::parts::{self, Event, Part, word_at};
use crate::part;
use tracemill_codes as codes;
use tracemill_codes::sampling::spin;

const LONGEST_TEXT: usize = 4095;
/// The sites of functions in frames count from here, beyond those that a process gives out.
const FIRST_FUNCTION: u32 = 1 << 31;

/// The names of all the addresses that a recording's processes define.
pub struct Named(BTreeMap<ObjectFile, Option<NamedObject>>);

#[derive(Default)]
struct NamedObject {
    names: HashMap<Address, Vec<Name>>,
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
        for (address, Answer { names, spin }) in asked.into_iter().zip(answers) {
            object.names.insert(address, names);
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

    fn of(&self, file: &ObjectFile, address: Address) -> Vec<Name> {
        let names = self.0.get(file).and_then(|object| object.as_ref()?.names.get(&address));
        names.cloned().unwrap_or_else(|| vec![Name::unknown(file, address)])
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

pub fn add(opening: &mut Opening, part: &Part, named: &Named) -> io::Result<()> {
    let bytes = part.read_chunks(&part.definitions)?;
    let objects = Objects::among(&bytes);
    let is_for_trace =
        |definition: &Event| !matches!(definition.code, part::OBJECT | part::KILLED | part::WORKER_DISMISSED);
    let mut definitions: Vec<_> = parts::events(&bytes).filter(is_for_trace).collect();
    // Each thread has chunks of its own.
    definitions.sort_by_key(|definition| definition.time);
    let mut functions = HashMap::new();
    for definition in &definitions {
        match objects.unnamed(definition) {
            Some((site, file, address @ Address::Site(_))) => {
                named.of(file, address).iter().for_each(|name| add_site(opening, site, name, file));
            }
            Some((frame, file, address)) => {
                let mut numbers = vec![frame as u32];
                for name in named.of(file, address) {
                    let next = FIRST_FUNCTION + functions.len() as u32;
                    numbers.push(*functions.entry((name, file)).or_insert_with_key(|(name, _)| {
                        add_site(opening, next.into(), name, file);
                        next
                    }));
                }
                opening.packed(codes::sampling::FRAME, &Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes)));
                for spin in named.spins(file, address) {
                    opening.words(codes::sampling::SPIN, &[frame, spin.part, spin.number]);
                }
            }
            None if definition.is_packed => opening.packed(definition.code, definition.body),
            None => {
                opening.words(definition.code, &Vec::from_iter(definition.body.chunks(8).map(|word| word_at(word, 0))))
            }
        }
    }
    Ok(())
}

fn add_site(opening: &mut Opening, site: u64, name: &Name, object: &ObjectFile) {
    let mut payload = [site, name.line.into()].map(u64::to_le_bytes).concat();
    for text in [&name.name, &name.file, &*object.path.to_string_lossy()] {
        payload.extend(text.bytes().take(LONGEST_TEXT).chain([0]));
    }
    opening.packed(codes::SITE, &payload);
}
