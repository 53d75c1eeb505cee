//! What a ledger drops, whatever the flags and the clock say.

use chrono::TimeDelta;
use karpenter_audit::core::basics::spans::Spans;
use karpenter_audit::outputs::ledger::{FirstSight, Origin};
use tempfile::TempDir;

use super::run::*;
use super::serve;
use crate::why::assert_says;

const DAY: i64 = 86_400;

/// A released ledger that was watching for a year up to this day, with a termination at the end of each day.
fn year_until(fixture: &str, last_day: i64) -> TempDir {
    let (folder, end) = (copy_of(fixture), days_ago(last_day).timestamp_millis());
    let start = days_ago(last_day + 365).timestamp_millis();
    alter(
        &folder,
        &format!(
            "CREATE TEMP TABLE model AS SELECT * FROM terminations LIMIT 1;
            DELETE FROM terminations;
            UPDATE ledger SET created_ms = {start};
            WITH RECURSIVE days(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM days WHERE n < 364)
            INSERT INTO terminations (uid, time_ms, nodepool, nodeclaim, cause, verdict, counted, record)
            SELECT 'day-' || n, {end} - n * 86400000 - 1, nodepool, 'claim-' || n, cause, verdict, 1, record FROM days, model"
        ),
    );
    if fixture == SECOND_RELEASE {
        alter(
            &folder,
            &format!(
                "DELETE FROM costs; DELETE FROM spans; INSERT INTO spans VALUES ('watched', '', {start}, {end})"
            ),
        );
    }
    folder
}

fn kept(folder: &TempDir, retention_days: Option<i64>) -> usize {
    Run::in_own_cluster(folder, retention_days).terminations().len()
}

#[test]
fn a_released_ledger_keeps_the_span_that_it_holds_and_at_least_the_default() {
    for fixture in [FIRST_RELEASE, SECOND_RELEASE] {
        let folder = year_until(fixture, 0);
        assert_eq!([kept(&folder, None), kept(&folder, None)], [365, 365], "{fixture}");
        let short = Run::in_own_cluster(&copy_of(fixture), None).beginning();
        assert_eq!(short.retention_seconds, Some(90 * DAY), "{fixture}");
    }
}

#[test]
fn the_retention_is_remembered_until_a_flag_changes_it() {
    let folder = year_until(SECOND_RELEASE, 0);
    for (flag, days, terminations) in
        [(Some(400), 400, 365), (None, 400, 365), (Some(30), 30, 30), (None, 30, 30)]
    {
        let run = Run::in_own_cluster(&folder, flag);
        assert_eq!(run.beginning().retention_seconds, Some(days * DAY), "{flag:?}");
        assert_eq!(run.terminations().len(), terminations, "{flag:?}");
    }
}

#[test]
fn what_retention_drops_stays_a_gap_when_it_is_raised_again() {
    let folder = year_until(SECOND_RELEASE, 0);
    for days in [30, 400] {
        let run = Run::in_own_cluster(&folder, Some(days));
        assert_eq!(run.observed(), between(days_ago(30), days_ago(0)).into(), "{days}");
        assert_eq!(
            (run.beginning().reason, run.beginning().since),
            (Origin::Retention, days_ago(30)),
            "{days}"
        );
    }
    assert_says(
        serve(folder.path(), "1s").get("/terminations").1,
        &["dropped by the ledger's retention, which is now 400d"],
    );
}

#[test]
fn retention_drops_the_old_but_not_what_a_restart_would_count_again() {
    let folder = copy_of(FIRST_RELEASE);
    let left = Run::in_own_cluster(&folder, Some(0)).terminations();
    assert!(left.iter().any(|one| one.nodeclaim == "draining"));
    assert!(!left.iter().any(|one| one.nodeclaim.starts_with("early")));
}

#[test]
fn only_time_that_was_watched_makes_a_record_older() {
    let folder = year_until(SECOND_RELEASE, 100);
    Run::in_own_cluster(&folder, Some(365)).note([watched(between(days_ago(10), days_ago(0)))]);
    assert_eq!(kept(&folder, None), 355);
}

/// To the exporter, a ledger that ends a year ago looks just like that.
#[test]
fn starts_with_the_clock_a_year_ahead_delete_nothing() {
    for fixture in [FIRST_RELEASE, SECOND_RELEASE] {
        let folder = year_until(fixture, 365);
        for flag in [None, Some(366), Some(366)] {
            let run = Run::start(folder.path(), flag);
            let mut sight = own_cluster();
            sight.identity.server_time = Some(days_ago(0));
            assert!(run.is_owner(sight));
            let minutes = between(days_ago(0) - TimeDelta::minutes(10), days_ago(0));
            run.note([listed(termination("now", days_ago(0))), watched(minutes)]);
            assert_eq!(run.terminations().len(), 366, "{fixture} {flag:?}");
        }
    }
}

/// To the exporter, a ledger that ends in a year looks just like that.
#[test]
fn a_start_with_the_clock_a_year_behind_deletes_neither_records_nor_coverage() {
    let mut by_date = own_cluster();
    by_date.identity.server_time = Some(days_ago(-365));
    let by_claims = FirstSight { claims: vec![("new".into(), days_ago(-360))], ..own_cluster() };
    for (case, sight) in [("the server gives its time", by_date), ("a claim is from the future", by_claims)] {
        let folder = year_until(SECOND_RELEASE, -365);
        let run = Run::start(folder.path(), Some(366));
        assert!(run.is_owner(sight), "{case}");
        run.note([watched(between(days_ago(1), days_ago(0)))]);
        assert_eq!(run.terminations().len(), 365, "{case}");
        assert_eq!(run.observed(), between(days_ago(0), days_ago(-365)).into(), "{case}");
    }
}

#[test]
fn a_new_watch_cuts_off_what_a_clock_that_ran_ahead_had_noted() {
    let folder = TempDir::new().unwrap();
    let ahead = [between(days_ago(9), days_ago(-1)), between(days_ago(-365), days_ago(-366))];
    Run::in_own_cluster(&folder, None).note(ahead.map(watched));
    let run = Run::in_own_cluster(&folder, None);
    run.note([watched(between(days_ago(3), days_ago(2)))]);
    assert_eq!(run.observed(), between(days_ago(9), days_ago(2)).into());
}

#[test]
fn a_loss_that_reaches_into_the_future_hides_only_what_was_watched_before_it() {
    let folder = year_until(SECOND_RELEASE, 10);
    alter(
        &folder,
        &format!("INSERT INTO spans VALUES ('lost', '', 0, {})", days_ago(-275).timestamp_millis()),
    );
    assert_eq!(Run::start(folder.path(), None).observed(), Spans::default());
    let since = between(days_ago(1), days_ago(0));
    assert_eq!(Run::in_own_cluster(&folder, None).note([watched(since)]).observed(), since.into());
    assert_eq!(Run::start(folder.path(), None).observed(), since.into());
}

#[test]
fn a_size_limit_that_undercuts_the_retention_is_named() {
    let folder = year_until(SECOND_RELEASE, 0);
    let (end, step) = (days_ago(0).timestamp_millis(), 10 * DAY * 1_000 / 200_000);
    alter(
        &folder,
        &format!(
            "WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n < 200000)
            INSERT INTO costs SELECT 'open', 'drifted_in_freeze', NULL, NULL, 1, {end} - n * {step} - 1, {end} - n * {step} FROM copies"
        ),
    );
    assert_eq!(kept(&folder, Some(400)), 10);
    let exporter = serve(folder.path(), "400d");
    exporter.wait_until("the reason", |exporter| exporter.api("status")["history"]["reason"] == "size_limit");
    assert_says(exporter.get("/terminations").1, &["less than its retention of 400d"]);
}
