mod delivery;
mod meanwhile;
mod pools;

use anyhow::{Context, anyhow, bail};
use chrono::Utc;
use itertools::Itertools;

use self::delivery::{Output, Planned};
use self::pools::{Choice, Chosen};
use super::{Outcome, tell};
use crate::core::basics::spans::Span;
use crate::core::basics::text::{list, shell_word};
use crate::core::basics::time::Time;
use crate::core::basics::typed;
use crate::core::karpenter::budget::{DatedFreeze, Reason, Window};
use crate::core::karpenter::pool::{NodePool, Origin};
use crate::core::karpenter::release::Release;
use crate::core::review::lint::{Rule, lint};
use crate::core::review::plan::{self, Freezing, Request};

const EXAMPLES: &str = "\
Examples:
  karpenter-audit plan --freeze 6h --all | sh
  karpenter-audit plan --unfreeze --all | sh
  karpenter-audit plan --window 'mon-fri 08:00-16:00 Europe/Berlin' > patch.yaml
  karpenter-audit plan --window '1st,3rd tue 02:00-06:00 America/New_York' --allow 2
  karpenter-audit plan --window 'sat 22:00-04:00 UTC' --reasons Drifted --from pool.yaml --write
  karpenter-audit plan --freeze '2026-12-20..2027-01-04 Europe/Berlin' --nodepool general
  kubectl patch nodepool NAME --type merge --patch-file patch.yaml";

/// Write the budgets for a freeze or a maintenance window
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// When disruption is allowed: `DAYS HH:MM-HH:MM ZONE`, `always` or `never`. Join several windows
    /// with `;` [default: the window that the NodePool declares]
    #[arg(long, required_unless_present_any = ["freeze", "unfreeze", "from", "nodepool", "all"])]
    window: Vec<String>,
    /// When no disruption is allowed: for a length such as 6h, on `2026-12-20..2027-01-04 ZONE`, or on `dec 20..jan 4 ZONE` every
    /// year. By itself it only adds to a NodePool
    #[arg(long, value_name = "SPAN")]
    freeze: Vec<String>,
    /// Take out this dated freeze, and nothing else [default: those in force]
    #[arg(long, value_name = "SPAN", num_args = 0..=1, conflicts_with_all = ["window", "freeze", "allow", "reasons", "replace"])]
    unfreeze: Option<Vec<String>>,
    /// How many nodes may be disrupted at a time, as a number or a percentage [default: the NodePool's
    /// current limit, or 10%]
    #[arg(long, value_name = "NODES", value_parser = parse_allow)]
    allow: Option<String>,
    /// The disruption reasons that the window applies to: Empty, Drifted, Underutilized or Unhealthy
    /// (node repair) [default: all but Unhealthy]
    #[arg(long, value_delimiter = ',', num_args = 1.., value_parser = parse_reason)]
    reasons: Vec<Reason>,
    /// Also remove the NodePool's existing budgets of 0 for these reasons
    #[arg(long)]
    replace: bool,
    /// Edit the --from file instead of printing a patch
    #[arg(long, requires = "from")]
    write: bool,
    /// The time, date, or duration from now at which a freeze of a given length starts, and from which the budgets are checked for five years [default: now]
    #[arg(long, value_name = "TIME", value_parser = super::parse_at)]
    at: Option<Time>,
    /// A patch, of which only YAML has comments, or the kubectl commands [default: yaml, or script for several NodePools of a cluster]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    choice: Choice,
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
        let (window, freezes) = (window.as_ref().map(|window| (window, &*text)), self.freezes(at)?);
        let is_live = self.choice.from.is_none();
        let output = self.output.unwrap_or(if is_live && self.choice.may_be_several() {
            Output::Script
        } else {
            Output::Yaml
        });
        if !self.choice.is_made() && self.unfreeze.is_none() && output != Output::Script {
            let release = self.choice.release.resolve(None)?.of(None);
            return delivery::without_pool(&self.rewrite(window, &freezes, None, release, at)?, output);
        }
        let (pools, mut outcome) = self.choice.pools()?;
        let mut all = Vec::new();
        for chosen in &pools {
            match self.plan(window, &freezes, chosen, at) {
                Ok(planned) => all.push(planned),
                Err(error) if self.choice.may_be_several() => {
                    tell("error", format!("{}: {error:#}", chosen.label()));
                    outcome = Outcome::Incomplete;
                }
                Err(error) => return Err(error),
            }
        }
        if self.unfreeze.is_some() {
            all.retain(|one| one.freezing.as_ref().is_some_and(|freezing| !freezing.is_empty()));
            if all.is_empty() && outcome == Outcome::Fine {
                return nothing_to_take_out(&pools, &freezes);
            }
        }
        outcome = outcome.max(if self.write {
            delivery::write(&mut all)?
        } else {
            delivery::print(&all, output, self.choice.may_be_several())?
        });
        delivery::remark(&all, self.choice.may_be_several());
        if self.only_adds() && !all.is_empty() {
            meanwhile::tell_of(&freezes, &all.iter().map(|one| one.chosen).collect_vec(), at);
            let how = if self.write {
                " --write"
            } else if output == Output::Script {
                " --output script"
            } else {
                ""
            };
            let span = shell_word(&freezes.iter().join("; "));
            tell("undo", format!("`karpenter-audit plan --unfreeze {span}{}{how}`", self.choice.flags()));
        }
        Ok(outcome)
    }

    fn only_adds(&self) -> bool {
        !self.freeze.is_empty()
            && self.window.is_empty()
            && self.allow.is_none()
            && self.reasons.is_empty()
            && !self.replace
    }

    fn plan<'a>(
        &self,
        window: Option<(&Window, &str)>,
        freezes: &[DatedFreeze],
        chosen: &'a Chosen,
        at: Time,
    ) -> anyhow::Result<Planned<'a>> {
        let Chosen { pool, release, .. } = chosen;
        let freezing = match self.unfreeze {
            Some(_) => Some(Freezing::take_out(pool, freezes, at)?),
            None => self.only_adds().then(|| Freezing::add(pool, freezes, *release, at)).transpose()?,
        };
        let plan = match &freezing {
            Some(freezing) => freezing.plan(pool, at),
            None => self.rewrite(window, freezes, Some(pool), *release, at)?,
        };
        Ok(Planned { chosen, plan, freezing })
    }

    /// The budgets that enforce all that the pool will declare.
    fn rewrite(
        &self,
        window: Option<(&Window, &str)>,
        freezes: &[DatedFreeze],
        from: Option<&NodePool>,
        release: Release,
        at: Time,
    ) -> anyhow::Result<plan::Plan> {
        let (reasons, allow) = (&self.reasons(window.is_some(), from)?, self.allow.as_deref());
        let plan = plan::plan(&Request {
            window,
            reasons,
            freezes,
            allow,
            replace: self.replace,
            from,
            release,
            at,
        })?;

        // Only what was kept from the pool can be at fault here.
        let findings = lint(&NodePool::read(plan.patch(), Origin::Manifest), release, at);
        match findings
            .iter()
            .find(|finding| finding.rule == Rule::RejectedByApi && finding.place.is_in_budgets())
        {
            Some(refused) => bail!(
                "the API server would refuse one of the NodePool's existing budgets: {}. {}",
                refused.title,
                refused.advice
            ),
            None => Ok(plan),
        }
    }

    /// Those to add, or to take out.
    fn freezes(&self, at: Time) -> anyhow::Result<Vec<DatedFreeze>> {
        let read = |text: &String| match (typed::length(text), at) {
            (Ok(_), _) if self.unfreeze.is_some() => {
                bail!("--unfreeze takes the dates of a freeze, or nothing for those in force")
            }
            (Ok(length), _) if length.is_zero() || length.num_days() > 366 => {
                bail!("a freeze lasts from a minute to under a year")
            }
            (Ok(length), start) => Ok(vec![DatedFreeze::covering(Span { start, end: start + length })?]),
            (Err(error), _) if !text.contains([' ', '-']) => bail!(error),
            (Err(_), _) => Ok(DatedFreeze::parse_all(text)?),
        };
        let all = self.freeze.iter().chain(self.unfreeze.iter().flatten()).map(read).flatten_ok();
        let all: Vec<_> = all.try_collect().context("cannot read the freeze")?;
        match all.iter().find(|freeze| freeze.is_over(at) && self.unfreeze.is_none()) {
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
}

/// A freeze that was named and is not there may have been mistyped.
fn nothing_to_take_out(pools: &[Chosen], named: &[DatedFreeze]) -> anyhow::Result<Outcome> {
    let declared = list(
        pools.iter().flat_map(|one| &one.pool.policy.freezes).map(|freeze| format!("'{freeze}'")).unique(),
    );
    let others = if declared.is_empty() {
        declared
    } else {
        format!(". --unfreeze also takes one of those that are declared: {declared}")
    };
    if !named.is_empty() {
        bail!("no NodePool has the freeze {}{others}", list(named));
    }
    tell("note", format!("no dated freeze is in force, so there is nothing to take out{others}"));
    Ok(Outcome::Fine)
}
