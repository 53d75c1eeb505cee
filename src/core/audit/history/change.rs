//! What a fact has meant for one claim.

use crate::core::basics::Name;

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub claim: Name,
    pub is_new: bool,
    pub got_node: bool,
    /// It was read for the first time, or after it had been taken for gone.
    pub found_alive: bool,
}

impl From<Name> for Change {
    fn from(claim: Name) -> Self {
        Self { claim, ..Self::default() }
    }
}
