//! Progress bars. The workers only count; a thread of its own draws, so a bar costs them little.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hedgefield::Observer;
use indicatif::{ProgressBar, ProgressStyle};

use crate::signals;

/// A run shorter than this shows no bar.
const DELAY: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);

/// Does `work`, with a bar on standard error if that is a terminal.
pub fn watch<T>(work: impl FnOnce(&dyn Observer) -> T) -> T {
    let progress = &Progress::default();
    std::thread::scope(|scope| {
        // Dropping the sender, as a panic does too, ends the drawing.
        let (_running, ended) = channel();
        if stderr().is_terminal() {
            scope.spawn(move || progress.draw_until(&ended));
        }
        work(progress)
    })
}

#[derive(Default)]
struct Progress {
    /// A stage that has begun since the last drawing: its name and its units of work.
    new_stage: Mutex<Option<(String, Option<u64>)>>,
    done: AtomicU64,
}

impl Progress {
    fn new_stage(&self) -> MutexGuard<'_, Option<(String, Option<u64>)>> {
        self.new_stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn draw_until(&self, ended: &Receiver<()>) {
        let (mut bar, mut wait) = (ProgressBar::hidden(), DELAY);
        while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            wait = REDRAW;
            let (stage, done) = (self.new_stage().take(), self.done.load(Relaxed));
            if let Some((name, work)) = stage {
                bar.finish_and_clear();
                bar = new_bar(work).with_message(name).with_position(done);
            }
            bar.set_position(done);
            bar.tick();
        }
        bar.finish_and_clear();
    }
}

fn new_bar(work: Option<u64>) -> ProgressBar {
    let (bar, template) = match work {
        Some(work) => (ProgressBar::new(work), "{msg} {wide_bar} {percent:>3}% {elapsed}"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is well formed"))
}

impl Observer for Progress {
    fn begin(&self, stage: &str, work: Option<u64>) {
        self.done.store(0, Relaxed);
        *self.new_stage() = Some((stage.into(), work));
    }

    fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }

    fn cancelled(&self) -> bool {
        signals::caught()
    }
}
