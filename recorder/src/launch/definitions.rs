//! Moves a process's definitions into its opening, and names its sites on the way.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use super::litl::Opening;
use super::names::{Names, ObjectFile};
use super::parts::{self, Event, Part, word_at};
use crate::{codes, part};

const LONGEST_TEXT: usize = 4095;

pub fn add(opening: &mut Opening, part: &Part, names: &mut Names) -> io::Result<()> {
    let bytes = part.read_chunks(&part.definitions)?;
    let mut definitions: Vec<_> = parts::events(&bytes).collect();
    // Each thread has chunks of its own.
    definitions.sort_by_key(|definition| definition.time);
    let objects = definitions.iter().filter(|definition| definition.code == part::OBJECT);
    let objects: HashMap<_, _> = objects.map(object).collect();
    for definition in &definitions {
        match definition.code {
            part::OBJECT => {}
            part::UNNAMED_SITE => {
                let [site, object, address] = [0, 8, 16].map(|offset| word_at(definition.body, offset));
                let name = names.of(objects.get(&object).unwrap_or(&ObjectFile::default()), address);
                let mut payload = [site, name.line.into()].map(u64::to_le_bytes).concat();
                for text in [&name.name, &name.file, &name.object] {
                    payload.extend(text.bytes().take(LONGEST_TEXT).chain([0]));
                }
                opening.packed(codes::SITE, &payload);
            }
            code if definition.is_packed => opening.packed(code, definition.body),
            code => opening.words(code, &definition.body.chunks(8).map(|word| word_at(word, 0)).collect::<Vec<_>>()),
        }
    }
    Ok(())
}

fn object(definition: &Event) -> (u64, ObjectFile) {
    let path = definition.body.get(16..definition.body.len().saturating_sub(1)).unwrap_or_default();
    let file = ObjectFile { path: OsStr::from_bytes(path).into(), fingerprint: word_at(definition.body, 8) };
    (word_at(definition.body, 0), file)
}
