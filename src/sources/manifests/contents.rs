//! What a text applies to a cluster as it stands, apart from all else that it holds.

use std::rc::Rc;
use std::sync::Arc;

use super::formats::{self, Format, Mode, documents};
use super::{File, Manifest, Problem, mentions};
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::Extent;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Only whole ones.
    pub pools: Vec<Manifest>,
    pub classes: Vec<Arc<NodeClass>>,
    /// The other documents. Patches, values and templates are among them.
    pub others: Vec<String>,
    pub problems: Vec<Problem>,
}

impl Contents {
    pub fn of(file: File) -> Self {
        let (file, mut contents, mut aliased) = (Rc::new(file), Self::default(), 0);
        let source = &file.source;
        let is_yaml = Format::of(&file.path).is_none_or(|format| format == Format::Yaml);
        for range in
            if is_yaml { documents::split(&source.text) } else { Vec::from_iter(Some(0..source.text.len())) }
        {
            let document = &source.text[range.clone()];
            if !file.mode.must_parse && !mentions::may_concern_karpenter(document) {
                contents.others.push(document.into());
                continue;
            }
            let reading = formats::read(&file.path, document, Mode { aliased, ..file.mode })
                .moved(|at| range.start + at);
            aliased += reading.aliased;
            let is_direct =
                !reading.is_indirect && reading.pools.iter().all(|found| found.extent == Extent::Whole);
            if !is_direct
                || !reading.gaps.is_empty()
                || reading.pools.is_empty() && reading.classes.is_empty()
            {
                contents.others.push(document.into());
            }
            if is_direct {
                contents
                    .pools
                    .extend(reading.pools.into_iter().map(|found| Manifest::new(found, &file, 0, "")));
                contents.classes.extend(reading.classes.into_iter().map(Arc::new));
            }
            contents.problems.extend(reading.failures.into_iter().map(|failure| Problem {
                file: source.name.clone(),
                line: Some(source.line_at(source.text.floor_char_boundary(failure.at)).0),
                message: failure.message,
            }));
        }
        contents
    }

    /// Of what a renderer printed. `name` is how that is shown.
    pub fn rendered(name: String, text: String) -> Self {
        Self::of(File { mode: Mode::RENDERED, ..File::new("".as_ref(), name, text, false) })
    }

    pub fn append(&mut self, other: Self) {
        self.pools.extend(other.pools);
        self.classes.extend(other.classes);
        self.others.extend(other.others);
        self.problems.extend(other.problems);
    }

    /// Whether it has a NodePool or a NodeClass.
    pub fn has_objects(&self) -> bool {
        !self.pools.is_empty() || !self.classes.is_empty()
    }
}
