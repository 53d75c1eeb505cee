//! The ledger's thread. Memory always has the latest; the file has all, while it can be written.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use tokio::sync::oneshot;

use super::disk::{Disk, RETRY};
use super::entry::Entry;
use super::prune::Kept;
use super::store::Store;
use super::{FirstSight, Ownership};
use crate::core::audit::EarlierTotals;

const KEPT_IN_MEMORY: Kept = Kept { since: None, terminations: 1_000, notes: 5_000 };
/// How many messages are taken together, and so share a transaction.
const BATCH: usize = 2_000;

pub enum Message {
    Write(Vec<Entry>),
    Ask(Request),
    Close,
}

pub type Reading = Box<dyn FnOnce(&Store, Option<&mut Disk>) + Send>;

pub enum Request {
    /// It is given the history in memory, and the file.
    Read(Reading),
    Totals(oneshot::Sender<EarlierTotals>),
    CheckOwner(FirstSight, oneshot::Sender<Ownership>),
}

pub fn run(messages: &Receiver<Box<Message>>, mut recent: Store, mut disk: Option<Disk>) {
    loop {
        let first = match messages.recv_timeout(RETRY) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let (mut writes, mut requests, mut closing) = (Vec::new(), Vec::new(), false);
        for message in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            match *message {
                Message::Write(entries) => writes.push(entries),
                Message::Ask(request) => requests.push(request),
                Message::Close => closing = true,
            }
        }
        let mut history = writes.iter().flatten().filter(|entry| entry.concerns_history()).peekable();
        if history.peek().is_some()
            && let Err(error) = recent.write(history).and_then(|_| recent.prune(KEPT_IN_MEMORY))
        {
            tracing::error!("cannot keep the history in memory: {error}");
        }
        if let Some(disk) = &mut disk {
            disk.add(writes.into_iter().flatten(), closing);
        }
        requests.into_iter().for_each(|request| answer(request, &recent, disk.as_mut()));
        if closing {
            return;
        }
    }
}

fn answer(request: Request, recent: &Store, disk: Option<&mut Disk>) {
    match request {
        Request::Read(read) => read(recent, disk),
        Request::Totals(reply) => _ = reply.send(disk.and_then(Disk::earlier_totals).unwrap_or_default()),
        Request::CheckOwner(sight, reply) => {
            _ = reply.send(disk.map_or(Ownership::Ours(Vec::new()), |disk| disk.check_owner(sight)))
        }
    }
}
