//! What the kernel tells of the program's descriptors. Nothing here changes one, or `errno`.

use super::sys::{address_of, number, syscall};

pub enum DescriptorKind {
    File,
    /// `/dev/null` and its like, which never wait and store nothing.
    Void,
    Pipe,
    Socket,
    /// Such as a terminal.
    Device,
    /// Such as an eventfd, a timer or an epoll.
    Anonymous,
}

pub struct Description {
    pub kind: DescriptorKind,
    pub device: u64,
    pub inode: u64,
}

/// `None` if it is not open.
#[inline(never)]
pub fn describe(descriptor: i32) -> Option<Description> {
    const EMPTY_PATH: usize = 0x1000;
    /// Otherwise a file on NFS may be flushed.
    const DO_NOT_SYNC: usize = 0x4000;
    const TYPE_AND_INODE: usize = 0x101;
    let mut words = [0u64; 32];
    let arguments =
        [descriptor as usize, address_of(c""), EMPTY_PATH | DO_NOT_SYNC, TYPE_AND_INODE, address_of(&raw mut words)];
    // SAFETY: the array has the size of a `statx`.
    unsafe { syscall(number::STATX, arguments) }.ok().filter(|_| descriptor >= 0)?;
    let kind = match (words[3] >> 32) as u16 >> 12 {
        0 => DescriptorKind::Anonymous,
        0o1 => DescriptorKind::Pipe,
        // `/dev/null` has the first major number.
        0o2 if words[16] as u32 == 1 => DescriptorKind::Void,
        0o2 => DescriptorKind::Device,
        0o14 => DescriptorKind::Socket,
        _ => DescriptorKind::File,
    };
    Some(Description { kind, device: words[17], inode: words[4] })
}

/// `struct pollfd`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Polled {
    pub descriptor: i32,
    pub wanted: u16,
    pub found: u16,
}

pub const ASKED_AT_ONCE: usize = 32;

/// A bit for each of so many descriptors that is open.
#[inline(never)]
pub fn open_from(first: i32) -> u32 {
    const NOT_OPEN: u16 = 0x20;
    let mut list: [Polled; ASKED_AT_ONCE] =
        core::array::from_fn(|index| Polled { descriptor: first + index as i32, wanted: 0, found: 0 });
    let at_once = [0u64; 2];
    // SAFETY: the list and the time-out are the kernel's records.
    if unsafe { syscall(number::PPOLL, [address_of(&raw mut list), ASKED_AT_ONCE, address_of(&at_once)]) }.is_err() {
        return 0;
    }
    list.iter().rev().fold(0, |bits, polled| bits << 1 | u32::from(polled.found & NOT_OPEN == 0))
}

/// Of a pipe or a connection.
pub fn unread_bytes(descriptor: i32) -> Option<i32> {
    const BYTES_TO_READ: usize = if cfg!(target_arch = "powerpc64") { 0x4004_667f } else { 0x541b };
    let mut count = 0i32;
    // SAFETY: the request fills in an `int`.
    unsafe { syscall(number::IOCTL, [descriptor as usize, BYTES_TO_READ, address_of(&raw mut count)]) }.ok()?;
    Some(count)
}

/// The first `int` of a socket's option.
fn option(socket: i32, name: usize) -> Option<i32> {
    const OF_SOCKET: usize = 1;
    let mut value = 0i32;
    let mut size = size_of::<i32>() as u32;
    let arguments = [socket as usize, OF_SOCKET, name, address_of(&raw mut value), address_of(&raw mut size)];
    // SAFETY: the kernel writes no more than the size.
    unsafe { syscall(number::GETSOCKOPT, arguments) }.ok().map(|_| value)
}

pub fn is_listening(socket: i32) -> bool {
    const ACCEPTS_CONNECTIONS: usize = 30;
    option(socket, ACCEPTS_CONNECTIONS) == Some(1)
}

/// The id of the process that connected a Unix socket.
pub fn peer_process(socket: i32) -> Option<u64> {
    const PEER_CREDENTIALS: usize = if cfg!(target_arch = "powerpc64") { 21 } else { 17 };
    option(socket, PEER_CREDENTIALS)?.try_into().ok()
}

/// A `struct sockaddr` of any family.
pub struct Address {
    bytes: [u8; Self::LONGEST],
    length: u32,
}

impl Address {
    const LONGEST: usize = 112;
    const UNIX: u16 = 1;
    const IPV4: u16 = 2;
    const IPV6: u16 = 10;

    fn ask(call: usize, socket: i32) -> Option<Self> {
        let mut address = Self { bytes: [0; Self::LONGEST], length: Self::LONGEST as u32 };
        let arguments = [socket as usize, address_of(&raw mut address.bytes), address_of(&raw mut address.length)];
        // SAFETY: the kernel writes no more than the length.
        unsafe { syscall(call, arguments) }.ok().map(|_| address)
    }

    pub fn of(socket: i32) -> Option<Self> {
        Self::ask(number::GETSOCKNAME, socket)
    }

    /// `None` if it is not connected.
    pub fn of_peer(socket: i32) -> Option<Self> {
        Self::ask(number::GETPEERNAME, socket)
    }

    /// # Safety
    /// That many bytes can be read there.
    pub unsafe fn copied_from(start: usize, length: usize) -> Self {
        let length = length.min(Self::LONGEST);
        let mut bytes = [0; Self::LONGEST];
        for (index, byte) in bytes[..length].iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *byte = unsafe { (start as *const u8).add(index).read() };
        }
        Self { bytes, length: length as u32 }
    }

    fn family(&self) -> u16 {
        u16::from_ne_bytes([self.bytes[0], self.bytes[1]])
    }

    pub fn port(&self) -> Option<&[u8]> {
        [Self::IPV4, Self::IPV6].contains(&self.family()).then(|| &self.bytes[2..4])
    }

    /// The last four bytes of an internet address, which are the same where IPv6 stands in for IPv4.
    pub fn host(&self) -> &[u8] {
        if self.family() == Self::IPV4 { &self.bytes[4..8] } else { &self.bytes[20..24] }
    }

    /// Of a Unix socket that has a name. An abstract one starts with a NUL.
    pub fn path(&self) -> Option<&[u8]> {
        let name = self.bytes.get(2..(self.length as usize).min(Self::LONGEST))?;
        let name = if name.first() == Some(&0) { name } else { name.split(|&byte| byte == 0).next()? };
        Some(name).filter(|name| self.family() == Self::UNIX && !name.is_empty())
    }
}
