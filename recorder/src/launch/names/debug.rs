//! What DWARF says of an address: its line, and the functions that are inlined there.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, Frame, Location, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{AttributeValue, Dwarf, DwarfPackage, EndianSlice, LittleEndian, SectionId, Unit, UnitOffset};
use object::{Object, ObjectSection};

use super::files::{self, Elf};
use super::{Function, Name, Place, spelling};

type Bytes = EndianSlice<'static, LittleEndian>;

/// From an inlined copy to its definition, and on to its declaration.
const MOST_REFERENCES: usize = 4;

/// Its compilers add an underscore to an external procedure's name.
const FORTRAN: [gimli::DwLang; 5] = [
    gimli::DW_LANG_Fortran77,
    gimli::DW_LANG_Fortran90,
    gimli::DW_LANG_Fortran95,
    gimli::DW_LANG_Fortran03,
    gimli::DW_LANG_Fortran08,
];

pub struct DebugInfo {
    context: Context<Bytes>,
    /// For `-gsplit-dwarf`: the object's folder, and its `.dwp` if the units have been gathered in one.
    folder: PathBuf,
    package: Option<DwarfPackage<Bytes>>,
}

fn section(file: &Elf, name: Option<&str>) -> Result<Bytes, gimli::Error> {
    let section = name.and_then(|name| file.section_by_name(name));
    let bytes = match section.and_then(|section| section.uncompressed_data().ok()) {
        Some(Cow::Borrowed(bytes)) => bytes,
        Some(Cow::Owned(bytes)) => bytes.leak(),
        None => &[],
    };
    Ok(Bytes::new(bytes, LittleEndian))
}

impl DebugInfo {
    /// `object` is the path of the code that `file` describes.
    pub fn load(file: &Elf, supplement: Option<&Elf>, object: &Path) -> Option<Self> {
        // Where variables live is of no use here, and a third of what there is to decompress.
        let is_needed = |id| !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro);
        let mut dwarf = Dwarf::load(|id| section(file, is_needed(id).then(|| id.name()))).ok()?;
        if let Some(supplement) = supplement {
            dwarf.load_sup(|id| section(supplement, Some(id.name()))).ok()?;
        }
        let mut package_path = object.as_os_str().to_owned();
        package_path.push(".dwp");
        let package = files::open(package_path.as_ref())
            .and_then(|file| DwarfPackage::load(|id| section(&file, id.dwo_name()), Bytes::default()).ok());
        Some(Self { context: Context::from_dwarf(dwarf).ok()?, folder: object.parent()?.into(), package })
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        place_of(&self.context.find_location(address).ok()??)
    }

    /// Outermost first, each with the place of its definition.
    pub fn functions(&self, address: u64) -> Vec<Function> {
        let mut functions = Vec::new();
        let Ok(mut frames) = self.with_split_units(self.context.find_frames(address)) else { return functions };
        let unit = self.with_split_units(self.context.find_dwarf_and_unit(address));
        while let Ok(Some(Frame { function: Some(function), dw_die_offset, location })) = frames.next() {
            let at = location.as_ref().and_then(place_of);
            let defined = unit.zip(dw_die_offset).and_then(|(unit, entry)| definition(unit.dwarf, unit.unit, entry, 0));
            let Definition { file, line } = defined.unwrap_or_default();
            // A split unit has no table of files.
            let file = file.or_else(|| Some(at.as_ref()?.0.clone())).unwrap_or_default();
            let mut name = spelling::function(&function.name.to_string_lossy());
            if function.language.is_some_and(|language| FORTRAN.contains(&language)) && name.ends_with('_') {
                name.pop();
            }
            functions.push(Function { name: Name { name, file, line: line.unwrap_or(0) }, at });
        }
        functions.reverse();
        functions
    }

    fn with_split_units<L: LookupContinuation<Buf = Bytes>>(&self, mut lookup: LookupResult<L>) -> L::Output {
        loop {
            lookup = match lookup {
                LookupResult::Output(found) => return found,
                LookupResult::Load { load, continuation } => continuation.resume(self.split_unit(&load).map(Arc::new)),
            };
        }
    }

    /// It is in the package, where the compiler left it, or beside the object.
    fn split_unit(&self, wanted: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        if let Some(Ok(Some(unit))) =
            self.package.as_ref().map(|package| package.find_cu(wanted.dwo_id, &wanted.parent))
        {
            return Some(unit);
        }
        let as_path = |text: Bytes| Path::new(OsStr::from_bytes(text.slice()));
        let as_built = wanted.comp_dir.map_or(Path::new(""), as_path).join(as_path(wanted.path?));
        let beside = self.folder.join(as_built.file_name()?);
        [as_built, beside].iter().find_map(|path| {
            let file = files::open(path)?;
            let mut dwarf = Dwarf::load(|id| section(&file, id.dwo_name())).ok()?;
            dwarf.make_dwo(&wanted.parent);
            // The source may have been compiled again since the object was linked.
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}

fn place_of(location: &Location) -> Option<Place> {
    Some((location.file?.into(), location.line.unwrap_or(0)))
}

#[derive(Default)]
struct Definition {
    file: Option<String>,
    line: Option<u32>,
}

/// A definition gives only those of its file and line that differ from its declaration's.
fn definition(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: UnitOffset, references: usize) -> Option<Definition> {
    let entry = unit.entry(entry).ok().filter(|_| references < MOST_REFERENCES)?;
    let attribute = |name| entry.attr_value(name).ok().flatten();
    let file = match attribute(gimli::DW_AT_decl_file) {
        Some(AttributeValue::FileIndex(index)) => file_name(dwarf, unit, index),
        _ => None,
    };
    let line = attribute(gimli::DW_AT_decl_line).and_then(|line| line.udata_value()).map(|line| line as u32);
    let in_other_unit = |dwarf: &Dwarf<Bytes>, offset: gimli::DebugInfoOffset| {
        let mut headers = dwarf.units();
        let mut headers = std::iter::from_fn(|| headers.next().ok().flatten());
        let (entry, header) = headers.find_map(|header| Some((offset.to_unit_offset(&header)?, header)))?;
        definition(dwarf, &dwarf.unit(header).ok()?, entry, references + 1)
    };
    let other = match attribute(gimli::DW_AT_abstract_origin).or_else(|| attribute(gimli::DW_AT_specification)) {
        _ if file.is_some() && line.is_some() => None,
        Some(AttributeValue::UnitRef(other)) => definition(dwarf, unit, other, references + 1),
        Some(AttributeValue::DebugInfoRef(offset)) => in_other_unit(dwarf, offset),
        Some(AttributeValue::DebugInfoRefSup(offset)) => dwarf.sup().and_then(|shared| in_other_unit(shared, offset)),
        _ => None,
    };
    let other = other.unwrap_or_default();
    Some(Definition { file: file.or(other.file), line: line.or(other.line) })
}

fn file_name(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let text = |value| dwarf.attr_string(unit, value).ok();
    let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
    let parts = [unit.comp_dir, folder, Some(text(file.path_name())?)].into_iter().flatten();
    Some(PathBuf::from_iter(parts.map(|part| part.to_string_lossy().into_owned())).display().to_string())
}
