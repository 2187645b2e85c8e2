//! The few calls of MPI that we make, in whichever ABI the library has.
#![allow(unsafe_code)]

use super::search::VARIABLE;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::CStr;
use std::path::PathBuf;
use std::time::Duration;
use tracemill_codes::mpi_abi::{self, Abi, Family, Status};

const LONGEST_PAUSE: Duration = Duration::from_millis(4);
#[cfg(unix)]
const LONGEST_GREETING: Duration = Duration::from_secs(5);

/// Handles are 32 or 64 bits wide, by ABI. On the 64-bit systems that we support, each argument has a whole
/// register or slot either way, so this one type serves for all the functions.
type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> i32;

pub struct Library {
    pub path: PathBuf,
    pub rank: usize,
    pub size: usize,
    /// Never unloaded, since MPI leaves handlers behind.
    loaded: &'static libloading::Library,
    abi: Abi,
}

fn address<T>(place: &mut T) -> u64 {
    std::ptr::from_mut(place) as u64
}

#[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
fn load(path: &PathBuf) -> Result<libloading::Library> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
    // SAFETY: the user asked for MPI to be run. Its own plugins need its symbols to be global.
    Ok(unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }?.into())
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
fn load(_: &PathBuf) -> Result<libloading::Library> {
    bail!("only 64-bit Linux is supported")
}

fn address_of(loaded: &libloading::Library, name: &CStr) -> Option<usize> {
    // SAFETY: the symbol is only taken as an address.
    unsafe { loaded.get::<*const u8>(name.to_bytes_with_nul()) }.ok().map(|symbol| *symbol as usize)
}

/// # Safety
/// The arguments must be those that the function takes, with every address valid for the call.
unsafe fn call(loaded: &libloading::Library, name: &str, given: &[u64]) -> Result<()> {
    let [a, b, c, d, e, f, g, h] = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's promise. A C function ignores further arguments.
    let code = unsafe { loaded.get::<Function>(name.as_bytes())?(a, b, c, d, e, f, g, h) };
    ensure!(code == 0, "{name} failed with code {code}");
    Ok(())
}

/// MPICH's launcher ignores a rank that ends before MPI has greeted it, and the other ranks then wait for ever.
/// After this greeting, the first line of the PMI protocol, our exit ends the job.
#[cfg(unix)]
fn greet_launcher() -> Option<()> {
    use std::io::{BufRead, BufReader, Write};
    use std::os::{fd::FromRawFd, unix::net::UnixStream};
    let descriptor = std::env::var("PMI_FD").ok()?.parse().ok().filter(|&descriptor| descriptor > 2)?;
    // SAFETY: the launcher left this socket to the C library, which will not run. We never close it.
    let mut socket = std::mem::ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(descriptor) });
    socket.set_read_timeout(Some(LONGEST_GREETING)).ok()?;
    socket.write_all(b"cmd=init pmi_version=1 pmi_subversion=1\n").ok()?;
    BufReader::new(&*socket).skip_until(b'\n').ok().map(drop)
}

#[cfg(not(unix))]
fn greet_launcher() -> Option<()> {
    None
}

impl Library {
    /// The first that can be loaded, and its ABI.
    fn find(candidates: &[PathBuf]) -> Result<(&PathBuf, &'static libloading::Library, Abi)> {
        let Some((path, loaded)) = candidates.iter().find_map(|path| Some((path, load(path).ok()?))) else {
            let advice = format!("--distributed needs an MPI library; load its module, or set {VARIABLE} to its path");
            load(&candidates[0]).context(advice.clone())?;
            bail!(advice);
        };
        let loaded = &*Box::leak(Box::new(loaded));
        let mut version = [0i32; 2];
        let [major, minor] = &mut version;
        // SAFETY: it takes two places for numbers, and may be called at any time. Most libraries lack it.
        let _ = unsafe { call(loaded, "MPI_Abi_get_version", &[address(major), address(minor)]) };
        let abi = mpi_abi::in_use(version, mpi_abi::native(|name| address_of(loaded, name))).with_context(|| {
            format!("{}: it is neither Open MPI, nor of the MPICH family or the standard ABI", path.display())
        })?;
        Ok((path, loaded, abi))
    }

    /// Initialises the first that can be loaded.
    pub fn start(candidates: &[PathBuf]) -> Result<Self> {
        let (path, loaded, abi) = Self::find(candidates).inspect_err(|_| _ = greet_launcher())?;
        let funneled = if abi.family == Family::Standard { 1024 } else { 1 };
        let [mut provided, mut rank, mut size] = [0i32; 3];
        // SAFETY: these are the arguments that the standard gives, with no command line.
        unsafe {
            call(loaded, "MPI_Init_thread", &[0, 0, funneled, address(&mut provided)])?;
            call(loaded, "MPI_Comm_rank", &[abi.world, address(&mut rank)])?;
            call(loaded, "MPI_Comm_size", &[abi.world, address(&mut size)])?;
        }
        Ok(Self { path: path.clone(), rank: rank as usize, size: size as usize, loaded, abi })
    }

    /// Sleeps until all ranks have come. MPI's own waits spin, on cores that a slower rank may need.
    fn await_all(&self) -> Result<()> {
        let mut request = 0u64;
        let mut is_done = 0i32;
        let mut status = Status::default();
        let mut pause = Duration::from_micros(20);
        // SAFETY: the request and the status have room for those of any ABI.
        unsafe {
            call(self.loaded, "MPI_Ibarrier", &[self.abi.world, address(&mut request)])?;
            while is_done == 0 {
                std::thread::sleep(pause);
                pause = LONGEST_PAUSE.min(2 * pause);
                call(self.loaded, "MPI_Test", &[address(&mut request), address(&mut is_done), address(&mut status)])?;
            }
        }
        Ok(())
    }

    /// The bytes of every rank.
    pub fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let Abi { byte, world, .. } = self.abi;
        self.await_all()?;
        let mut own_length = own.len() as u64;
        let mut lengths = vec![0u64; self.size];
        // SAFETY: there are 8 bytes to send, and room for 8 from each rank.
        unsafe {
            call(
                self.loaded,
                "MPI_Allgather",
                &[address(&mut own_length), 8, byte, lengths.as_mut_ptr() as u64, 8, byte, world],
            )?;
        }
        let total: u64 = lengths.iter().sum();
        ensure!(i32::try_from(total).is_ok(), "the results that the ranks must exchange pass MPI's limit of 2 GiB");
        let counts = Vec::from_iter(lengths.iter().map(|&length| length as i32));
        let starts = Vec::from_iter(counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count))));
        let mut all = vec![0u8; total as usize];
        let [sent, counts_at, starts_at] = [own.as_ptr() as u64, counts.as_ptr() as u64, starts.as_ptr() as u64];
        // SAFETY: `all` has room for the counts at those starts.
        unsafe {
            call(
                self.loaded,
                "MPI_Allgatherv",
                &[sent, own_length, byte, all.as_mut_ptr() as u64, counts_at, starts_at, byte, world],
            )?;
        }
        Ok(starts.iter().zip(counts).map(|(&start, count)| all[start as usize..][..count as usize].to_vec()).collect())
    }

    pub fn finalize(&self) {
        // SAFETY: it takes nothing. The work is done or has failed by now, whatever it says.
        let _ = unsafe { call(self.loaded, "MPI_Finalize", &[]) };
    }
}
