//! The ledger's thread. Memory always has the latest; the file has all, while it can be written.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use tokio::sync::oneshot;

use super::disk::{Disk, RETRY};
use super::store::{Entry, Filter, Store};
use super::{FirstSight, Ownership};
use crate::core::audit::EarlierTotals;
use crate::core::terminations::Termination;

const KEPT_IN_MEMORY: i64 = 1_000;
/// How many messages are taken together, and so share a transaction.
const BATCH: usize = 2_000;

pub enum Message {
    Write(Vec<Entry>),
    Ask(Box<Request>),
    Close,
}

pub enum Request {
    Find(Filter, oneshot::Sender<Vec<Termination>>),
    Totals(oneshot::Sender<EarlierTotals>),
    CheckOwner(FirstSight, oneshot::Sender<Ownership>),
}

pub fn run(messages: &Receiver<Message>, mut recent: Store, mut disk: Option<Disk>) {
    loop {
        let first = match messages.recv_timeout(RETRY) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let (mut entries, mut requests, mut closing) = (Vec::new(), Vec::new(), false);
        for message in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            match message {
                Message::Write(more) => entries.extend(more),
                Message::Ask(request) => requests.push(*request),
                Message::Close => closing = true,
            }
        }
        let mut terminations = entries.iter().filter(|entry| entry.concerns_terminations()).peekable();
        if terminations.peek().is_some()
            && let Err(error) = recent.write(terminations).and_then(|_| recent.prune(None, KEPT_IN_MEMORY))
        {
            tracing::error!("cannot keep the history in memory: {error}");
        }
        if let Some(disk) = &mut disk {
            disk.add(entries, closing);
        }
        requests.into_iter().for_each(|request| answer(request, &recent, disk.as_mut()));
        if closing {
            return;
        }
    }
}

fn answer(request: Request, recent: &Store, disk: Option<&mut Disk>) {
    match request {
        Request::Find(_, reply) if reply.is_closed() => {}
        Request::Find(filter, reply) => {
            if let Some(found) =
                disk.and_then(|disk| disk.find(&filter)).or_else(|| recent.find(&filter).ok())
            {
                _ = reply.send(found);
            }
        }
        Request::Totals(reply) => _ = reply.send(disk.and_then(Disk::earlier_totals).unwrap_or_default()),
        Request::CheckOwner(sight, reply) => {
            _ = reply.send(disk.map_or(Ownership::Ours(Vec::new()), |disk| disk.check_owner(sight)))
        }
    }
}
