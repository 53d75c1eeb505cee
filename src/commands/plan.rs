use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use chrono::Utc;
use itertools::Itertools;

use super::release::ReleaseFlag;
use super::{Outcome, input, print, print_json, tell};
use crate::core::basics::text::list;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{DatedFreeze, Reason, Window};
use crate::core::karpenter::pool::{NodePool, Origin};
use crate::core::review::lint::{Rule, lint};
use crate::core::review::plan::{self, Request};
use crate::outputs::words;
use crate::outputs::words::plan::about_repair;
use crate::outputs::{json, terminal};
use crate::sources::kube::ClusterFlags;
use crate::sources::manifests::Loaded;
use crate::sources::manifests::edit::{self, Edit, Refusal};

const EXAMPLES: &str = "\
Examples:
  karpenter-audit plan --window 'mon-fri 08:00-16:00 Europe/Berlin' > patch.yaml
  karpenter-audit plan --window '1st,3rd tue 02:00-06:00 America/New_York' --allow 2
  karpenter-audit plan --window 'sat 22:00-04:00 UTC' --reasons Drifted --from pool.yaml --write
  karpenter-audit plan --freeze '2026-12-20..2027-01-04 Europe/Berlin' --nodepool general
  kubectl patch nodepool NAME --type merge --patch-file patch.yaml";

/// Write the budgets for a maintenance window or a dated freeze
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// When disruption is allowed: `DAYS HH:MM-HH:MM ZONE`, `always` or `never`. Join several windows
    /// with `;` [default: the window that the NodePool declares]
    #[arg(long, required_unless_present_any = ["freeze", "from", "nodepool"])]
    window: Vec<String>,
    /// Dates on which no disruption is allowed: `2026-12-20..2027-01-04 ZONE`, or `dec 20..jan 4 ZONE` for
    /// every year. They are added to the freezes that the NodePool declares
    #[arg(long, value_name = "SPAN")]
    freeze: Vec<String>,
    /// How many nodes may be disrupted at a time, as a number or a percentage [default: the NodePool's
    /// current limit, or 10%]
    #[arg(long, value_name = "NODES", value_parser = parse_allow)]
    allow: Option<String>,
    /// The disruption reasons that the window applies to: Empty, Drifted, Underutilized or Unhealthy
    /// (node repair) [default: all but Unhealthy]
    #[arg(long, value_delimiter = ',', num_args = 1.., value_parser = parse_reason)]
    reasons: Vec<Reason>,
    /// Start from the NodePool in this file, folder or `-`, and keep its freezes and limits
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// The NodePool to start from. Without --from, it is read from the cluster
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    /// Also remove the NodePool's existing budgets of 0 for these reasons
    #[arg(long)]
    replace: bool,
    /// Edit the --from file instead of printing a patch
    #[arg(long, requires = "from")]
    write: bool,
    /// Check the budgets for the five years that start at this time, date, or duration from now [default: now]
    #[arg(long, value_name = "TIME", value_parser = super::parse_at)]
    at: Option<Time>,
    /// The format of the patch. Only YAML has comments
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Yaml,
    Json,
}

fn parse_reason(text: &str) -> anyhow::Result<Reason> {
    text.trim().parse().map_err(|_| anyhow!("the reasons are {}", list(Reason::ALL)))
}

fn parse_allow(text: &str) -> anyhow::Result<String> {
    if text.contains('/') || text.to_lowercase().contains("per") && !text.to_lowercase().contains("percent") {
        bail!(
            "a budget limits how many nodes are disrupted at a time, and cannot express a rate. The nearest thing is a short \
             window in each period, such as `--allow 1 --window 'daily 02:00-02:10 UTC; daily 03:00-03:10 UTC'`"
        );
    }
    let (digits, unit, most) =
        text.strip_suffix('%').map_or((text, "", i32::MAX - 1), |digits| (digits, "%", 100));
    match digits.parse::<i32>() {
        Ok(0) => bail!("that would never allow any disruption. If you want that, give --window never"),
        Ok(number) if (1..=most).contains(&number) => Ok(format!("{number}{unit}")),
        _ => bail!("give a whole number of nodes, or a whole percentage up to 100%"),
    }
}

impl Plan {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (text, at) = (self.window.join("; "), self.at.unwrap_or_else(Utc::now));
        let window = (!self.window.is_empty())
            .then(|| Window::parse(&text))
            .transpose()
            .context("cannot read the window")?;
        let (freezes, loaded) = (self.freezes(at)?, self.pool()?);
        let from = loaded.as_ref().map(|loaded| &loaded.manifests[0].pool);
        let is_live = self.from.is_none() && self.nodepool.is_some();
        let reasons = self.reasons(window.is_some(), from)?;
        let request = Request {
            window: window.as_ref().map(|window| (window, &*text)),
            reasons: &reasons,
            freezes: &freezes,
            allow: self.allow.as_deref(),
            replace: self.replace,
            from,
            release: self.release.resolve(is_live.then_some(&self.cluster))?.of(from),
            at,
        };
        let plan = plan::plan(&request)?;

        // Only what was kept from the pool can be at fault here.
        let findings = lint(&NodePool::read(plan.patch(), Origin::Manifest), request.release, at);
        if let Some(refused) = findings
            .iter()
            .find(|finding| finding.rule == Rule::RejectedByApi && finding.place.is_in_budgets())
        {
            bail!(
                "the API server would refuse one of the NodePool's existing budgets: {}. {}",
                refused.title,
                refused.advice
            );
        }
        match (loaded.as_ref().filter(|_| self.write), self.output) {
            (Some(loaded), _) => write_back(loaded, &plan)?,
            (None, Output::Yaml) => print(&terminal::plan::render(&plan))?,
            (None, Output::Json) => print_json(&plan.patch())?,
        }
        for shift in &plan.loosened {
            let sentence = shift.describe(request.zone());
            tell(
                "loosens",
                if shift.reasons == [Reason::Unhealthy] { about_repair(&sentence) } else { sentence },
            );
        }
        for loss in &plan.losses {
            tell("note", words::plan::loss(loss));
        }
        for warning in &plan.warnings {
            tell("warning", words::plan::warning(warning));
        }
        Ok(Outcome::Fine)
    }

    fn freezes(&self, at: Time) -> anyhow::Result<Vec<DatedFreeze>> {
        let all = self.freeze.iter().map(|text| DatedFreeze::parse_all(text)).flatten_ok();
        let all: Vec<_> = all.try_collect().context("cannot read the freeze")?;
        match all.iter().find(|freeze| freeze.is_over(at)) {
            Some(over) => bail!("the freeze {over} is already over"),
            None => Ok(all),
        }
    }

    /// In their usual order. It fails if they leave nothing to plan.
    fn reasons(&self, has_window: bool, from: Option<&NodePool>) -> anyhow::Result<Vec<Reason>> {
        let is_declared =
            |reason: &Reason| !has_window && from.is_some_and(|pool| pool.policy.windows[*reason].is_some());
        let is_meant = |reason: &Reason| match self.reasons.is_empty() {
            true => *reason != Reason::Unhealthy || is_declared(reason),
            false => self.reasons.contains(reason),
        };
        let reasons = Reason::ALL.into_iter().filter(is_meant).collect_vec();
        let has_freeze = !self.freeze.is_empty() || from.is_some_and(|pool| !pool.policy.freezes.is_empty());
        match () {
            () if has_window || self.allow.is_some() || reasons.iter().any(is_declared) => Ok(reasons),
            () if !has_freeze => {
                bail!("the NodePool declares no window and no freeze. Give --window or --freeze")
            }
            () if !self.reasons.is_empty() => {
                bail!(
                    "--reasons applies only to a window. A dated freeze always covers every reason except node repair"
                )
            }
            () => Ok(reasons),
        }
    }

    /// With just the one manifest.
    fn pool(&self) -> anyhow::Result<Option<Loaded>> {
        if self.from.is_none() && self.nodepool.is_none() {
            return Ok(None);
        }
        let (loaded, outcome) =
            input::load_pools(self.from.as_slice(), self.nodepool.as_deref(), &self.cluster)?;
        match (loaded.manifests.len(), &self.nodepool) {
            (1, None) if outcome != Outcome::Fine || !loaded.unchecked.is_empty() => {
                bail!("some files in --from could not be read or checked. Name the NodePool with --nodepool")
            }
            (1, _) => Ok(Some(loaded)),
            (_, Some(name)) => {
                bail!("there are several NodePools named {name:?}. Give --from only the file that you mean")
            }
            _ => bail!("--from contains the NodePools {}. Choose one with --nodepool", input::names(&loaded)),
        }
    }
}

fn write_back(loaded: &Loaded, plan: &plan::Plan) -> anyhow::Result<()> {
    let manifest = &loaded.manifests[0];
    let file = &manifest.source.name;
    let whole = Edit { manifest, budgets: &plan.budgets, annotations: &plan.annotations };
    let has_no_place = matches!(edit::check(&whole), Err(Refusal::NoPlaceForAnnotations));
    let written = edit::write(&[if has_no_place { Edit { annotations: &[], ..whole } } else { whole }]);
    let has_changed = written.map_err(|why| {
        anyhow!("{file} was not edited, because {why}. Leave out --write, and copy from the patch")
    })?;
    tell("note", format!("{file} {}", if has_changed { "has been edited" } else { "already has this plan" }));
    let annotations = plan
        .annotations
        .iter()
        .filter_map(|(key, value)| Some(format!("`{key}: {}`", json::compact(value.as_ref()?))));
    if let Some(annotations) = Some(list(annotations)).filter(|all| has_no_place && !all.is_empty()) {
        tell(
            "warning",
            format!(
                "{file} has no place for annotations, so only its budgets were written. Add {annotations} to the NodePool's own \
                 metadata.annotations, in the template or through the chart's value for them. Until then the exporter does not know what you meant"
            ),
        );
    }
    Ok(())
}
