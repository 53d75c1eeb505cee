//! Whether a change that cannot be evaluated may bear on a pool. It does if it is to something that has
//! Karpenter's settings, or if it sets something that a pool is made from.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::leaves::{Document, Leaf};
use crate::sources::manifests::formats::{Format, documents};
use crate::sources::manifests::mentions::{self, plain};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[ \t-]*(?:[\w./-]+: *)?["'\[]*[\w@.-]*(?:\$\{|\{\{-? *\.?|\$)([A-Za-z_][\w.]*)"#)
        .expect("a valid pattern")
});

/// So many charts have these that they say nothing of which one a file is for.
const COMMON_KEYS: [&str; 14] = [
    "name",
    "nameoverride",
    "fullnameoverride",
    "namespace",
    "enabled",
    "labels",
    "annotations",
    "tags",
    "global",
    "resources",
    "replicas",
    "image",
    "region",
    "clustername",
];

/// Something that a pool is made from, and that another file may set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dial {
    /// `${NAME}` or `{{ name }}` in a manifest.
    Placeholder(String),
    /// The values that a chart's pools read, and the names that the chart goes by.
    Chart { folder: PathBuf, names: Vec<String>, values: BTreeSet<Vec<String>> },
}

impl Dial {
    pub fn placeholders(text: &str) -> impl Iterator<Item = Self> {
        let manifests = documents::split(text)
            .into_iter()
            .map(|range| &text[range])
            .filter(|text| mentions::names_a_kind(text));
        let names = manifests.flat_map(|text| PLACEHOLDER.captures_iter(text));
        names.filter_map(|found| Some(Self::Placeholder(found[1].rsplit('.').next()?.into())))
    }

    /// Quick, and true of every text that sets it.
    pub fn may_be_in(&self, text: &str) -> bool {
        match self {
            Self::Placeholder(name) => text.contains(name),
            Self::Chart { values, .. } => values.iter().any(|keys| text.contains(&keys[0])),
        }
    }

    /// Says of each value of this document whether it sets the dial.
    pub fn setters<'a>(
        &'a self,
        document: &'a Document,
        change: &'a Change,
    ) -> Box<dyn Fn(&Leaf) -> bool + 'a> {
        let is_telling = |key: &String| !COMMON_KEYS.contains(&&*plain(key));
        let (folder, names, values) = match self {
            // A new file that fills it in is a new cluster, and Terraform's own files fill in their own templates.
            Self::Placeholder(name) if change.old.is_empty() || change.is_hcl() || !is_telling(name) => {
                return Box::new(|_| false);
            }
            Self::Placeholder(name) => return Box::new(move |leaf| leaf.keys.last() == Some(name)),
            Self::Chart { folder, names, values } => (folder, names, values),
        };
        let is_named = |name: &String| {
            change.path.to_string_lossy().contains(name) || change.texts().any(|text| text.contains(name))
        };
        let is_for_it =
            change.path.starts_with(folder) && !folder.as_os_str().is_empty() || names.iter().any(is_named);
        let is_values_file = document.kind.is_none() && change.is_yaml();
        Box::new(move |leaf| {
            let starts = (0..leaf.keys.len()).filter(|at| *at == 0 || !is_values_file || is_for_it);
            starts.cartesian_product(values).any(|(at, wanted)| {
                let agreed =
                    leaf.keys[at..].iter().zip(wanted).take_while(|(key, wanted)| key == wanted).count();
                let is_at_the_top = at == 0 && is_values_file;
                agreed == wanted.len().min(leaf.keys.len() - at)
                    && match wanted[..agreed].iter().any(is_telling) {
                        true => is_at_the_top || agreed > 1 || is_for_it,
                        false => is_at_the_top && is_for_it,
                    }
            })
        })
    }
}

/// The documents of a file, or of what a target renders, that are not NodePools or NodeClasses themselves.
pub struct Change<'a> {
    pub path: &'a Path,
    pub old: &'a [String],
    pub new: &'a [String],
}

impl Change<'_> {
    fn texts(&self) -> impl Iterator<Item = &String> {
        self.old.iter().chain(self.new)
    }

    fn is_yaml(&self) -> bool {
        self.path.as_os_str().is_empty() || Format::of(self.path) == Some(Format::Yaml)
    }

    pub fn is_hcl(&self) -> bool {
        Format::of(self.path) == Some(Format::Hcl)
    }

    /// Each value that only one side has, with its document, among the documents that `matter`.
    pub fn leaves(&self, matters: impl Fn(&str) -> bool) -> Vec<(Document, Vec<Leaf>, &str)> {
        let sets = [self.old, self.new].map(HashSet::<&String>::from_iter);
        let [old, new] = [(self.old, &sets[1]), (self.new, &sets[0])].map(|(own, other)| {
            let changed = own.iter().filter(|text| !other.contains(text) && matters(text));
            changed.map(|text| (Document::of(text, self.is_yaml()), &**text)).collect_vec()
        });
        let [before, after] =
            [&old, &new].map(|side| side.iter().flat_map(|(one, _)| one.leaves.clone()).counts());
        let with_changes = |(document, text): (Document, _)| {
            let changed =
                document.leaves.iter().filter(|leaf| before.get(leaf) != after.get(leaf)).cloned().collect();
            (document, changed, text)
        };
        new.into_iter().chain(old).map(with_changes).collect()
    }

    /// The first changed value that may bear on a pool. `is_dropped` says whether a path that the change no longer
    /// names, such as that of a Flux Kustomization, is now named by nothing.
    pub fn first_that_bears(
        &self,
        dials: &BTreeSet<Dial>,
        is_dropped: impl Fn(&str) -> bool,
    ) -> Option<Leaf> {
        let is_near = self.path.to_string_lossy().to_lowercase().contains("karpenter");
        let matters = |text: &str| may_concern(text) || dials.iter().any(|dial| dial.may_be_in(text));
        self.leaves(matters).into_iter().find_map(|(document, changed, text)| {
            let setters = dials
                .iter()
                .filter(|dial| dial.may_be_in(text))
                .map(|dial| dial.setters(&document, self))
                .collect_vec();
            let sets_dial = |leaf: &Leaf| setters.iter().any(|sets| sets(leaf));
            // Of the values for a chart that is here, we know just which ones its pools read.
            let regions =
                regions(&document, text, is_near, |leaf| document.kind.is_none() && sets_dial(leaf));
            changed.into_iter().filter(|leaf| !is_remark(leaf, &document)).find(|leaf| {
                regions.iter().any(|region| region.holds(leaf))
                    || points_to_pools(leaf, &["path"], is_near) && is_dropped(&leaf.value)
                    || sets_dial(leaf)
            })
        })
    }
}

/// Whether any document of this text is a pool or a class, or has settings for one.
pub fn concerns(path: &Path, text: &str) -> bool {
    let change = Change { path, old: &[], new: &[] };
    let is_near = path.to_string_lossy().to_lowercase().contains("karpenter");
    let mut all =
        documents::split(text).into_iter().map(|range| &text[range]).filter(|text| may_concern(text));
    may_concern(text)
        && all
            .any(|text| !regions(&Document::of(text, change.is_yaml()), text, is_near, |_| false).is_empty())
}

/// Whether a name or an address is likely to be that of pools.
pub fn suggests_pools(text: &str) -> bool {
    let text = plain(text);
    ["nodepool", "nodeclass"].iter().any(|word| text.contains(word))
}

fn may_concern(text: &str) -> bool {
    let words = [
        "odePool",
        "odepool",
        "ode_pool",
        "ode-pool",
        "odeClass",
        "odeclass",
        "ode_class",
        "onsolidat",
        "xpireAfter",
        "xpire_after",
        "isruption",
    ];
    mentions::may_concern_karpenter(text) || words.iter().any(|word| text.contains(word))
}

/// The labels and annotations of a wrapper change nothing in what it holds.
fn is_remark(leaf: &Leaf, document: &Document) -> bool {
    document.kind.is_some() && leaf.keys.len() > 2 && leaf.keys[0] == "metadata"
}

fn points_to_pools(leaf: &Leaf, keys: &[&str], is_near: bool) -> bool {
    leaf.keys.last().is_some_and(|key| keys.contains(&&**key))
        && suggests_pools(&leaf.value)
        && (is_near || leaf.value.to_lowercase().contains("karpenter"))
}

/// A part of a document that is about pools.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Region {
    /// The keys that all of it is under.
    keys: Vec<String>,
    item: Option<String>,
}

impl Region {
    fn holds(&self, leaf: &Leaf) -> bool {
        let is_global = leaf.keys.first().is_some_and(|key| key == "global");
        is_global
            || leaf.keys.starts_with(&self.keys) && self.item.as_ref().is_none_or(|item| *item == leaf.item)
    }
}

/// In a file of values for several programs, or in a list of releases, that is only Karpenter's part.
fn regions(
    document: &Document,
    text: &str,
    is_near: bool,
    is_known: impl Fn(&Leaf) -> bool,
) -> BTreeSet<Region> {
    let is_schema =
        |leaf: &Leaf| leaf.keys.iter().any(|key| ["openAPIV3Schema", "$schema"].contains(&&**key));
    if document.leaves.iter().any(is_schema) {
        return BTreeSet::new();
    }
    let is_near = is_near || text.contains("arpenter") || text.contains("ARPENTER");
    let settings = document.leaves.iter().filter(|leaf| is_setting(leaf, is_near)).collect_vec();
    let region = |leaf: &&Leaf| {
        let own = leaf.keys.iter().position(|key| plain(key).contains("karpenter") && !key.contains('/'));
        let depth =
            own.filter(|at| document.kind.is_none() && at + 1 < leaf.keys.len()).map_or(0, |at| at + 1);
        let is_release =
            document.kind.is_none() && !leaf.item.is_empty() && points_to_pools(leaf, &["chart"], is_near);
        Region { keys: leaf.keys[..depth].to_vec(), item: is_release.then(|| leaf.item.clone()) }
    };
    let known =
        HashSet::<_>::from_iter(settings.iter().filter(|leaf| is_known(leaf)).map(|leaf| leaf.keys.first()));
    settings.iter().filter(|leaf| !known.contains(&leaf.keys.first())).map(region).collect()
}

fn is_setting(leaf: &Leaf, is_near: bool) -> bool {
    let keys = leaf.keys.iter().map(|key| plain(key)).collect_vec();
    let Some((last, above)) = keys.split_last() else { return false };
    let is_budget_field = ["nodes", "schedule", "reasons"].contains(&&**last);
    let is_kind = last == "kind"
        && mentions::names_a_kind(&format!(
            "kind: {}",
            leaf.value.rsplit([':', '=']).next().unwrap_or_default().trim()
        ));
    let is_reference = above.iter().any(|key| {
        ["healthchecks", "ownerreferences", "ignoredifferences", "healthcheckexprs"].contains(&&**key)
    });
    last.ends_with("consolidationpolicy")
        || last.ends_with("consolidateafter")
        || above.iter().any(|key| mentions::is_budgets_key(key)) && is_budget_field
        || keys.iter().tuple_windows().any(|(key, next)| key == "disruption" && next == "budgets")
        || leaf.value.starts_with("/spec/disruption")
        || is_kind && !is_reference && (is_near || leaf.value.contains("NodeClass"))
        || is_near
            && (last.ends_with("expireafter") || last == "disruption" || mentions::is_budgets_key(last))
        || is_near && above.iter().any(|key| suggests_pools(key) && !key.contains('/'))
        || points_to_pools(leaf, &["chart", "source"], is_near)
}
