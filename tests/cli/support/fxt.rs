//! Writes FxT traces: little-endian, with 64-bit words.

use std::io::{Cursor, Seek, SeekFrom, Write};

pub struct Fxt<W = Cursor<Vec<u8>>> {
    out: W,
    events_block: u64,
}

fn block(kind: i32, payload: &[u8]) -> Vec<u8> {
    [&(16 + payload.len() as u64).to_le_bytes()[..], &kind.to_le_bytes(), &[0; 4], payload].concat()
}

impl<W: Write + Seek> Fxt<W> {
    pub fn start(mut out: W, host: &str, symbols: &[(u64, &str)]) -> Self {
        let time = [[1u32, 1, 1000, 4242, 0].map(u32::to_le_bytes).concat(), vec![0; 36]].concat();
        let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
        let addresses =
            symbols.iter().flat_map(|(address, name)| [address.to_le_bytes().to_vec(), text(name)].concat());
        let children = [
            block(0x10, &time),
            block(0x12, &[0; 8]),
            block(0x11, &text(&format!("Linux {host} 6.1 1 x86_64"))),
            block(0x13, &addresses.chain([0; 8]).collect::<Vec<_>>()),
            block(0x14, &[0; 8]),
        ];
        let header = [2u32.to_be_bytes().to_vec(), block(1, &children.concat())].concat();
        out.write_all(&header).and_then(|()| out.write_all(&block(0x201, &[]))).unwrap();
        Self { out, events_block: header.len() as u64 }
    }

    pub fn event(&mut self, time: u64, tid: u64, code: u64, params: &[u64]) -> &mut Self {
        for word in [time, tid, code << 8 | (params.len() as u64 + 1)].iter().chain(params) {
            self.out.write_all(&word.to_le_bytes()).unwrap();
        }
        self
    }

    pub fn close(mut self) -> W {
        let size = self.out.stream_position().unwrap() - self.events_block;
        self.out.seek(SeekFrom::Start(self.events_block)).unwrap();
        self.out.write_all(&size.to_le_bytes()).and_then(|()| self.out.flush()).unwrap();
        self.out
    }
}
