//! Lets one rank name the addresses of all that end at about the same time, so that few read the debug information.
//!
//! ```text
//! each rank   writes RANK.questions, and waits for RANK.answers or for the lock
//! the holder  answers all questions, until no more come
//! ```
//!
//! A rank for which any of this fails reads the objects itself.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answers, Names, Questions};

const QUESTIONS: &str = "questions";
const ANSWERS: &str = "answers";
const LOCK: &str = "lock";
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The holder may have been stopped.
const PATIENCE: Duration = Duration::from_secs(300);

/// A folder that the ranks of a run share.
pub struct Exchange {
    folder: PathBuf,
    rank: u64,
}

impl Exchange {
    pub fn beside(trace: &Path, run: u64, rank: u64) -> Self {
        Self { folder: trace.with_file_name(format!(".tracemill-names-{run:016x}")), rank }
    }

    pub fn answer(&self, questions: &Questions) -> Answers {
        let mut names = Names::default();
        let own = self.folder.join(self.rank.to_string());
        let shared = self.ask(&own, questions, &mut names);
        for extension in [QUESTIONS, ANSWERS] {
            let _ = fs::remove_file(own.with_extension(extension));
        }
        // This succeeds for the last to leave.
        let _ = fs::remove_dir(&self.folder);
        // The holder may be on a host that lacks one of our files.
        let fits = |answers: &Answers| {
            let is_whole = |(answer, question): (&Option<Vec<_>>, &(super::ObjectFile, Vec<_>))| match answer {
                Some(names) => names.len() == question.1.len(),
                None => question.0.path.is_empty(),
            };
            answers.len() == questions.len() && answers.iter().zip(questions).all(is_whole)
        };
        shared.filter(fits).unwrap_or_else(|| names.answer(questions))
    }

    fn ask(&self, own: &Path, questions: &Questions, names: &mut Names) -> Option<Answers> {
        // A killed run may have left these. The last of an earlier group may remove the folder meanwhile.
        let _ = fs::remove_file(own.with_extension(ANSWERS));
        (0..3).find_map(|_| {
            let _ = fs::create_dir(&self.folder);
            store(&own.with_extension(QUESTIONS), questions)
        })?;
        let began = Instant::now();
        let mut pause = FIRST_PAUSE;
        while began.elapsed() < PATIENCE {
            if let Some(answers) = load(&own.with_extension(ANSWERS)) {
                return Some(answers);
            }
            let lock = File::options().append(true).create(true).open(self.folder.join(LOCK)).ok()?;
            match try_lock(&lock) {
                Ok(()) => {
                    self.serve(names);
                    let _ = fs::remove_file(self.folder.join(LOCK));
                    return load(&own.with_extension(ANSWERS));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(pause),
                Err(_) => break,
            }
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
        let _ = fs::remove_file(self.folder.join(LOCK));
        None
    }

    /// Waits for latecomers for as long as the first answers took, which is what they would cost.
    fn serve(&self, names: &mut Names) {
        let began = Instant::now();
        self.answer_all(names);
        let patience = began.elapsed().min(LONGEST_PAUSE);
        let mut last_answered = Instant::now();
        while last_answered.elapsed() < patience {
            std::thread::sleep(patience / 8);
            if self.answer_all(names) > 0 {
                last_answered = Instant::now();
            }
        }
    }

    fn answer_all(&self, names: &mut Names) -> usize {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let answer = |path: PathBuf| {
            let stored = load(&path).and_then(|asked| store(&path.with_extension(ANSWERS), &names.answer(&asked)));
            fs::remove_file(path).ok().and(stored)
        };
        paths.filter(|path| path.extension().is_some_and(|extension| extension == QUESTIONS)).filter_map(answer).count()
    }
}

fn try_lock(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let failed = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The file appears whole or not at all.
fn store(path: &Path, value: &impl Serialize) -> Option<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    fs::write(&file, postcard::to_allocvec(value).ok()?).ok()?;
    file.persist(path).ok().map(drop)
}

fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}
