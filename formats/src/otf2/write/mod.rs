//! Writes records as an archive.
//!
//! Events are written in parts, each with references of its own. At the end the parts' files move into the archive,
//! and each location's own definitions map its references to the archive's, as Score-P's do.
//!
//! Process `i` of the run is rank `i`, and its first thread is location `i`: ViTE takes a rank for
//! a location's id. Other threads, queues and lanes follow.

mod contexts;
mod definitions;
mod encode;
mod events;
mod references;
mod requests;
mod strings;

use super::codes::*;
use crate::OutputPart;
use crate::shared::archive::{Parts, with_suffix};
use crate::shared::damage::report_changes;
use crate::shared::lanes::lane_name;
use crate::shared::own_names::WHOLE_PROCESS;
use definitions::{Definitions, LocationDef};
use encode::{Chunks, Encode, SMALLEST_CHUNK};
use references::{Contents, Stream};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tracemill_model::*;
use tracemill_sdk::{Communicator, Location, LocationKind};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "OTF2 cannot hold a NUL or a very long text, or an argument given twice, so these were changed. Perfetto keeps them.",
};

const LARGEST_CHUNK: usize = 16 << 20;

/// A writer of the archive with this anchor, none of whose files may exist yet.
pub fn writer(anchor: &Path, pool: &FilePool) -> Box<dyn Sink> {
    let folder = anchor.with_extension("");
    Box::new(Archive { anchor: anchor.into(), folder, pool: pool.clone(), own_part: None, parts: Vec::new() })
}

pub fn part_writer(part: OutputPart) -> io::Result<Box<dyn Sink>> {
    Ok(Box::new(events::Writer::new(part.path, part.pool)?))
}

/// By number in the run.
type Ranks = FxHashMap<u32, u32>;

fn ranks(catalog: &Catalog) -> Ranks {
    let processes = catalog.locations.iter().take_while(|location| location.parent.is_none());
    processes.map(|process| process.process).zip(0..).collect()
}

fn events_file(folder: &Path, id: usize) -> PathBuf {
    folder.join(format!("{id}.evt"))
}

/// Never its parents: if they are gone, a signal is ending us and has removed them.
fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() { Ok(()) } else { fs::create_dir(folder) }
}

struct Archive {
    anchor: PathBuf,
    folder: PathBuf,
    pool: FilePool,
    /// For the records that it is given itself.
    own_part: Option<Box<events::Writer>>,
    parts: Vec<PathBuf>,
}

impl Sink for Archive {
    fn wants(&self) -> Wants {
        Wants { samples: true, ..Wants::NOTHING }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        match &mut self.own_part {
            Some(part) => part.write(catalog, records),
            none => {
                make_folder(&self.folder)?;
                let path = self.folder.join("part");
                let part = none.insert(Box::new(events::Writer::new(&path, &self.pool)?));
                self.parts.push(path);
                part.write(catalog, records)
            }
        }
    }

    fn add_part(&mut self, part: &Path) -> io::Result<()> {
        self.parts.push(part.into());
        Ok(())
    }

    fn finish(mut self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        self.own_part.take().map_or(Ok(()), |part| part.finish(catalog, summary))?;
        make_folder(&self.folder)?;
        let ranks = ranks(catalog);
        let contents = self.parts.iter().map(|part| Contents::load(part)).collect::<io::Result<Vec<_>>>()?;
        let chunk = definition_chunk(ranks.len(), &contents)?;
        let mut files = Parts::new(&self.pool, false);
        let mut definitions = Definitions::new(Chunks::new(&mut files, with_suffix(&self.folder, ".def"), chunk));

        let mut placed: Vec<Option<LocationDef>> = (0..ranks.len()).map(|_| None).collect();
        for (part, contents) in self.parts.iter().zip(contents) {
            let mappings = definitions.adopt(&mut files, part, &contents)?;
            for (own_id, stream) in contents.streams.iter().enumerate() {
                let id = place(&mut placed, catalog, stream);
                fs::rename(events_file(part, own_id), events_file(&self.folder, id))?;
                self.write_own_definitions(&mut files, id, chunk, &mappings)?;
            }
            fs::remove_dir_all(part)?;
        }
        let mut locations = Vec::new();
        for (id, location) in placed.into_iter().enumerate() {
            // A rank that has no thread still needs its location.
            if location.is_none() {
                Chunks::new(&mut files, events_file(&self.folder, id), SMALLEST_CHUNK).close(&mut files)?;
                self.write_own_definitions(&mut files, id, chunk, &[])?;
            }
            let empty = || describe(catalog, &Stream { location: Location(id as u32), lane: 0, events: 0 });
            locations.push(location.unwrap_or_else(empty));
        }

        let members = |comm: Option<Communicator>| match comm {
            Some(comm) => catalog[comm].processes.iter().filter_map(|number| ranks.get(number).copied()).collect(),
            None => (0..ranks.len() as u32).collect(),
        };
        definitions.finish(&mut files, catalog, (summary.begin, summary.end), (ranks.len(), &locations), members)?;
        report_changes(summary, &[(ALTERED, definitions.strings.altered)]);
        fs::write(&self.anchor, anchor(chunk, locations.len(), definitions.records))
    }
}

impl Archive {
    fn write_own_definitions(&self, files: &mut Parts, id: usize, chunk: usize, records: &[Vec<u8>]) -> io::Result<()> {
        let mut file = Chunks::new(files, self.folder.join(format!("{id}.def")), chunk);
        for record in records {
            file.make_room(files, record.len())?.extend_from_slice(record);
        }
        file.close(files)
    }
}

/// A chunk must hold the longest list: of ranks, or of a mapping. The first part needs no mapping.
fn definition_chunk(processes: usize, parts: &[Contents]) -> io::Result<usize> {
    let lengths = parts.iter().skip(1).flat_map(|part| {
        [part.strings as usize, part.regions.len(), part.attributes.len(), part.comms.len(), part.contexts.len()]
    });
    let chunk = SMALLEST_CHUNK.max(1024 + 5 * lengths.fold(processes, usize::max));
    if chunk > LARGEST_CHUNK {
        return Err(io::Error::other(
            "some processes use over 3 million different texts or regions, too many for OTF2",
        ));
    }
    Ok(chunk)
}

/// Gives a stream the id of its location in the archive.
fn place(placed: &mut Vec<Option<LocationDef>>, catalog: &Catalog, stream: &Stream) -> usize {
    let info = &catalog[stream.location];
    let mut id = info.process_location.index();
    if stream.lane > 0 || placed[id].is_some() || !matches!(info.kind, LocationKind::Thread | LocationKind::Queue) {
        id = placed.len();
        placed.push(None);
    }
    placed[id] = Some(describe(catalog, stream));
    id
}

fn describe(catalog: &Catalog, stream: &Stream) -> LocationDef {
    let info = &catalog[stream.location];
    let kind = match info.kind {
        LocationKind::Thread => LOCATION_THREAD,
        LocationKind::Queue => LOCATION_STREAM,
        _ => LOCATION_METRIC,
    };
    let suffix = if info.parent.is_none() { WHOLE_PROCESS } else { "" };
    let name = lane_name(&format!("{}{suffix}", info.name), stream.lane);
    LocationDef { name, kind, process: info.process_location.0, events: stream.events }
}

fn anchor(definition_chunk: usize, locations: usize, definitions: u64) -> Vec<u8> {
    let layout = 3;
    let format = 2;
    let version = [3, 0, 2];
    let plain_files = 1;
    let uncompressed = 1;
    let mut anchor = vec![CHUNK_START, LITTLE_ENDIAN];
    anchor.string("OTF2").byte(layout).byte(format).extend(version);
    anchor.fixed(SMALLEST_CHUNK as u64).fixed(definition_chunk as u64).byte(plain_files).byte(uncompressed);
    anchor.fixed(locations as u64).fixed(definitions).string("").string(CREATOR).string("");
    // No properties, trace id, snapshots or thumbnails.
    anchor.extend([0; 20].into_iter().chain([END_OF_FILE, 1, 0]));
    anchor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_was_removed_is_not_made_again() {
        let sandbox = tempfile::tempdir().unwrap();
        let removed = sandbox.path().join("removed");
        let pool = &FilePool::default();
        let catalog = Catalog::default();
        let archive = || writer(&removed.join("out.otf2"), pool);
        let part = OutputPart { path: &removed.join("part"), index: 0, count: 1, pool, compress: false };
        assert!(archive().write(&catalog, &[]).is_err());
        assert!(archive().finish(&catalog, &mut Summary::default()).is_err());
        assert!(part_writer(part).is_err());
        assert!(!removed.exists());
    }
}
