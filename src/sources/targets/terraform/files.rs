//! The functions and data sources that read the repository's files.

use std::path::PathBuf;

use globset::GlobBuilder;
use serde_json::{Value, json};

use super::expression::Context;
use super::functions::{object, yaml_documents};
use super::unknown::has_unknown;
use crate::sources::targets::checkout::relative;

impl Context<'_> {
    /// `None` if the result is not known.
    pub fn read_files(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        match (name, arguments) {
            ("file", [path]) => Some(self.file(path)?.into()),
            ("fileexists", [path]) => {
                Some(self.instance.run.checkout.file(&self.path(path)?).is_some().into())
            }
            ("fileset", [folder, pattern]) => {
                Some(self.matches(folder, pattern.as_str().filter(|_| !has_unknown(pattern))?)?.into())
            }
            ("templatefile", [path, variables]) => self.render_text(&self.file(path)?, variables),
            ("templatestring", [text, variables]) => self.render_text(text.as_str()?, variables),
            _ => None,
        }
    }

    /// The attributes that a data source works out from files, if it is one that does.
    pub fn read_data(&self, of_type: &str, arguments: &Value) -> Option<Value> {
        let variables = if arguments["vars"].is_null() { &json!({}) } else { &arguments["vars"] };
        let paths = || {
            let pattern = arguments["pattern"].as_str().filter(|_| !has_unknown(&arguments["pattern"]))?;
            let fixed = pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())].rfind('/');
            let (folder, rest) = fixed.map_or((".", pattern), |at| (&pattern[..at], &pattern[at + 1..]));
            Some(Vec::from_iter(
                self.matches(&folder.into(), rest)?.iter().map(|name| json!(format!("{folder}/{name}"))),
            ))
        };
        let split = |texts: Vec<Value>| {
            let all = Vec::from_iter(texts.iter().filter_map(Value::as_str).flat_map(yaml_documents));
            let keyed = all.iter().enumerate().map(|(index, text)| (format!("{index:06}"), json!(text)));
            json!({"documents": all, "manifests": object(keyed)})
        };
        Some(match of_type {
            "local_file" => json!({"content": self.file(&arguments["filename"])?}),
            "template_file" => {
                json!({"rendered": self.render_text(arguments["template"].as_str()?, variables)?})
            }
            "kubectl_filename_list" => json!({"matches": paths()?}),
            "kubectl_file_documents" => split(vec![arguments["content"].clone()]),
            "kubectl_path_documents" => {
                let read = |path| match arguments["disable_template"] == true {
                    true => self.read_files("file", &[path]),
                    false => self.read_files("templatefile", &[path, variables.clone()]),
                };
                split(paths()?.into_iter().map(read).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// Paths count from the root module.
    pub fn path(&self, path: &Value) -> Option<PathBuf> {
        let path = path.as_str().filter(|text| !has_unknown(path) && !text.starts_with(['/', '~']))?;
        Some(self.instance.run.root.join(path))
    }

    fn file(&self, path: &Value) -> Option<String> {
        let run = self.instance.run;
        let real = run.checkout.file(&self.path(path)?)?;
        let text = run.checkout.text(&real).ok()??;
        run.read.borrow_mut().insert(real);
        Some(text)
    }

    fn matches(&self, folder: &Value, pattern: &str) -> Option<Vec<String>> {
        let (run, glob) = (
            self.instance.run,
            GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build().ok()?,
        );
        let (glob, Ok(folder)) = (glob.compile_matcher(), run.checkout.resolve(&self.path(folder)?)) else {
            return Some(Vec::new());
        };
        let files = run.checkout.walk(&folder);
        run.spend(files.len() * 1_000);
        let names = files.iter().map(|file| relative(&file.path, &folder)).filter(|name| glob.is_match(name));
        (!pattern.contains("..")).then(|| names.map(|name| name.display().to_string()).collect())
    }
}
