//! `plan --write` and `lint --fix` change only what they must, or nothing.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::keeping::{WINDOWS, random_budgets};
use crate::support::folder::{Folder, pool};

const PLAN: [&str; 6] = ["plan", "--window", "sat 02:00-06:00 UTC", "--write", "--from", "pool.yaml"];

#[test]
fn only_the_lines_concerned_change() {
    let budgets = "# Slowly.\n- nodes: 10%   # agreed\n\n# Black Friday\n- schedule: '0 0 26 11 *' # UTC\n  nodes: \"0\"\n  duration: 96h";
    let old = format!("# Ours.\n{}# The end.", pool("web", budgets));
    let new = old.replace("  name: web\n", "  name: web\n  annotations:\n    karpenter-audit/window: \"sat 02:00-06:00 UTC\"\n").replace(
        "96h\n",
        "96h\n        reasons: [Empty, Drifted, Underutilized]\n      # Frozen for 164h from 06:00 UTC on Saturday.\n      - nodes: \"0\"\n        \
         reasons: [Empty, Drifted, Underutilized]\n        schedule: \"0 6 * * sat\"\n        duration: 164h\n",
    );
    let as_saved = |text: &str| [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for (old, new) in as_saved(&old).into_iter().zip(as_saved(&new)) {
        let folder = Folder::with(&[("pool.yaml", &old)]);
        let ran = folder.run(&PLAN);
        assert_eq!((ran.status, ran.out, folder.read("pool.yaml")), (0, String::new(), new), "{}", ran.err);
    }
}

fn styled(budgets: &Value, style: usize) -> String {
    let items = || budgets.as_array().unwrap().iter().enumerate();
    let lines = match style {
        0 => format!("{budgets}"),
        1 => items().map(|(index, budget)| format!("- {budget} # note {index}")).join("\n"),
        _ => items()
            .map(|(index, budget)| format!("# note {index}\n{}", serde_saphyr::to_string(&[budget]).unwrap()))
            .join(""),
    };
    let text = format!("kind: Before # note a\n---\n{}---\nkind: After", pool("web", &lines));
    match style {
        3 => text
            .replace("  name: web\n", "  annotations: {team: a} # note b\n  name: web\n")
            .replace('\n', "\r\n"),
        4 => text.replace(
            "  name: web\n",
            "  annotations:\n    karpenter-audit/window.empty: never # note b\n  name: web\n",
        ),
        5 => format!("{:#}\n", serde_saphyr::from_str::<Value>(&pool("web", &lines)).unwrap()),
        _ => text,
    }
}

#[test]
fn a_file_differs_only_inside_the_edited_fields_and_a_second_run_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(13);
    let outside = |text: &str| {
        let mut documents: Vec<Value> =
            text.split("\n---").map(|part| serde_saphyr::from_str(part).unwrap()).collect();
        for pool in documents.iter_mut().filter(|document| document["kind"] == "NodePool") {
            pool["spec"]["disruption"]["budgets"].take();
            pool["metadata"]["annotations"] = pool["metadata"]["annotations"]["team"].clone();
        }
        let (head, tail) = (text.lines().take(4), text.lines().skip_while(|line| !line.contains("template")));
        (
            documents,
            head.chain(tail).join("\n"),
            text.matches("# note").count(),
            text.contains('\r') && !text.replace("\r\n", "").contains('\n'),
        )
    };
    let mut edited = 0;
    for round in 0..72 {
        let old = styled(&random_budgets(&mut random), round % 6);
        let plan = [
            "plan",
            "--window",
            random.choice(WINDOWS).unwrap(),
            "--freeze",
            "dec 24 UTC",
            "--write",
            "--from",
            "pool.yaml",
        ];
        let command = if random.u8(..3) == 0 { &["lint", "--fix", "pool.yaml"][..] } else { &plan };
        let folder = Folder::with(&[("pool.yaml", &old)]);
        let (ran, new) = (folder.run(command), folder.read("pool.yaml"));
        assert!(
            !ran.err.contains("was not ") && (ran.status < 2 || ran.err.contains("--replace")),
            "{old}\n{}",
            ran.err
        );
        assert_eq!(outside(&new), outside(&old), "{new}");
        folder.run(command);
        assert_eq!(folder.read("pool.yaml"), new, "{command:?} on {old}");
        edited += usize::from(new != old);
    }
    assert!(edited > 50, "{edited}");
}

#[test]
fn fix_mends_every_pool_wherever_its_yaml_is_and_says_what_loosens() {
    let shut = pool("web", "- nodes: 0\n- {nodes: 25%, schedule: 0 3 * * 1-7, duration: 3h}");
    let folder = Folder::with(&[
        ("two.yaml", &format!("{shut}---\n{}", shut.replace("web", "api"))),
        ("main.tf", &format!("a = <<EOF\n{shut}EOF\n")),
        ("chart/templates/a.yaml", &format!("{{{{- if .Values.on }}}}\n{shut}{{{{- end }}}}\n")),
        ("values.yaml", "disruption:\n  budgets:\n  - nodes: 2\n    schedule: 0 3 * * *\n    duration: 3h\n"),
        (
            "default.yaml",
            &pool("a", "")
                .replace("  name: a\n", "  name: a\n  annotations: {karpenter-audit/window: never}\n")
                .lines()
                .filter(|line| {
                    !line.contains("budgets") && !line.contains("consolidat") && !line.contains("disruption")
                })
                .join("\n"),
        ),
    ]);
    let ran = folder.run(&["lint", ".", "--fix"]);
    assert_eq!((ran.status, ran.err.matches("fixed: ").count()), (0, 6), "{ran:?}");
    assert!(
        ran.err.contains("from 0 (frozen) to 25% of nodes at a time. That applies for 21h a week"),
        "{}",
        ran.err
    );
    assert_eq!(folder.run(&["lint", ".", "--fix"]).err, "");
}

#[test]
fn what_cannot_be_edited_safely_is_refused_and_left_as_it_is() {
    let plain = pool("web", "- nodes: 10%");
    let shared = plain.replace("  disruption:", "  disruption: &shared") + "---\n";
    let listed =
        |text: &str| format!("- {}\n", text.trim_end_matches("---\n").trim_end().replace('\n', "\n  "));
    let twin = listed(&shared) + "- {kind: NodePool, metadata: {name: api}, spec: {disruption: *shared}}\n";
    for (text, why) in [
        (plain.replace("budgets:", "budgets: &shared").into_bytes(), "YAML anchor"),
        (twin.into_bytes(), "would not parse to the intended"),
        (pool("web", "[\n  {nodes: 10%}, # why\n]").into_bytes(), "a comment inside the brackets"),
        (format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-8"),
        ([plain.as_bytes(), b"# caf\xe9\n"].concat(), "UTF-8"),
    ] {
        let folder = Folder::with(&[]);
        folder.write("pool.yaml", &text);
        let ran = folder.run(&[&PLAN[..], &["--nodepool", "web"]].concat());
        assert!(ran.status == 2 && ran.err.contains(why), "{why}: {ran:?}");
        assert_eq!(
            (fs::read(folder.path("pool.yaml")).unwrap(), fs::read_dir(&folder.0).unwrap().count()),
            (text, 1)
        );
    }
    let native =
        "disruption = {\n  budgets = [{ nodes = \"1\", schedule = \"@daily\", duration = \"1h\" }]\n}\n";
    let folder = Folder::with(&[("a.tfvars", native)]);
    let ran = folder.run(&["lint", ".", "--fix"]);
    assert!(
        ran.status == 1 && ran.err.contains("was not fixed") && folder.read("a.tfvars") == native,
        "{ran:?}"
    );
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::with(&[("real.yaml", &pool("web", "- nodes: 10%"))]);
    fs::set_permissions(folder.path("real.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.yaml", folder.path("pool.yaml")).unwrap();
    assert_eq!(folder.run(&PLAN).status, 0);
    assert!(folder.path("pool.yaml").is_symlink() && folder.read("real.yaml").contains("164h"));
    assert_eq!(fs::metadata(folder.path("real.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_plan_for_a_file_of_values_writes_the_budgets_and_says_where_the_annotation_goes() {
    let folder = Folder::with(&[("values.yaml", "web:\n  disruption:\n    budgets:\n      - nodes: 10%\n")]);
    let ran = folder.run(&["plan", "--from", "values.yaml", "--window", "sat 02:00-06:00 UTC", "--write"]);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert!(folder.read("values.yaml").contains("164h"));
    assert!(
        ran.err.contains(
            "`karpenter-audit/window: \"sat 02:00-06:00 UTC\"` to the NodePool's own metadata.annotations"
        ),
        "{}",
        ran.err
    );
}

const OPEN_BUT_FOR_AN_HOUR: &str = "- {nodes: '1', schedule: 0 2 * * *, duration: 1h}";

#[test]
fn a_fix_says_what_it_shuts() {
    let ran = Folder::with(&[("pool.yaml", &pool("web", OPEN_BUT_FOR_AN_HOUR))]).run(&[
        "lint",
        "--fix",
        "pool.yaml",
    ]);
    let shuts = ran.err.lines().find(|line| line.starts_with("shuts: ")).unwrap_or_default();
    assert!(shuts.contains("to 0 (frozen). That applies for 161h a week"), "{}", ran.err);
}

#[cfg(unix)]
#[test]
fn a_fix_edits_nothing_outside_the_paths_that_were_given() {
    let text = pool("web", OPEN_BUT_FOR_AN_HOUR);
    let folder =
        Folder::with(&[("outside/pool.yaml", &text), ("a/.keep", ""), ("b/.keep", ""), ("c/.keep", "")]);
    std::os::unix::fs::symlink("../outside", folder.path("a/pools")).unwrap();
    std::os::unix::fs::symlink("../outside/pool.yaml", folder.path("b/pool.yaml")).unwrap();
    fs::hard_link(folder.path("outside/pool.yaml"), folder.path("c/pool.yaml")).unwrap();
    for (path, says) in [
        ("a", "outside the paths"),
        ("b", "outside the paths"),
        ("b/pool.yaml", "outside the paths"),
        ("c", "fixed"),
    ] {
        assert!(folder.run(&["lint", "--fix", path]).err.contains(says), "{path}");
        assert_eq!(folder.read("outside/pool.yaml"), text, "{path}");
    }
}
