//! What is known of a recording before the program starts.

use std::path::Path;

use super::folder::Folder;
use super::foresight::Obstacle;
use super::host_clock::HostClock;
use super::job::Job;

pub struct Plan<'a> {
    pub trace: &'a Path,
    pub keeps_earlier: bool,
    /// The user has been told of this.
    pub obstacle: Option<Obstacle>,
    pub folder: &'a Folder,
    pub job: &'a Job,
    pub clock: &'a HostClock,
}
