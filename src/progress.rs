//! A progress bar, for passes that take long while stderr is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;
use tracemill_model::FilePool;

const PATIENCE: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

/// The bar goes away when this is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn show(pool: &FilePool, activity: &'static str) -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let pool = pool.clone();
            let (stop, stopped) = channel();
            let (before, _) = pool.progress();
            let draw = move || {
                let goes_on = |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
                if !goes_on(PATIENCE) {
                    return;
                }
                let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
                let bar = ProgressBar::no_length().with_message(activity);
                bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                while goes_on(REFRESH) {
                    let (read, total) = pool.progress();
                    bar.set_length(total);
                    bar.set_position((read - before).min(total));
                }
                bar.finish_and_clear();
            };
            (stop, std::thread::spawn(draw))
        }))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, drawer)) = self.0.take() {
            drop(stop);
            let _ = drawer.join();
        }
    }
}
