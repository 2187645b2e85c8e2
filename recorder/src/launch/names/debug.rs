//! What DWARF says of an address: its line, and the functions that are inlined there.

use std::borrow::Cow;
use std::path::PathBuf;

use addr2line::{Context, Frame};
use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian, SectionId, Unit, UnitOffset};
use object::{Object, ObjectSection};

use super::files::Elf;
use super::{Name, spelling};

type Bytes = EndianSlice<'static, LittleEndian>;
type Place = (String, u32);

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

pub struct DebugInfo(Context<Bytes>);

fn section(file: &Elf, id: SectionId) -> Result<Bytes, gimli::Error> {
    let bytes = match file.section_by_name(id.name()).and_then(|section| section.uncompressed_data().ok()) {
        Some(Cow::Borrowed(bytes)) => bytes,
        Some(Cow::Owned(bytes)) => bytes.leak(),
        None => &[],
    };
    Ok(Bytes::new(bytes, LittleEndian))
}

impl DebugInfo {
    pub fn load(file: &Elf, supplement: Option<&Elf>) -> Option<Self> {
        // Where variables live is of no use here, and a third of what there is to decompress.
        let is_needed = |id| !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro);
        let mut dwarf = Dwarf::load(|id| if is_needed(id) { section(file, id) } else { Ok(Bytes::default()) }).ok()?;
        if let Some(supplement) = supplement {
            dwarf.load_sup(|id| section(supplement, id)).ok()?;
        }
        Context::from_dwarf(dwarf).ok().map(Self)
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        let location = self.0.find_location(address).ok()??;
        Some((location.file?.into(), location.line.unwrap_or(0)))
    }

    /// Outermost first, each with the place of its definition.
    pub fn functions(&self, address: u64) -> Vec<Name> {
        let mut functions = Vec::new();
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return functions };
        let unit = self.0.find_dwarf_and_unit(address).skip_all_loads();
        while let Ok(Some(Frame { function: Some(function), dw_die_offset, location })) = frames.next() {
            let defined = unit.zip(dw_die_offset).and_then(|(unit, entry)| definition(unit.dwarf, unit.unit, entry, 0));
            let file_alone = || (location.and_then(|location| location.file).unwrap_or_default().into(), 0);
            let (file, line) = defined.unwrap_or_else(file_alone);
            let mut name = spelling::function(&function.name.to_string_lossy());
            if function.language.is_some_and(|language| FORTRAN.contains(&language)) && name.ends_with('_') {
                name.pop();
            }
            functions.push(Name { name, file, line });
        }
        functions.reverse();
        functions
    }
}

/// A definition gives only those of its file and line that differ from its declaration's.
fn definition(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, entry: UnitOffset, references: usize) -> Option<Place> {
    let entry = unit.entry(entry).ok().filter(|_| references < MOST_REFERENCES)?;
    let attribute = |name| entry.attr_value(name).ok().flatten();
    let file = match attribute(gimli::DW_AT_decl_file) {
        Some(AttributeValue::FileIndex(index)) => file_name(dwarf, unit, index),
        _ => None,
    };
    let line = attribute(gimli::DW_AT_decl_line).and_then(|line| line.udata_value()).map(|line| line as u32);
    if let (Some(file), Some(line)) = (&file, line) {
        return Some((file.clone(), line));
    }
    let in_other_unit = |dwarf: &Dwarf<Bytes>, offset: gimli::DebugInfoOffset| {
        let mut headers = dwarf.units();
        let mut headers = std::iter::from_fn(|| headers.next().ok().flatten());
        let (entry, header) = headers.find_map(|header| Some((offset.to_unit_offset(&header)?, header)))?;
        definition(dwarf, &dwarf.unit(header).ok()?, entry, references + 1)
    };
    let (other_file, other_line) =
        match attribute(gimli::DW_AT_abstract_origin).or_else(|| attribute(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(other) => definition(dwarf, unit, other, references + 1),
            AttributeValue::DebugInfoRef(offset) => in_other_unit(dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => in_other_unit(dwarf.sup()?, offset),
            _ => None,
        }?;
    Some((file.unwrap_or(other_file), line.unwrap_or(other_line)))
}

fn file_name(dwarf: &Dwarf<Bytes>, unit: &Unit<Bytes>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let text = |value| dwarf.attr_string(unit, value).ok();
    let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
    let parts = [unit.comp_dir, folder, Some(text(file.path_name())?)].into_iter().flatten();
    Some(PathBuf::from_iter(parts.map(|part| part.to_string_lossy().into_owned())).display().to_string())
}
