//! Writes OTF2 archives, with nothing shared with the command's own writer.

use std::path::{Path, PathBuf};

const CHUNK: usize = 1 << 20;
pub const UNDEFINED: u64 = u64::MAX;

/// The kinds of event.
pub mod event {
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const METRIC: u8 = 31;
    pub const FORK: u8 = 53;
    pub const JOIN: u8 = 54;
    pub const TEAM_BEGIN: u8 = 55;
    pub const TEAM_END: u8 = 56;
    pub const ACQUIRE_LOCK: u8 = 57;
    pub const RELEASE_LOCK: u8 = 58;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_COMPLETE: u8 = 78;
}

/// The kinds of definition, global or local.
pub mod definition {
    pub const CLOCK: u8 = 5;
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
    pub const STRING: u8 = 10;
    pub const NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMM: u8 = 22;
    pub const IO_HANDLE: u8 = 40;
}

/// What a region is.
pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const PARALLEL: u8 = 5;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BLOCK: u8 = 13;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
}

/// Whose a region is.
pub mod paradigm {
    pub const USER: u8 = 1;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const PTHREAD: u8 = 7;
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Byte(u8),
    Number(u64),
    Fixed(u64),
    Text(&'a [u8]),
}
use Field::*;

fn encode(fields: &[Field]) -> Vec<u8> {
    let bytes = |field: &Field| match *field {
        Byte(byte) => vec![byte],
        Number(UNDEFINED) => vec![0xff],
        Number(value) => {
            let size = 8 - value.leading_zeros() as usize / 8;
            [&[size as u8], &value.to_le_bytes()[..size]].concat()
        }
        Fixed(value) => value.to_le_bytes().into(),
        Text(text) => [text, &[0]].concat(),
    };
    fields.iter().flat_map(bytes).collect()
}

/// A file of definitions, or of events.
#[derive(Clone, Default)]
pub struct Records {
    bytes: Vec<u8>,
    events: u64,
}

impl Records {
    fn put(&mut self, bytes: &[u8]) {
        if self.bytes.is_empty() || self.bytes.len() % CHUNK + bytes.len() + 2 > CHUNK {
            self.bytes.resize(self.bytes.len().next_multiple_of(CHUNK), 0);
            self.bytes.extend(encode(&[Byte(3), Byte(0x42), Fixed(self.events + 1), Fixed(0)]));
        }
        self.bytes.extend(bytes);
    }

    fn framed(id: u8, fields: &[Field]) -> Vec<u8> {
        let fields = encode(fields);
        let length = u8::try_from(fields.len()).ok().filter(|&length| length < 255);
        [
            vec![id],
            length.map_or_else(|| encode(&[Byte(0xff), Fixed(fields.len() as u64)]), |length| vec![length]),
            fields,
        ]
        .concat()
    }

    pub fn define(&mut self, id: u8, fields: &[Field]) {
        self.put(&Self::framed(id, fields));
    }

    pub fn event(&mut self, time: u64, id: u8, fields: &[Field]) -> &mut Self {
        let bare = matches!(id, event::ENTER | event::LEAVE | event::ISEND_COMPLETE | event::IRECV_REQUEST);
        let record = if bare { [vec![id], encode(fields)].concat() } else { Self::framed(id, fields) };
        self.put(&[&[5][..], &time.to_le_bytes(), &record].concat());
        self.events += 1;
        let header = self.bytes.len() / CHUNK * CHUNK;
        self.bytes[header + 10..][..8].copy_from_slice(&self.events.to_le_bytes());
        self
    }

    /// Gives the next event these attributes, each a 64-bit integer.
    pub fn attributes(&mut self, values: &[u64]) -> &mut Self {
        const ATTRIBUTES: u8 = 6;
        let each = (0..).zip(values).flat_map(|(id, &value)| [Number(id), Byte(4), Number(value)]);
        self.define(ATTRIBUTES, &Vec::from_iter([Number(values.len() as u64)].into_iter().chain(each)));
        self
    }

    pub fn enter(&mut self, time: u64, region: u64) -> &mut Self {
        self.event(time, event::ENTER, &[Number(region)])
    }

    pub fn leave(&mut self, time: u64, region: u64) -> &mut Self {
        self.event(time, event::LEAVE, &[Number(region)])
    }

    pub fn call(&mut self, start: u64, end: u64, region: u64) -> &mut Self {
        self.enter(start, region).leave(end, region)
    }

    fn save(mut self, path: PathBuf) {
        self.put(&[2, 1]);
        std::fs::write(path, self.bytes).unwrap();
    }
}

/// Location `i` is thread `i % threads` of rank `i / threads`, and communicator 0 has every rank.
pub struct Archive {
    pub global: Records,
    pub events: Vec<Records>,
    pub local: Vec<Records>,
    strings: u64,
    regions: u64,
    definitions: u64,
}

impl Archive {
    pub fn new(ticks_per_second: u64, ranks: u64, threads: u64) -> Self {
        let files = vec![Records::default(); (ranks * threads) as usize];
        let mut archive = Self {
            global: Records::default(),
            events: files.clone(),
            local: files,
            strings: 0,
            regions: 0,
            definitions: 0,
        };
        archive.define(definition::CLOCK, &[Number(ticks_per_second), Number(0), Number(0), Number(UNDEFINED)]);
        let empty = archive.string(b"");
        archive.define(definition::NODE, &[Number(0), empty, empty, Number(UNDEFINED)]);
        for rank in 0..ranks {
            archive.define(definition::LOCATION_GROUP, &[Number(rank), empty, Byte(1), Number(0), Number(UNDEFINED)]);
        }
        for id in 0..ranks * threads {
            archive.define(definition::LOCATION, &[Number(id), empty, Byte(1), Number(0), Number(id / threads)]);
        }
        for (id, kind, step) in [(0, 4, threads), (1, 5, 1)] {
            let members: Vec<_> = (0..ranks).map(|rank| Number(rank * step)).collect();
            archive.define(
                definition::GROUP,
                &[&[Number(id), empty, Byte(0), Number(ranks)], &members[..], &[Byte(kind), Byte(4), Number(0)]]
                    .concat(),
            );
        }
        archive.define(definition::COMM, &[Number(0), empty, Number(1), Number(UNDEFINED), Number(0)]);
        archive
    }

    pub fn define(&mut self, id: u8, fields: &[Field]) {
        self.definitions += 1;
        self.global.define(id, fields);
    }

    /// Adds a location in a group of its own, which rank 0 made, and returns its id. Kind 1 is a
    /// process with a thread, and 2 an accelerator with a stream.
    pub fn add_group(&mut self, kind: u8) -> usize {
        let id = Number(self.events.len() as u64);
        self.define(definition::LOCATION_GROUP, &[id, Number(0), Byte(kind), Number(0), Number(0)]);
        self.define(definition::LOCATION, &[id, Number(0), Byte(kind), Number(0), id]);
        self.events.push(Records::default());
        self.local.push(Records::default());
        self.events.len() - 1
    }

    pub fn string(&mut self, text: &[u8]) -> Field<'static> {
        self.strings += 1;
        self.define(definition::STRING, &[Number(self.strings - 1), Text(text)]);
        Number(self.strings - 1)
    }

    pub fn region(&mut self, name: impl AsRef<[u8]>, role: u8, paradigm: u8) -> u64 {
        let id = self.regions;
        let name = self.string(name.as_ref());
        let none = Number(0);
        self.regions += 1;
        self.define(
            definition::REGION,
            &[Number(id), name, none, Byte(0), none, none, none, name, Byte(role), Byte(paradigm), none],
        );
        id
    }

    pub fn save(self, anchor: &Path) {
        let folder = anchor.with_extension("");
        std::fs::create_dir_all(&folder).unwrap();
        let sizes = [
            Fixed(CHUNK as u64),
            Fixed(CHUNK as u64),
            Byte(1),
            Byte(1),
            Fixed(self.events.len() as u64),
            Fixed(self.definitions),
        ];
        std::fs::write(
            anchor,
            [&b"\x03\x42OTF2\0\x03\x02\x03\0\x02"[..], &encode(&sizes), &[0; 23], &[2, 1, 0]].concat(),
        )
        .unwrap();
        self.global.save(anchor.with_extension("def"));
        for (id, (events, local)) in self.events.into_iter().zip(self.local).enumerate() {
            events.save(folder.join(format!("{id}.evt")));
            local.save(folder.join(format!("{id}.def")));
        }
    }
}
