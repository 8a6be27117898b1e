//! A first signal interrupts each thread once, so that it can still delete its unfinished files. A
//! second ends the process at once.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static RECEIVED: AtomicU8 = AtomicU8::new(0);
static IS_GENTLE: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HAS_HEARD: Cell<bool> = const { Cell::new(false) };
}

/// For the main thread.
pub(crate) fn listen() -> io::Result<()> {
    let (mut signals, main) = (Signals::new([SIGINT, SIGTERM])?, std::thread::current());
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if RECEIVED.swap(signal as u8, Ordering::Relaxed) != 0 {
                std::process::exit(128 + signal);
            }
            main.unpark();
        }
    });
    frazil_base::interrupt::set_interrupt_check(|| {
        received().is_some() && !IS_GENTLE.load(Ordering::Relaxed) && !HAS_HEARD.replace(true)
    });
    Ok(())
}

/// Has the first signal interrupt nothing, for work that ends itself once one is [`received`].
pub(crate) fn stop_gently() {
    IS_GENTLE.store(true, Ordering::Relaxed);
}

pub(crate) fn received() -> Option<u8> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|signal| *signal != 0)
}

/// Fails after a signal.
pub(crate) fn check() -> frazil_base::error::Result<()> {
    match received() {
        Some(_) => Err(frazil_base::error::Error::new(
            frazil_base::error::ErrorKind::Interrupted,
            "stopped",
        )),
        None => Ok(()),
    }
}

/// Has the main thread wait until `time` has passed since `start`, or a signal comes.
pub(crate) fn sleep(start: Instant, time: Duration) {
    while received().is_none()
        && let Some(left) = time.checked_sub(start.elapsed())
    {
        std::thread::park_timeout(left);
    }
}
