//! stdio reads and writes inside glibc, where no hook reaches. It calls the two functions that do so through tables, so we
//! put ours in their place there.
//!
//! That changes glibc's memory, and is only done if its tables are exactly as we know them.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Transfer;
use super::identity::Direction;
use crate::hooks::blocking::Call;
use crate::system::elf::Object;
use crate::system::loader;
use crate::system::sys::call;
use tracemill_codes::sampling::blocking_number;

/// The places of functions in a `struct _IO_jump_t`, in words.
const READ: usize = 14;
const WRITE: usize = 15;
const SEEK: usize = 16;
const STATUS: usize = 18;
const TABLE_WORDS: usize = 21;
/// For bytes and for wide characters: files, mapped files and files that may get mapped. And one for `popen`.
const TABLES: usize = 7;
/// Of the descriptor in a `FILE`.
const DESCRIPTOR_OFFSET: usize = 112;

static REAL_READ: AtomicUsize = AtomicUsize::new(0);
static REAL_WRITE: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// The file is open.
pub unsafe fn descriptor_of(file: usize) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { ((file + DESCRIPTOR_OFFSET) as *const i32).read() }
}

/// The descriptor of a file, unless we see the reads and writes inside stdio.
///
/// # Safety
/// The file is open, or null.
#[inline]
pub unsafe fn unfollowed(file: usize) -> Option<i32> {
    // SAFETY: the caller's promise.
    (file != 0 && REAL_READ.load(Relaxed) == 0).then(|| unsafe { descriptor_of(file) })
}

unsafe extern "C" fn read(file: usize, buffer: usize, size: usize) -> usize {
    // SAFETY: glibc's own call, passed on.
    unsafe {
        Transfer { descriptor: descriptor_of(file), direction: Direction::In }
            .run(Call::inside_stdio(const { blocking_number("read") }), || {
                call!(REAL_READ.load(Relaxed), file, buffer, size)
            })
    }
}

unsafe extern "C" fn write(file: usize, buffer: usize, size: usize) -> usize {
    // SAFETY: glibc's own call, passed on.
    unsafe {
        Transfer { descriptor: descriptor_of(file), direction: Direction::Out }
            .run(Call::inside_stdio(const { blocking_number("write") }), || {
                call!(REAL_WRITE.load(Relaxed), file, buffer, size)
            })
    }
}

/// The addresses of the tables, and the two functions in them.
fn find_tables(library: &Object) -> Option<([usize; TABLES], [usize; 2])> {
    let function = |name: &CStr| library.definition(name, c"");
    let expected = [
        (READ, function(c"_IO_file_read")?),
        (WRITE, function(c"_IO_file_write")?),
        (SEEK, function(c"_IO_file_seek")?),
        (STATUS, function(c"_IO_file_stat")?),
    ];
    let data = library.initialised_data()?;
    let mut tables = [0; TABLES];
    let mut count = 0;
    for table in (data.start.next_multiple_of(8)..data.end.saturating_sub(8 * TABLE_WORDS)).step_by(8) {
        // SAFETY: a whole table from here lies in the library's data.
        let is_there =
            |&(place, word): &(usize, usize)| unsafe { (table as *const usize).add(place).read_volatile() } == word;
        if expected.iter().all(is_there) {
            *tables.get_mut(count)? = table;
            count += 1;
        }
    }
    let has = |name: &CStr| library.variable(name).is_some_and(|table| tables.contains(&table.start));
    (count == TABLES && has(c"_IO_file_jumps") && has(c"_IO_wfile_jumps"))
        .then_some((tables, [expected[0].1, expected[1].1]))
}

/// For our constructor. Another thread that is in stdio meanwhile finds either function, and both work.
pub fn patch_tables() {
    let Some(library) = loader::initial().find(|loaded| loaded.object.soname() == Some(c"libc.so.6")) else { return };
    let Some((tables, [real_read, real_write])) = find_tables(&library.object) else { return };
    REAL_READ.store(real_read, Relaxed);
    REAL_WRITE.store(real_write, Relaxed);
    let ours = [(READ, read as *const () as usize), (WRITE, write as *const () as usize)];
    let changes = tables.into_iter().flat_map(|table| ours.map(|(place, function)| (table + 8 * place, function)));
    // SAFETY: these are the slots of functions with the same signatures, and constructors run one at a time.
    unsafe { library.object.overwrite(changes) };
}
