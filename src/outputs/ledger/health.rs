//! What is wrong with the file, if anything. Each change is logged.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Work on the file may take much longer than this, as long as it moves.
const STALLED_AFTER: Duration = Duration::from_secs(5);
const STALLED: &str = "the ledger's disk does not answer. The audit goes on, and keeps what is new in memory";

#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    error: Option<String>,
    /// When the file's thread last got on with its work. `None` while it has none.
    moved_at: Option<Instant>,
    /// A thread that hangs cannot log that, so the first to notice it does.
    has_logged_stall: bool,
}

impl Health {
    pub fn error(&self) -> Option<String> {
        if self.is_stalled() { Some(STALLED.into()) } else { self.state().error.clone() }
    }

    pub(super) fn is_stalled(&self) -> bool {
        let mut state = self.state();
        let is_stalled = state.moved_at.is_some_and(|at| at.elapsed() >= STALLED_AFTER);
        if is_stalled && !std::mem::replace(&mut state.has_logged_stall, true) {
            tracing::error!("{STALLED}");
        }
        is_stalled
    }

    pub(super) fn set(&self, error: Option<String>) {
        let before = std::mem::replace(&mut self.state().error, error.clone());
        match error {
            _ if error == before => {}
            Some(error) => tracing::error!("{error}"),
            None => tracing::info!("the ledger can be written again"),
        }
    }

    pub(super) fn note_progress(&self) {
        self.note_moved(Some(Instant::now()));
    }

    pub(super) fn note_idle(&self) {
        self.note_moved(None);
    }

    fn note_moved(&self, at: Option<Instant>) {
        let mut state = self.state();
        state.moved_at = at;
        if std::mem::take(&mut state.has_logged_stall) {
            tracing::info!("the ledger's disk answers again");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
