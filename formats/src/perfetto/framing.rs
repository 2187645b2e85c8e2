//! A trace is a series of packets: a byte that marks each, its length, and its fields.

use super::messages::Packet;
use crate::shared::protobuf;
use prost::Message;
use std::io::{self, BufRead, Read};

const MARK: u8 = 0x0a;
/// Decoded, a packet can take a hundred times its size.
const LARGEST_PACKET: u64 = 2 << 20;
const LONGEST_VARINT: u32 = 10;

pub enum Next {
    Packet(Box<Packet>),
    /// It is malformed or too large, but the next one can be found.
    Bad,
    End,
    Cut,
    /// No packet begins here.
    Lost,
}

pub struct Packets<R> {
    input: R,
    bytes: Vec<u8>,
    /// Of the next packet.
    pub offset: u64,
}

impl<R: BufRead> Packets<R> {
    pub fn new(input: R) -> Self {
        Self { input, bytes: Vec::new(), offset: 0 }
    }

    fn byte(&mut self) -> io::Result<Option<u8>> {
        self.offset += 1;
        self.input.by_ref().bytes().next().transpose()
    }

    pub fn next_packet(&mut self) -> io::Result<Next> {
        match self.byte()? {
            Some(MARK) => {}
            Some(_) => return Ok(Next::Lost),
            None => return Ok(Next::End),
        }
        let mut length = 0;
        for position in 0..LONGEST_VARINT {
            let Some(byte) = self.byte()? else { return Ok(Next::Cut) };
            length |= u64::from(byte & 0x7f) << (7 * position);
            if byte < 0x80 {
                return self.fields(length);
            }
        }
        Ok(Next::Lost)
    }

    /// Whether the last packet has a field that is neither read nor known to hold only settings and statistics.
    pub fn has_unread_data(&self) -> bool {
        const READ: [u64; 15] = [2, 6, 8, 10, 11, 12, 13, 41, 42, 50, 58, 59, 60, 66, 133];
        const ABOUT_THE_TRACE: [u64; 17] = [3, 33, 35, 36, 43, 44, 45, 46, 47, 51, 69, 72, 78, 79, 87, 89, 98];
        protobuf::fields(&self.bytes)
            .any(|(header, _)| !READ.contains(&header.field) && !ABOUT_THE_TRACE.contains(&header.field))
    }

    fn fields(&mut self, length: u64) -> io::Result<Next> {
        self.bytes.clear();
        let mut fields = self.input.by_ref().take(length);
        let read = match length {
            ..=LARGEST_PACKET => fields.read_to_end(&mut self.bytes)? as u64,
            _ => io::copy(&mut fields, &mut io::sink())?,
        };
        self.offset += read;
        if read < length {
            return Ok(Next::Cut);
        }
        let packet = Packet::decode(&self.bytes[..]).ok().filter(|_| length <= LARGEST_PACKET);
        Ok(packet.map_or(Next::Bad, |packet| Next::Packet(packet.into())))
    }
}

pub fn recognize(head: &[u8]) -> bool {
    /// The key of the field `compressed_packets`, in a first packet that may be longer than the head.
    const COMPRESSED: [u8; 2] = [0x92, 0x03];
    let mut packets = Packets::new(head);
    let mut is_trace = head.starts_with(&[MARK]) && head.windows(2).take(6).any(|pair| pair == COMPRESSED);
    loop {
        match packets.next_packet() {
            Ok(Next::Packet(packet)) => is_trace |= packet.sequence.is_some() || packet.track.is_some(),
            Ok(Next::End | Next::Cut) => return is_trace,
            // Text that begins with an empty line can pass for a packet, but has no such bytes as their keys.
            _ => return is_trace && str::from_utf8(head).is_err(),
        }
    }
}
