use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, bail};
use chrono::Utc;
use itertools::Itertools;

use super::fleet::{Contexts, Fleet};
use super::input::RepositoryFlags;
use super::release::{ReleaseFlag, Releases};
use super::{Outcome, fix, input, print_report, tell};
use crate::core::basics::source::Source;
use crate::core::basics::time::Time;
use crate::core::karpenter::pool::{Extent, Origin};
use crate::core::review::lint::rules::unrendered_template;
use crate::core::review::lint::{Finding, Place, Rule, Severity, lint};
use crate::outputs::reporters::{Form, Located, Report, Spot, Subject};
use crate::sources::kube::ClusterFlags;
use crate::sources::manifests::{Loaded, Named, Problem};
use crate::sources::targets::{Folders, Rendered};

const EXAMPLES: &str = "\
Examples:
  # Check the NodePools in the cluster.
  karpenter-audit lint
  # Check every budget in a repository.
  karpenter-audit lint .
  # Write the fixes into the files.
  karpenter-audit lint pools/ --fix
  # Check rendered manifests.
  kustomize build . | karpenter-audit lint - --output json

To turn rules off for one NodePool, give it an annotation such as:
  karpenter-audit/ignore: always-closed, shadowed-budget";

/// Find mistakes in disruption budgets, and show how to fix them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Lint {
    /// Files, folders, or `-` for standard input [default: the cluster]
    #[arg(value_name = "PATH", conflicts_with = "contexts")]
    paths: Vec<PathBuf>,
    /// Check the year that starts at this time, date, or duration from now [default: now]
    #[arg(long, value_name = "TIME", value_parser = super::parse_at)]
    at: Option<Time>,
    /// Exit with status 1 if a finding has at least this severity
    #[arg(long, value_name = "SEVERITY", default_value = "warning")]
    fail_on: FailOn,
    /// Edit the files to fix the findings that reach --fail-on, and report the rest
    #[arg(long, requires = "paths")]
    fix: bool,
    /// Succeed if there is no NodePool, and skip files that are not about Karpenter; for pre-commit hooks
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    contexts: Contexts,
    #[command(flatten)]
    repository: RepositoryFlags,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Form,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum FailOn {
    Note,
    Warning,
    Error,
    #[value(alias = "none")]
    Never,
}

impl FailOn {
    pub(super) fn least(self) -> Option<Severity> {
        match self {
            Self::Note => Some(Severity::Note),
            Self::Warning => Some(Severity::Warning),
            Self::Error => Some(Severity::Error),
            Self::Never => None,
        }
    }
}

impl Lint {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (named, now) = (
            if self.allow_empty { Named::MayBeUnrelated } else { Named::MustParse },
            self.at.unwrap_or_else(Utc::now),
        );
        if let Some(fleet) = self.contexts.of(&self.cluster)? {
            return self.run_in(fleet, now);
        }
        let releases = self.release.resolve(self.paths.is_empty().then_some(&self.cluster))?;
        let folders = Folders::open(&self.paths, &self.repository.exclude)?;
        if self.fix {
            if self.paths.iter().any(|path| path.as_os_str() == "-") {
                bail!("--fix edits files, so it cannot take standard input");
            }
            let least = self.fail_on.least().unwrap_or(Severity::Warning);
            fix::apply(&Loaded::from_paths(&self.paths, named, &folders), &self.paths, &releases, least, now);
        }
        let mut loaded = match self.paths[..] {
            [] => Loaded::from_contents(input::stored(&self.cluster).context(input::NOT_IN_THE_CLUSTER)?),
            _ => Loaded::from_paths(&self.paths, named, &folders),
        };
        loaded.problems.extend(unjudged(&loaded).collect_vec());
        loaded.problems.iter().for_each(|problem| tell("error", problem));
        let rendered = folders.render(&mut loaded, !self.repository.no_render);
        let checked = loaded.manifests.iter().filter(|manifest| manifest.is_checked);
        let whole = checked.clone().filter(|manifest| manifest.pool.extent == Extent::Whole).count();
        let mut findings = findings_in(&loaded, &releases, now);
        findings.extend(more_findings(&rendered, &loaded, &findings, &releases, now));
        let report = Report {
            subject: Subject::Pools { whole: whole + rendered.len(), parts: checked.clone().count() - whole },
            findings,
            hidden: 0,
            unchecked: input::unchecked(&loaded.unchecked),
            errors: input::errors(&loaded.problems),
        }
        .showing(self.repository.min_severity);
        let is_void = checked.count() + rendered.len() == 0 && report.findings.is_empty();
        if is_void && report.unchecked.is_empty() && !(self.allow_empty && report.errors.is_empty()) {
            bail!(input::nothing_in(&self.paths, &loaded));
        }
        // The errors have been told, and a hook has nothing to say of unrelated files.
        let is_silent = report.findings.is_empty()
            && report.unchecked.is_empty()
            && (is_void || !report.errors.is_empty());
        if !(is_silent && self.output == Form::Text) {
            print_report(&report, self.output)?;
        }
        Ok(if is_void && !self.allow_empty { Outcome::Incomplete } else { self.outcome(&report) })
    }

    fn outcome(&self, report: &Report) -> Outcome {
        let fails =
            |located: &Located| self.fail_on.least().is_some_and(|least| located.finding.severity >= least);
        match () {
            () if !report.errors.is_empty() => Outcome::Incomplete,
            () if report.findings.iter().any(fails) => Outcome::Findings,
            () => Outcome::Fine,
        }
    }

    /// Each pool's source is named for its context.
    fn run_in(&self, fleet: Fleet, now: Time) -> anyhow::Result<Outcome> {
        let answers = fleet.ask(async |cluster| {
            Ok((input::stored_in(&cluster).await?, self.release.find(Some(&cluster)).await))
        })?;
        let (mut whole, mut findings, mut problems) = (0, Vec::new(), Vec::new());
        for (name, answer) in answers {
            let (contents, releases) = match answer {
                Ok(read) => read,
                Err(error) => {
                    problems.push(Problem { file: name, line: None, message: format!("{error:#}") });
                    continue;
                }
            };
            let mut loaded = Loaded::from_contents(contents);
            for manifest in &mut loaded.manifests {
                manifest.source =
                    Source::new(format!("{name}/{}", manifest.source.name), manifest.source.text.clone());
            }
            whole += loaded.manifests.len();
            findings.extend(findings_in(&loaded, &releases, now));
            problems.extend(unjudged(&loaded).chain(loaded.problems.clone()));
        }
        problems.iter().for_each(|problem| tell("error", problem));
        if whole == 0 && !(self.allow_empty && problems.is_empty()) {
            bail!("no NodePool was found in those clusters");
        }
        let (subject, errors) = (Subject::Pools { whole, parts: 0 }, input::errors(&problems));
        let report = Report { subject, findings, hidden: 0, unchecked: Vec::new(), errors }
            .showing(self.repository.min_severity);
        if !(report.findings.is_empty() && !report.errors.is_empty() && self.output == Form::Text) {
            print_report(&report, self.output)?;
        }
        Ok(self.outcome(&report))
    }
}

/// A template that a folder holds is only unchecked. One that was named is a finding.
fn findings_in(loaded: &Loaded, releases: &Releases, now: Time) -> Vec<Located> {
    let mut findings = Vec::new();
    for manifest in &loaded.manifests {
        let own =
            lint(&manifest.pool, releases.of(Some(&manifest.pool)), now).into_iter().filter(|finding| {
                finding.rule != Rule::UnrenderedTemplate
                    || !manifest.is_checked && manifest.is_named_plain_yaml()
            });
        findings.extend(own.map(|finding| input::located(manifest, finding)));
    }
    for (source, span) in &loaded.templates {
        let is_told = |known: &Located| {
            known.finding.rule == Rule::UnrenderedTemplate && known.spot.source.name == source.name
        };
        if !findings.iter().any(is_told) {
            let spot = Spot { source: source.clone(), span: span.clone() };
            findings.push(Located {
                finding: unrendered_template::finding(Place::default()),
                nodepool: None,
                targets: Vec::new(),
                spot,
            });
        }
    }
    findings
}

/// Those that only the rendered pools show, each at the place where its pool is written.
fn more_findings(
    rendered: &[Rendered],
    loaded: &Loaded,
    known: &[Located],
    releases: &Releases,
    now: Time,
) -> Vec<Located> {
    let place = |one: &Located| (one.finding.rule, one.spot.source.name.clone(), one.spot.line());
    let known = HashSet::<_>::from_iter(known.iter().map(place));
    let all = rendered.iter().flat_map(|Rendered { target, manifest, written, has_defaults_alone }| {
        let pool = &manifest.pool;
        // Values from elsewhere may fill in what the defaults leave empty.
        let is_certain = move |one: &Finding| {
            !has_defaults_alone || one.rule != Rule::RejectedByApi || one.place.is_in_budgets()
        };
        let findings = lint(pool, releases.of(Some(pool)), now)
            .into_iter()
            .filter(move |one| one.rule != Rule::UnrenderedTemplate && is_certain(one));
        findings.map(move |finding| Located {
            nodepool: Some(pool.name.clone()),
            targets: vec![target.clone()],
            ..input::located(written.map_or(manifest, |index| &loaded.manifests[index]), finding)
        })
    });
    Located::merged(all.filter(|one| !known.contains(&place(one))).collect())
}

/// In a file, an unknown field is a finding. A stored pool has it from a newer Karpenter, and no rule
/// can say what its budgets then mean.
fn unjudged(loaded: &Loaded) -> impl Iterator<Item = Problem> {
    let stored = loaded.manifests.iter().filter(|manifest| manifest.pool.origin == Origin::Stored);
    stored.filter_map(|manifest| {
        let message =
            format!("its budgets cannot be checked: {}", manifest.pool.policy.budgets.as_ref().err()?);
        Some(Problem { file: manifest.source.name.clone(), line: None, message })
    })
}
