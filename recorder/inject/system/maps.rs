//! The process's mappings, from `/proc/self/maps`. That needs no lock, and has each file's true path however it was
//! opened and wherever the program has gone since.

use core::ffi::CStr;
use core::ops::Range;

use super::descriptors::with_descriptors;
use super::elf::Object;
use super::files::File;
use super::memory::Scratch;
use super::sys::{self, Errno};

pub const PATH_SIZE: usize = 4096;

/// A line of the maps: `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
pub struct Mapping<'a> {
    pub range: Range<usize>,
    is_private_and_readable: bool,
    is_executable: bool,
    pub is_shared: bool,
    pub offset: usize,
    pub device: &'a [u8],
    pub inode: usize,
    pub path: &'a [u8],
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let number = |digits: &[u8], radix| usize::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut bounds = fields.next()?.split(|&byte| byte == b'-');
        let permissions = fields.next()?;
        Some(Self {
            range: number(bounds.next()?, 16)?..number(bounds.next()?, 16)?,
            is_private_and_readable: matches!(permissions, [b'r', _, _, b'p']),
            is_executable: permissions.contains(&b'x'),
            is_shared: permissions.ends_with(b"s"),
            offset: number(fields.next()?, 16)?,
            device: fields.next()?,
            inode: number(fields.next()?, 10)?,
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

/// The first answer that a mapping gives, in the order of their addresses.
pub fn find_map<T>(mut ask: impl FnMut(&Mapping) -> Option<T>) -> Result<Option<T>, Errno> {
    with_descriptors(|| {
        let maps = File::open(c"/proc/self/maps", File::READ_ONLY)?;
        let mut buffer = Scratch::new(3 * PATH_SIZE).ok_or(sys::ENOMEM)?;
        let lines = buffer.bytes();
        let mut filled = 0;
        loop {
            match maps.read(&mut lines[filled..]) {
                0 => return Ok(None),
                size => filled += size,
            }
            let whole = lines[..filled].iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            for mapping in lines[..whole].split(|&byte| byte == b'\n').filter_map(Mapping::parse) {
                if let Some(answer) = ask(&mapping) {
                    return Ok(Some(answer));
                }
            }
            lines.copy_within(whole..filled, 0);
            filled -= whole;
        }
    })
}

/// What lies at an address.
pub enum Holder<'a> {
    Object {
        object: Object<'static>,
        path: &'a CStr,
    },
    /// Generated code, or plain data.
    Mapping(Range<usize>),
}

/// The path of an object is left in `room`.
///
/// # Safety
/// The program is using what lies at the address, so that stays mapped while the result is used.
pub unsafe fn holder_of(address: usize, room: &mut [u8]) -> Option<Holder<'_>> {
    // The start of the latest file. An object's zeroed data follows it in a mapping with no path.
    let mut header = 0..0;
    let mut inode = 0;
    let found = find_map(|mapping| {
        if mapping.offset == 0 && mapping.is_private_and_readable && ![0, inode].contains(&mapping.inode) {
            header = mapping.range.clone();
            inode = mapping.inode;
            let length = mapping.path.len().min(room.len() - 1);
            room[..length].copy_from_slice(&mapping.path[..length]);
            room[length] = 0;
        }
        let may_be_zeroed_data = mapping.inode == 0 && mapping.path.is_empty() && !mapping.is_executable;
        let may_be_of_file = inode != 0 && (mapping.inode == inode || may_be_zeroed_data);
        mapping.range.contains(&address).then(|| (mapping.range.clone(), may_be_of_file))
    });
    let (range, may_be_of_file) = found.ok()??;
    // SAFETY: the caller's promise.
    let object = may_be_of_file.then(|| unsafe { Object::at(header) }).flatten();
    Some(match object.filter(|object| object.contains(address)) {
        Some(object) => Holder::Object { object, path: CStr::from_bytes_until_nul(room).ok()? },
        None => Holder::Mapping(range),
    })
}
