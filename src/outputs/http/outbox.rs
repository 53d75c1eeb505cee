//! The answers that their readers have not taken yet.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

/// In bytes. Past it, the readers who have waited longest lose their connections.
const LARGEST: usize = 8 << 20;

#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<VecDeque<Unsent>>>);

struct Unsent {
    body: Weak<Vec<u8>>,
    connection: CancellationToken,
}

struct Body(Arc<Vec<u8>>);

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Outbox {
    /// The body counts until the last of it has been written.
    pub fn post(&self, mut body: Vec<u8>, connection: CancellationToken) -> Bytes {
        body.shrink_to_fit();
        let (body, mut all) = (Arc::new(body), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        all.retain(|one| one.body.strong_count() > 0);
        let size = |all: &VecDeque<Unsent>| {
            all.iter().filter_map(|one| Some(one.body.upgrade()?.len())).sum::<usize>()
        };
        while size(&all) + body.len() > LARGEST
            && let Some(oldest) = all.pop_front()
        {
            oldest.connection.cancel();
        }
        all.push_back(Unsent { body: Arc::downgrade(&body), connection });
        Bytes::from_owner(Body(body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_of_those_who_have_not_read_their_answer_are_closed() {
        let (outbox, connections) = (Outbox::default(), [(); 5].map(|()| CancellationToken::new()));
        let post = |index: usize| outbox.post(vec![0; LARGEST / 3], connections[index].clone());
        drop(post(0));
        let _unread = [1, 2, 3, 4].map(post);
        assert_eq!(connections.map(|one| one.is_cancelled()), [false, true, false, false, false]);
    }
}
