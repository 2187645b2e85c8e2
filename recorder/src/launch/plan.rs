//! What is known of a recording before the program starts.

use std::path::Path;

use super::folder::Folder;
use super::host_clock::HostClock;
use super::job::Job;

pub struct Plan<'a> {
    pub trace: &'a Path,
    pub folder: &'a Folder,
    pub job: &'a Job,
    pub clock: &'a HostClock,
}
