//! The client for the API server. It follows the kubeconfig's credentials, but never to another cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::ApiError;
use super::kubeconfig::Merged;
use super::{complaint, settings};
use crate::sources::fetch::host_and_port;

/// A credential plugin may wait for a person to log in.
const PLUGIN_DEADLINE: Duration = Duration::from_secs(120);
/// Several sources fail together, and should cause one run of the plugin between them.
const PLUGIN_REST: Duration = Duration::from_secs(5);

/// kubectl's own flags.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config or the pod's service account]
    #[arg(long, env = "KARPENTER_AUDIT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the one that is current at the start]
    #[arg(long, env = "KARPENTER_AUDIT_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterFlags {
    pub(super) fn read_kubeconfig(&self) -> Result<Merged, ApiError> {
        Merged::read(self.kubeconfig.as_deref())
    }

    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }
}

/// What has gone wrong since the client was made, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Trouble {
    Unreachable,
    Credentials,
}

#[derive(Default)]
struct State {
    /// Its context is set by the first kubeconfig that is read, so `current-context` counts only then.
    flags: ClusterFlags,
    made: Option<Made>,
    trouble: Option<Trouble>,
    /// A server has accepted a request, so this is our cluster.
    has_answered: bool,
    has_warned: bool,
    /// The client was handed to us, so there is no kubeconfig to read again.
    is_fixed: bool,
}

#[derive(Clone)]
struct Chosen {
    config: Config,
    /// Where the settings come from, for messages.
    origin: Arc<str>,
}

struct Made {
    chosen: Chosen,
    client: Result<Client, ApiError>,
    at: Instant,
}

/// What one request needs.
pub struct Link {
    pub client: Client,
    /// Its address.
    pub server: String,
    /// False if the kubeconfig has `disable-compression`.
    pub allows_compression: bool,
    /// The address of the proxy in between, if there is one.
    pub proxy: Option<String>,
    /// Where its settings come from.
    pub origin: Arc<str>,
}

#[derive(Clone)]
pub struct Connection(Arc<Mutex<State>>);

impl Connection {
    pub fn new(flags: ClusterFlags) -> Self {
        Self(Arc::new(Mutex::new(State { flags, ..State::default() })))
    }

    #[cfg(feature = "internals")]
    pub fn over(client: Client) -> Self {
        let chosen = Chosen { config: Config::new(Default::default()), origin: "the client".into() };
        let made = Made { chosen, client: Ok(client), at: Instant::now() };
        Self(Arc::new(Mutex::new(State { made: Some(made), is_fixed: true, ..State::default() })))
    }

    pub async fn link(&self) -> Result<Link, ApiError> {
        let work = async {
            let mut state = self.0.clone().lock_owned().await;
            match state.made.as_ref().filter(|_| !state.needs_renewal()) {
                Some(made) => made.link(),
                // kube waits for a credential plugin on the calling thread. The lock goes along, so
                // that a plugin which hangs is not started again beside itself.
                None => tokio::task::spawn_blocking(move || state.renew())
                    .await
                    // kube panics at a plugin's token that cannot be sent.
                    .unwrap_or_else(|_| Err(ApiError::unusable("the kubeconfig", complaint::BAD_TOKEN))),
            }
        };
        timeout(PLUGIN_DEADLINE, work).await.unwrap_or(Err(ApiError::PluginHangs(PLUGIN_DEADLINE)))
    }

    /// While the client is being renewed, news of the old one is of no use.
    pub fn note(&self, outcome: Result<(), Trouble>) {
        let Ok(mut state) = self.0.try_lock() else { return };
        state.has_answered |= outcome.is_ok();
        if outcome.err() > state.trouble {
            state.trouble = outcome.err();
        }
    }
}

impl Made {
    fn link(&self) -> Result<Link, ApiError> {
        let Chosen { config, origin } = &self.chosen;
        let url = &config.cluster_url;
        Ok(Link {
            client: self.client.clone()?,
            server: format!("{}{}", host_and_port(url), url.path().trim_end_matches('/')),
            allows_compression: !config.disable_compression,
            proxy: config.proxy_url.as_ref().map(host_and_port),
            origin: origin.clone(),
        })
    }

    fn runs_plugin(&self) -> bool {
        self.chosen.config.auth_info.exec.is_some()
    }

    /// kube renews a plugin's token by itself, but not its certificate.
    fn needs_credentials(&self) -> bool {
        self.client.as_ref().map_or(true, |client| {
            client.valid_until().is_some_and(|end| end.as_second() <= chrono::Utc::now().timestamp())
        })
    }
}

impl State {
    fn needs_renewal(&self) -> bool {
        self.made.as_ref().is_none_or(|made| {
            let resting = made.runs_plugin() && made.at.elapsed() < PLUGIN_REST;
            (self.trouble.is_some() || made.needs_credentials()) && !self.is_fixed && !resting
        })
    }

    /// Reads the kubeconfig again, since it may have been mended. This blocks.
    fn renew(&mut self) -> Result<Link, ApiError> {
        let trouble = self.trouble.take();
        let chosen = match (self.choose(), &self.made) {
            (Ok(chosen), Some(made))
                if self.has_answered && chosen.config.cluster_url != made.chosen.config.cluster_url =>
            {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "the kubeconfig now points to another server. The exporter stays with the first one. Restart it to switch"
                    );
                }
                made.chosen.clone()
            }
            (Ok(chosen), _) => chosen,
            (Err(_), Some(made)) => made.chosen.clone(),
            (Err(error), None) => return Err(error),
        };
        // A broken connection says nothing against the credentials that the plugin gave.
        let keep = |made: &Made| {
            made.runs_plugin()
                && trouble == Some(Trouble::Unreachable)
                && !made.needs_credentials()
                && mendable(&made.chosen.config) == mendable(&chosen.config)
        };
        let made = self.made.take().filter(keep).unwrap_or_else(|| {
            let mut config = chosen.config.clone();
            // Hidden retries would make a watch late without our knowing.
            config.default_retry = false;
            let client = Client::try_from(config)
                .map_err(|error| ApiError::unusable(&chosen.origin, &complaint::of_client(&error)));
            Made { chosen, client, at: Instant::now() }
        });
        self.made.insert(made).link()
    }

    fn choose(&mut self) -> Result<Chosen, ApiError> {
        let file = self.flags.read_kubeconfig()?;
        let Some(context) = self.flags.context.clone().or(file.config.current_context.clone()) else {
            return match (Config::incluster(), file.emptiness()) {
                (Ok(config), _) if !self.flags.is_given() => {
                    Ok(Chosen { config, origin: "the pod's service account".into() })
                }
                (_, Some(why)) => Err(ApiError::NoConfig(why)),
                (_, None) => Err(ApiError::BadConfig(format!(
                    "{} has no current context. Choose one with --context",
                    file.name()
                ))),
            };
        };
        if let Some(why) = file.emptiness() {
            return Err(ApiError::NoConfig(why));
        }
        let origin = format!("the context {context:?} of {}", file.name());
        let config =
            settings::of_context(&file.config, &context).map_err(|why| ApiError::unusable(&origin, &why))?;
        self.flags.context = Some(context);
        Ok(Chosen { config, origin: origin.into() })
    }
}

/// What a person may have changed in the kubeconfig to mend a connection.
fn mendable(config: &Config) -> impl PartialEq {
    let tls = (&config.root_cert, config.accept_invalid_certs, &config.tls_server_name);
    (&config.cluster_url, &config.proxy_url, tls, serde_json::to_string(&config.auth_info.exec).ok())
}
