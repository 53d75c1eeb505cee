//! Finds, reads and merges the kubeconfig's files as kubectl does. kube's own reader refuses files that
//! kubectl takes, and its errors quote the lines around a mistake, tokens included.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, fs, io};

use itertools::Itertools;
use kube::config::Kubeconfig;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::error::ApiError;
use crate::core::basics::text::{either, list};

/// Each list, and the field under which its entries have their settings.
const LISTS: [(&str, &str); 3] = [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];
const FILE_FIELDS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const BASE64_FIELDS: [&str; 3] = ["certificate-authority-data", "client-certificate-data", "client-key-data"];

pub struct Merged {
    pub config: Kubeconfig,
    sought: Vec<PathBuf>,
    found: Vec<PathBuf>,
}

impl Merged {
    /// A file that is `named` must exist. Those of `KUBECONFIG` and the default one need not.
    pub fn read(named: Option<&Path>) -> Result<Self, ApiError> {
        let sought = named.map_or_else(default_paths, |path| vec![path.into()]);
        let (mut config, mut found) = (Kubeconfig::default(), Vec::new());
        for path in &sought {
            let unusable = |why| ApiError::BadConfig(format!("the kubeconfig {} {why}", path.display()));
            let bytes = match fs::read(path) {
                Ok(bytes) => bytes,
                Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => continue,
                Err(error) => return Err(unusable(format!("cannot be read: {error}"))),
            };
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            for document in parse(&text, path.parent().unwrap_or(path)).map_err(unusable)? {
                config = config.merge(document).expect("only `kind` and `apiVersion` can clash");
            }
            found.push(path.clone());
        }
        Ok(Self { config, sought, found })
    }

    /// Such as `the kubeconfig /home/me/.kube/config`.
    pub fn name(&self) -> String {
        format!("the kubeconfig {}", list(self.found.iter().map(|path| path.display())))
    }

    /// Why it names no cluster at all, if that is so.
    pub fn emptiness(&self) -> Option<String> {
        if self.sought.is_empty() {
            Some("there is no kubeconfig".into())
        } else if self.found.is_empty() {
            Some(format!(
                "there is no kubeconfig at {}",
                either(self.sought.iter().map(|path| path.display()))
            ))
        } else if self.config.clusters.is_empty() {
            Some(format!("{} has no cluster", self.name()))
        } else {
            None
        }
    }
}

fn default_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => {
            env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).unique().collect()
        }
        None => {
            let path = env::home_dir().map(|home| home.join(".kube").join("config"));
            // A pod's user often has a home that it may not even enter.
            let is_in_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
            Vec::from_iter(path.filter(|path| !is_in_pod || path.exists()))
        }
    }
}

/// Of the parser's error only the place is used, since its words quote the file.
fn parse(text: &str, folder: &Path) -> Result<Vec<Kubeconfig>, String> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| format!("is not valid YAML{}", place(&error)))?;
    let typed = documents.into_iter().map(|mut document| {
        tidy(&mut document, folder);
        serde_json::from_value(document)
    });
    typed.try_collect().map_err(|_| {
        // A `Value` has no lines, so the text is read again to find the place.
        let options = serde_saphyr::options! { no_schema: true };
        let again: Result<Vec<Kubeconfig>, _> = serde_saphyr::from_str_multiple_with_options(text, options);
        let place = again.err().map(|error| place(&error)).unwrap_or_default();
        format!("has a value of the wrong kind{place}")
    })
}

fn place(error: &serde_saphyr::Error) -> String {
    error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column())).unwrap_or_default()
}

/// Makes kube read a document as kubectl does.
fn tidy(document: &mut Value, folder: &Path) {
    let Some(document) = document.as_object_mut() else { return };
    document.retain(|key, _| key == "current-context" || LISTS.iter().any(|(list, _)| key == list));
    drop_unset(document);
    for (list, field) in LISTS {
        let entries = document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter_map(Value::as_object_mut) {
            drop_unset(entry);
            entry.entry("name").or_insert("".into());
            if let Some(Value::Object(settings)) = entry.get_mut(field) {
                tidy_settings(settings, folder);
                if field == "context" {
                    settings.entry("cluster").or_insert("".into());
                }
            }
        }
    }
}

fn tidy_settings(settings: &mut Map<String, Value>, folder: &Path) {
    drop_unset(settings);
    for (key, value) in settings {
        match value {
            Value::String(path) if FILE_FIELDS.contains(&key.as_str()) => resolve(path, folder),
            Value::String(data) if BASE64_FIELDS.contains(&key.as_str()) => {
                data.retain(|c| !c.is_whitespace())
            }
            Value::Array(extensions) if key == "extensions" => {
                extensions.retain(|one| one["name"].is_string() && !one["extension"].is_null());
            }
            Value::Object(plugin) if key == "exec" || key == "auth-provider" => {
                drop_unset(plugin);
                // A bare name is looked up in PATH.
                if let Some(Value::String(command)) = plugin.get_mut("command")
                    && command.contains(MAIN_SEPARATOR)
                {
                    resolve(command, folder);
                }
            }
            _ => {}
        }
    }
}

/// To kubectl, a field that is empty is not set.
fn drop_unset(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null() && *value != "");
}

fn resolve(path: &mut String, folder: &Path) {
    *path = folder.join(&*path).to_string_lossy().into_owned();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_by_its_place_alone() {
        for (user, complaint) in [
            ("token: hunter2\n   as: x", "is not valid YAML at line 5, column 4"),
            ("token: *hunter2", "is not valid YAML at line 4, column 12"),
            ("as-groups: hunter2", "has a value of the wrong kind at line 4, column 16"),
            ("token: 12345", "has a value of the wrong kind at line 4, column 12"),
            ("exec: {interactiveMode: hunter2}", "has a value of the wrong kind at line 4, column 29"),
        ] {
            let text = format!("users:\n- name: me\n  user:\n    {user}\n");
            assert_eq!(parse(&text, Path::new("")).unwrap_err(), complaint, "{user}");
        }
    }

    #[test]
    fn paths_are_relative_to_the_file_and_an_empty_argument_is_kept() {
        let text = "users:\n- name: a\n  user: {tokenFile: t, client-key: /k, exec: {command: bin/get, args: ['']}}\n\
            - name: b\n  user: {exec: {command: get}}";
        let users = parse(text, Path::new("/home")).unwrap().remove(0).auth_infos;
        assert_eq!(
            Vec::from_iter(users.iter().map(|user| serde_json::to_value(&user.auth_info).unwrap())),
            [
                serde_json::json!({"tokenFile": "/home/t", "client-key": "/k",
                    "exec": {"command": "/home/bin/get", "args": [""], "provideClusterInfo": false}}),
                serde_json::json!({"exec": {"command": "get", "provideClusterInfo": false}}),
            ]
        );
    }
}
