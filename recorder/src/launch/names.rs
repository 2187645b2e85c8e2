//! Names for addresses, from the symbol tables and the debug information of the objects.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use crate::identity;

/// An object as a process had loaded it. The path is empty for generated code.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ObjectFile {
    pub path: PathBuf,
    pub fingerprint: u64,
}

#[derive(Default)]
pub struct Names {
    objects: HashMap<ObjectFile, Option<Symbols>>,
    changed: BTreeSet<PathBuf>,
}

pub struct Name {
    /// Demangled, or `object+0x1234` when no symbol covers the address.
    pub name: String,
    pub file: String,
    pub line: u32,
    pub object: String,
}

struct Symbols {
    /// Start, size and name, in order of start.
    table: Vec<(u64, u64, String)>,
    debug: Option<Loader>,
}

impl Names {
    pub fn of(&mut self, file: &ObjectFile, address: u64) -> Name {
        let object = &file.path;
        let load = || {
            if fingerprint(object) == Some(file.fingerprint) {
                return Symbols::load(object);
            }
            self.changed.extend(Some(object.clone()).filter(|path| path.is_absolute()));
            None
        };
        let symbols = self.objects.entry(file.clone()).or_insert_with(load).as_ref();
        let place = symbols.and_then(|symbols| symbols.debug.as_ref()?.find_location(address).ok()?);
        let name = symbols.and_then(|symbols| symbols.covering(address));
        let name = name.unwrap_or_else(|| match object.file_name() {
            Some(file) => format!("{}+{address:#x}", file.display()),
            None => format!("{address:#x}"),
        });
        Name {
            name,
            file: place.as_ref().and_then(|place| place.file).unwrap_or_default().to_owned(),
            line: place.and_then(|place| place.line).unwrap_or(0),
            object: object.display().to_string(),
        }
    }

    /// The objects that are no longer as the program had them, so that their names would be false.
    pub fn changed_files(&self) -> Vec<&Path> {
        self.changed.iter().map(PathBuf::as_path).collect()
    }
}

fn fingerprint(path: &Path) -> Option<u64> {
    let file = File::open(path).ok()?;
    let status = file.metadata().ok()?;
    let data = ReadCache::new(file);
    let build_id = object::File::parse(&data).ok()?.build_id().ok()?;
    Some(identity::fingerprint(build_id, status.len(), status.mtime(), status.mtime_nsec() as u32))
}

impl Symbols {
    fn load(path: &Path) -> Option<Self> {
        let data = ReadCache::new(File::open(path).ok()?);
        let object = object::File::parse(&data).ok()?;
        if let Some(separate) = debug_file(&object).filter(|separate| separate != path && separate.exists()) {
            return Self::load(&separate);
        }
        let mut table: Vec<_> = (object.symbols().chain(object.dynamic_symbols()))
            .filter(|symbol| symbol.is_definition() && matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.to_owned())))
            .collect();
        table.sort();
        Some(Self { table, debug: Loader::new(path).ok() })
    }

    /// The nearest symbol below is not enough: a stripped library keeps only its exported ones.
    fn covering(&self, address: u64) -> Option<String> {
        let after = self.table.partition_point(|&(start, ..)| start <= address);
        let (start, size, name) = self.table.get(after.checked_sub(1)?)?;
        match address - start {
            0 => Some(demangled(name)),
            offset => (offset < *size).then(|| format!("{}+{offset:#x}", demangled(name))),
        }
    }
}

/// Where distributions install the debug information that they split off.
fn debug_file<'a>(object: &impl Object<'a>) -> Option<PathBuf> {
    let (first, rest) = object.build_id().ok()??.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug").into())
}

/// GCC's outlined bodies keep their suffix, which tells the regions of one function apart.
fn demangled(symbol: &str) -> String {
    let (function, suffix) = symbol.split_at(symbol.find("._omp_fn.").unwrap_or(symbol.len()));
    // The demangler would read a C function called `f` as the type `float`.
    let mangled = function.starts_with("_Z") || function.starts_with("_R");
    let name = if mangled { addr2line::demangle_auto(function.into(), None) } else { function.into() };
    format!("{name}{suffix}")
}
