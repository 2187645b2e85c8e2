//! The framing of protocol buffers, for messages that are too large to decode whole.

/// A key and a varint, or a key and a length, take no more than this.
pub const LONGEST_HEADER: usize = 20;

/// What comes before the content of a field.
#[derive(Clone, Copy)]
pub struct Header {
    pub field: u64,
    /// For a varint, which has no further content.
    pub number: Option<u64>,
    pub header_bytes: usize,
    pub content_bytes: u64,
    /// The content is a text or a message.
    pub is_delimited: bool,
}

impl Header {
    /// `None` if the bytes are too few, or are no field.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes;
        let key = prost::encoding::decode_varint(&mut rest).ok()?;
        let (number, content_bytes) = match key & 7 {
            0 => (Some(prost::encoding::decode_varint(&mut rest).ok()?), 0),
            1 => (None, 8),
            2 => (None, prost::encoding::decode_varint(&mut rest).ok()?),
            5 => (None, 4),
            _ => return None,
        };
        let header_bytes = bytes.len() - rest.len();
        (key >> 3 != 0).then_some(Self {
            field: key >> 3,
            number,
            header_bytes,
            content_bytes,
            is_delimited: key & 7 == 2,
        })
    }
}

/// The fields of a message in memory, up to the first that is malformed.
pub fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (Header, &[u8])> {
    std::iter::from_fn(move || {
        let header = Header::parse(bytes)?;
        let (content, rest) = bytes[header.header_bytes..].split_at_checked(header.content_bytes.try_into().ok()?)?;
        bytes = rest;
        Some((header, content))
    })
}
