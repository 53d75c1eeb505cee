//! Recordings without checks have a `GAP` for every kind after a pause of the process, even for a
//! kind whose list then went on where it was. Taken as it stands, that would cut the list in two.

use crate::core::audit::observation::Kind;
use crate::sources::{Input, PAUSED};

#[derive(Clone, Copy, Default, PartialEq)]
enum Watch {
    #[default]
    Listing,
    Synced,
    /// It was paused while synced. It will write a gap of its own when it starts to list again.
    AboutToList,
}

#[derive(Default)]
pub struct OldPauses([Watch; Kind::COUNT]);

impl OldPauses {
    /// To be called for every entry. True for a gap that did not break anything.
    pub fn left_list_whole(&mut self, input: &Input) -> bool {
        match input {
            Input::Synced(kind) => self.0[*kind as usize] = Watch::Synced,
            Input::Gap(kind, error) => {
                let (watch, paused) = (&mut self.0[*kind as usize], error.as_deref() == Some(PAUSED));
                match *watch {
                    Watch::Listing if paused => return true,
                    Watch::Synced if paused => *watch = Watch::AboutToList,
                    _ => *watch = Watch::Listing,
                }
            }
            _ => {}
        }
        false
    }
}
