//! Writes OTF2 archives, with nothing shared with the command's own writer.

use std::path::{Path, PathBuf};

const CHUNK: usize = 1 << 20;
pub const UNDEFINED: u64 = u64::MAX;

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
        let bare = matches!(id, 12 | 13 | 16 | 17);
        let record = if bare { [vec![id], encode(fields)].concat() } else { Self::framed(id, fields) };
        self.put(&[&[5][..], &time.to_le_bytes(), &record].concat());
        self.events += 1;
        let header = self.bytes.len() / CHUNK * CHUNK;
        self.bytes[header + 10..][..8].copy_from_slice(&self.events.to_le_bytes());
        self
    }

    pub fn enter(&mut self, time: u64, region: u64) -> &mut Self {
        self.event(time, 12, &[Number(region)])
    }

    pub fn leave(&mut self, time: u64, region: u64) -> &mut Self {
        self.event(time, 13, &[Number(region)])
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
        archive.define(5, &[Number(ticks_per_second), Number(0), Number(0), Number(UNDEFINED)]);
        let empty = archive.string(b"");
        archive.define(12, &[Number(0), empty, empty, Number(UNDEFINED)]);
        for rank in 0..ranks {
            archive.define(13, &[Number(rank), empty, Byte(1), Number(0), Number(UNDEFINED)]);
        }
        for id in 0..ranks * threads {
            archive.define(14, &[Number(id), empty, Byte(1), Number(0), Number(id / threads)]);
        }
        for (id, kind, step) in [(0, 4, threads), (1, 5, 1)] {
            let members: Vec<_> = (0..ranks).map(|rank| Number(rank * step)).collect();
            archive.define(
                18,
                &[&[Number(id), empty, Byte(0), Number(ranks)], &members[..], &[Byte(kind), Byte(4), Number(0)]]
                    .concat(),
            );
        }
        archive.define(22, &[Number(0), empty, Number(1), Number(UNDEFINED), Number(0)]);
        archive
    }

    pub fn define(&mut self, id: u8, fields: &[Field]) {
        self.definitions += 1;
        self.global.define(id, fields);
    }

    pub fn string(&mut self, text: &[u8]) -> Field<'static> {
        self.strings += 1;
        self.define(10, &[Number(self.strings - 1), Text(text)]);
        Number(self.strings - 1)
    }

    /// Role 1 is a function, and paradigm 3 is OpenMP.
    pub fn region(&mut self, name: impl AsRef<[u8]>, role: u8, paradigm: u8) -> u64 {
        let id = self.regions;
        let name = self.string(name.as_ref());
        let none = Number(0);
        self.regions += 1;
        self.define(15, &[Number(id), name, none, Byte(0), none, none, none, name, Byte(role), Byte(paradigm), none]);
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
