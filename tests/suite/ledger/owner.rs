//! Who may write a ledger, and who may read it.

use std::fs;

use karpenter_audit::core::audit::judge::Verdict;
use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::Report;
use karpenter_audit::core::evidence::journal::{CostKind, NodeTime, Note};
use tempfile::TempDir;

use super::run::*;
use crate::support::exporter::eventually;

#[test]
fn another_clusters_exporter_leaves_the_folder_as_it_is() {
    for fixture in [FIRST_RELEASE, SECOND_RELEASE] {
        let folder = copy_of(fixture);
        let permissions = fs::metadata(file(&folder)).unwrap().permissions();
        let run = Run::start(folder.path(), Some(0));
        assert!(!run.is_owner(other_cluster()), "{fixture}");
        assert_eq!(run.note([listed(termination("new", days_ago(0)))]).terminations().len(), 1, "{fixture}");
        drop(run);
        assert!(fs::read(file(&folder)).unwrap() == fs::read(fixture).unwrap(), "{fixture}");
        assert_eq!(fs::metadata(file(&folder)).unwrap().permissions(), permissions, "{fixture}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "{fixture}");
    }
}

#[test]
fn a_second_exporter_says_so_and_takes_over_without_a_loss_or_a_double() {
    let (folder, day) = (TempDir::new().unwrap(), between(days_ago(1), days_ago(0)));
    let cost = || {
        let (nodepool, kind) = ("open".into(), CostKind::DriftedInFreeze);
        Report::Noted(Note::Cost(Box::new(NodeTime {
            nodepool,
            kind,
            instance_type: None,
            millicpus: None,
            nodes: 1,
            span: day,
        })))
    };
    let mark =
        |verdict| listed(Termination { verdict, counted: false, ..termination("marked", days_ago(1)) });
    let first = Run::in_own_cluster(&folder, None);
    assert_eq!(first.note([mark(Verdict::OverBudget), cost()]).error(), None);

    let second = Run::start(folder.path(), None);
    assert!(second.error().unwrap().contains("another exporter"));
    assert!(second.is_owner(own_cluster()));
    second.note([mark(Verdict::Unverifiable), cost(), listed(termination("late", days_ago(0)))]);
    second.note([Report::Alive { uid: "gone since".into(), deleted_at: None }]);
    assert!(second.error().unwrap().contains("another exporter"));
    assert_eq!(first.note([listed(termination("gone since", days_ago(0)))]).terminations().len(), 2);

    drop(first);
    assert!(eventually(|| second.error().is_none().then_some(())).is_some());
    drop(second);
    let third = Run::start(folder.path(), None);
    let verdicts = Vec::from_iter(third.terminations().into_iter().map(|one| one.verdict));
    assert_eq!(verdicts, [Verdict::WithinBudget, Verdict::WithinBudget, Verdict::OverBudget]);
    assert_eq!(third.read(|store| store.costs(ALWAYS))[0].node_hours, 24.0);
}

#[test]
fn a_file_that_another_cluster_has_begun_meanwhile_is_refused() {
    let folder = TempDir::new().unwrap();
    let waiting = Run::start(folder.path(), None);
    assert_eq!(waiting.error(), None);
    assert!(Run::start(folder.path(), None).is_owner(other_cluster()));
    assert!(!waiting.is_owner(own_cluster()));
}

#[cfg(unix)]
#[test]
fn a_ledger_is_readable_by_its_owner_alone_once_it_is_ours() {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;

    let parent = TempDir::new().unwrap();
    let new = parent.path().join("a folder?/100%");
    assert!(Run::start(&new, None).is_owner(own_cluster()));
    assert_eq!(Run::start(&new, None).beginning().retention_seconds, Some(90 * 86_400));
    assert_eq!(
        [new.clone(), new.join("ledger.sqlite"), new.join("ledger.lock")].map(|path| mode(&path)),
        [0o700, 0o600, 0o600]
    );

    let released = copy_of(SECOND_RELEASE);
    for (case, before) in [("as released", 0o644), ("after a mount with fsGroup", 0o660)] {
        fs::set_permissions(file(&released), fs::Permissions::from_mode(before)).unwrap();
        drop(Run::in_own_cluster(&released, None));
        assert_eq!(mode(&file(&released)), 0o600, "{case}");
    }
}
