//! Ctrl-C and SIGTERM, which ask a run to stop, so that a study can store its finished units.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A shell reports an end by a signal as this plus the signal's number.
const SIGNALLED: i32 = 128;

static CAUGHT: LazyLock<Caught> = LazyLock::new(Caught::default);

#[derive(Default)]
struct Caught {
    /// The latest signal, or 0.
    signal: Arc<AtomicUsize>,
    ctrl_c: Arc<AtomicBool>,
    listening: AtomicBool,
}

/// Makes either signal ask the run to stop, and a second Ctrl-C end the process at once. A second SIGTERM
/// does not, since `timeout` and batch systems may send one to the process and another to its group.
pub fn catch() {
    let Caught { signal, ctrl_c, listening } = &*CAUGHT;
    if listening.swap(true, Relaxed) {
        return;
    }
    // Without a handler a signal still ends the process, and files are atomic anyway.
    for number in [SIGINT, SIGTERM] {
        _ = flag::register_usize(number, signal.clone(), number as usize);
    }
    _ = flag::register_conditional_shutdown(SIGINT, SIGNALLED + SIGINT, ctrl_c.clone());
    _ = flag::register(SIGINT, ctrl_c.clone());
}

/// Forgets the signals of an earlier command in this process.
pub fn reset() {
    CAUGHT.signal.store(0, Relaxed);
    CAUGHT.ctrl_c.store(false, Relaxed);
}

/// Whether a signal has asked the run to stop.
pub fn caught() -> bool {
    CAUGHT.signal.load(Relaxed) != 0
}

/// The exit code of a run that was stopped: 130 for Ctrl-C, and 143 for SIGTERM.
pub fn exit_code() -> u8 {
    let signal = if CAUGHT.signal.load(Relaxed) == SIGTERM as usize { SIGTERM } else { SIGINT };
    (SIGNALLED + signal) as u8
}
