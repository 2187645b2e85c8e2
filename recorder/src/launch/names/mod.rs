//! Names for addresses, from the symbol tables and the debug information of the objects, and the spin loops there.

mod debug;
mod files;
mod sharing;
mod spelling;
mod spinning;
mod symbols;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use debug::DebugInfo;
pub use sharing::Exchange;
pub use spinning::Spin;
use symbols::Symbols;

/// An object as a process had loaded it. The path is empty for generated code.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectFile {
    pub path: std::ffi::OsString,
    pub fingerprint: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Address {
    /// One name, for this very place.
    Site(u64),
    /// The function that holds it, and those that are inlined there.
    Frame(u64),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    /// Demangled, or `object+0x1234` when no symbol covers the address.
    pub name: String,
    pub file: String,
    pub line: u32,
}

/// A file, and a line in it.
pub type Place = (String, u32);

/// A function in a frame, and the line that it is at.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: Name,
    pub at: Option<Place>,
}

impl From<Name> for Function {
    fn from(name: Name) -> Self {
        Self { name, at: None }
    }
}

/// What an object says of one address.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// Outermost first.
    pub functions: Vec<Function>,
    pub spin: Spin,
}

pub type Questions = Vec<(ObjectFile, Vec<Address>)>;
/// For each object, an answer for each address; or `None` if the file is no longer the same.
pub type Answers = Vec<Option<Vec<Answer>>>;

/// The objects that have been read.
#[derive(Default)]
pub struct Names(HashMap<ObjectFile, Option<Object>>);

struct Object {
    path: PathBuf,
    file: files::Elf,
    symbols: Symbols,
    debug: Option<DebugInfo>,
}

impl Names {
    pub fn answer(&mut self, questions: &Questions) -> Answers {
        let answer = |(file, addresses): &(ObjectFile, Vec<Address>)| {
            let object = self.0.entry(file.clone()).or_insert_with(|| Object::load(file)).as_ref()?;
            Some(object.answer(addresses))
        };
        questions.iter().map(answer).collect()
    }
}

impl Name {
    pub fn bare(name: String) -> Self {
        Self { name, file: String::new(), line: 0 }
    }

    /// For an address in a file that cannot be read.
    pub fn unknown(file: &ObjectFile, address: Address) -> Self {
        Self::bare(match (std::path::Path::new(&file.path).file_name(), address) {
            (Some(file), Address::Site(address) | Address::Frame(address)) => {
                format!("{}+{address:#x}", file.display())
            }
            (None, Address::Site(address)) => format!("{address:#x}"),
            (None, Address::Frame(_)) => "(generated code)".into(),
        })
    }
}

impl Object {
    fn load(file: &ObjectFile) -> Option<Self> {
        let path = PathBuf::from(&file.path);
        let loaded = files::open(&path).filter(|loaded| files::fingerprint(&path, loaded) == Some(file.fingerprint))?;
        let separate = files::separate_debug_file(&path, &loaded);
        let (debug_path, debug_file) = separate.as_ref().map_or((&path, &loaded), |(path, file)| (path, file));
        let debug = DebugInfo::load(debug_file, files::supplement(debug_path, debug_file).as_ref(), &path);
        let packed = files::packed_symbols(&loaded);
        Some(Self {
            symbols: Symbols::load(&loaded, [debug_file].into_iter().chain(&packed)),
            debug,
            path,
            file: loaded,
        })
    }

    fn answer(&self, addresses: &[Address]) -> Vec<Answer> {
        let mut spin_at = spinning::finder(&self.file, &self.symbols);
        let mut answers = Vec::new();
        for &address in addresses {
            let spin = match address {
                Address::Frame(address) => spin_at(address),
                Address::Site(_) => Spin::default(),
            };
            answers.push(Answer { functions: self.names(address), spin });
        }
        answers
    }

    fn names(&self, address: Address) -> Vec<Function> {
        match address {
            Address::Site(address) => vec![self.site(address).into()],
            Address::Frame(address) if self.symbols.is_stub(address) => Vec::new(),
            Address::Frame(address) => self.functions(address),
        }
    }

    fn offset(&self, address: u64) -> String {
        format!("{}+{address:#x}", self.path.file_name().unwrap_or_default().display())
    }

    fn site(&self, address: u64) -> Name {
        let name = match self.symbols.covering(address) {
            // An instrumented function is the same as when it is sampled.
            Some(symbol) if symbol.start == address && symbol.is_code && !symbol.name.contains(spelling::OUTLINED) => {
                return self.functions(address).swap_remove(0).name;
            }
            Some(symbol) if symbol.start == address => {
                self.outlined_name(symbol.name).unwrap_or_else(|| spelling::demangled(symbol.name))
            }
            Some(symbol) => format!("{}+{:#x}", spelling::function(symbol.name), address - symbol.start),
            None => self.offset(address),
        };
        let (file, line) = self.debug.as_ref().and_then(|debug| debug.place(address)).unwrap_or_default();
        Name { name, file, line }
    }

    /// The body of a region is named after the procedure that holds it. Only that has its name as Fortran spells it.
    fn outlined_name(&self, symbol: &str) -> Option<String> {
        let (holder, number) = symbol.split_once(spelling::OUTLINED)?;
        let start = self.symbols.start_of(holder).filter(|_| holder.ends_with('_'));
        let holder =
            start.map_or_else(|| spelling::function(holder), |start| self.functions(start).swap_remove(0).name.name);
        Some(format!("{holder}{}{}", spelling::OUTLINED, spelling::function(number)))
    }

    /// At least one, outermost first.
    fn functions(&self, address: u64) -> Vec<Function> {
        let mut functions = self.debug.as_ref().map(|debug| debug.functions(address)).unwrap_or_default();
        let symbol = self.symbols.covering(address).map(|symbol| symbol.name);
        match (functions.first_mut(), symbol) {
            (Some(Function { name: outermost, .. }), Some(symbol)) => {
                let outlined = self.outlined_name(symbol);
                outermost.name = outlined.unwrap_or_else(|| spelling::better_of(symbol, &outermost.name));
            }
            (Some(_), None) => {}
            (None, symbol) => {
                let name = symbol.map_or_else(|| self.offset(self.symbols.function_start(address)), spelling::function);
                // Code that was built with -g1, or written in assembly, has lines and no functions.
                let at = self.debug.as_ref().and_then(|debug| debug.place(address));
                let file = at.as_ref().map(|(file, _)| file.clone()).unwrap_or_default();
                functions.push(Function { name: Name { name, file, line: 0 }, at });
            }
        }
        // The part that a compiler splits off a function counts as inlined into a copy of that.
        if symbol.is_some_and(|symbol| symbol.contains(".part.")) {
            functions.dedup_by(|inner, outer| {
                let is_copy = inner.name == outer.name;
                if is_copy {
                    outer.at = inner.at.take();
                }
                is_copy
            });
        }
        functions
    }
}
