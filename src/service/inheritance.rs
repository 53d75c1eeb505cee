//! Hands the audit what the ledger's file knew, once that is shown to be of this cluster.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::core::audit::cluster::ClusterIdentity;
use crate::core::audit::observation::Kind;
use crate::core::auditor::{Audit, EarlierTotals};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::outputs::ledger::{FirstSight, Ledger, Ownership};
use crate::sources::{Change, Input};

/// A disk that hangs must not keep the audit from starting for ever.
const DEADLINE: Duration = Duration::from_secs(60);

pub struct Inheritance {
    ledger: Ledger,
    /// `None` once they have come.
    totals: Option<oneshot::Receiver<EarlierTotals>>,
    identity: Option<ClusterIdentity>,
    /// Those of the list that is being read.
    claims: Vec<(Name, Time)>,
}

/// What the ledger has answered.
pub struct Inherited(Option<EarlierTotals>, Option<Ownership>);

impl Inheritance {
    /// `None` without a file.
    pub fn of(ledger: &Ledger) -> Option<Self> {
        let totals = Some(ledger.has_file().then(|| ledger.earlier_totals())?);
        Some(Self { ledger: ledger.clone(), totals, identity: None, claims: Vec::new() })
    }

    /// The totals do not wait for the cluster, so that an alert goes on while that is unreachable.
    pub async fn totals(&mut self) -> EarlierTotals {
        let Some(coming) = &mut self.totals else { return std::future::pending().await };
        let totals = coming.await.unwrap_or_default();
        self.totals = None;
        totals
    }

    pub fn note(&mut self, input: &Input) {
        match input {
            Input::Identified(identity) => self.identity = Some(ClusterIdentity::clone(identity)),
            Input::Gap(Kind::NodeClaim, _) => self.claims.clear(),
            Input::Changed(Change::Added, object) if object.kind() == Some(Kind::NodeClaim) => {
                self.claims.extend(object.metadata.uid_and_creation())
            }
            _ => {}
        }
    }

    /// To be awaited when the first list of NodeClaims is whole, before it takes effect.
    pub async fn settle(self) -> Inherited {
        let Self { ledger, totals, identity, claims } = self;
        let ownership = identity.map(|identity| ledger.check_owner(FirstSight { identity, claims }));
        let answers = async { Inherited(received(totals).await, received(ownership).await) };
        timeout(DEADLINE, answers).await.unwrap_or_else(|_| {
            ledger.report_slow("the audit starts without the earlier run's records");
            Inherited(None, None)
        })
    }
}

impl Inherited {
    pub fn hand_to(self, audit: &mut Audit) {
        self.0.into_iter().for_each(|totals| audit.inherit_totals(totals));
        match self.1 {
            Some(Ownership::Ours(claims)) => audit.inherit_claims(claims),
            Some(Ownership::Refused) => audit.inherit_totals(EarlierTotals::default()),
            None => {}
        }
    }
}

async fn received<T>(answer: Option<oneshot::Receiver<T>>) -> Option<T> {
    answer?.await.ok()
}
