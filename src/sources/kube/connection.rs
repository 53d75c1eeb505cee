//! The client for the API server. It follows the kubeconfig's credentials, but never to another cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::ApiError;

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
    pub(super) fn read_kubeconfig(&self) -> Result<Kubeconfig, KubeconfigError> {
        self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)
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

struct Made {
    config: Config,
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
}

#[derive(Clone)]
pub struct Connection(Arc<Mutex<State>>);

impl Connection {
    pub fn new(flags: ClusterFlags) -> Self {
        Self(Arc::new(Mutex::new(State { flags, ..State::default() })))
    }

    pub fn over(client: Client) -> Self {
        let made = Made { config: Config::new(Default::default()), client: Ok(client), at: Instant::now() };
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
                    .unwrap_or_else(|error| Err(ApiError::NoConfig(error.to_string()))),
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
        let url = &self.config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Link {
            client: self.client.clone()?,
            server: format!("{}{port}{}", url.host().unwrap_or_default(), url.path().trim_end_matches('/')),
            allows_compression: !self.config.disable_compression,
        })
    }

    fn runs_plugin(&self) -> bool {
        self.config.auth_info.exec.is_some()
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
        let config = match (self.read_config(), &self.made) {
            (Ok(config), Some(made))
                if self.has_answered && config.cluster_url != made.config.cluster_url =>
            {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "the kubeconfig now points to another server. The exporter stays with the first one. Restart it to switch"
                    );
                }
                made.config.clone()
            }
            (Ok(config), _) => config,
            (Err(_), Some(made)) => made.config.clone(),
            (Err(error), None) => return Err(ApiError::NoConfig(error)),
        };
        // A broken connection says nothing against the credentials that the plugin gave.
        let keep = |made: &Made| {
            made.runs_plugin()
                && trouble == Some(Trouble::Unreachable)
                && !made.needs_credentials()
                && settings(&made.config) == settings(&config)
        };
        let made = self.made.take().filter(keep).unwrap_or_else(|| Made {
            client: Client::try_from(config.clone()).map_err(|error| ApiError::NoConfig(error.to_string())),
            config,
            at: Instant::now(),
        });
        self.made.insert(made).link()
    }

    fn read_config(&mut self) -> Result<Config, String> {
        let flags = &mut self.flags;
        let chosen = flags.kubeconfig.is_some() || flags.context.is_some();
        let mut config = match flags.read_kubeconfig() {
            Ok(file) => {
                let context = flags.context.clone().or(file.current_context.clone());
                let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
                let config = tokio::runtime::Handle::current()
                    .block_on(Config::from_custom_kubeconfig(file, &options));
                config.inspect(|_| flags.context = options.context).map_err(|error| error.to_string())?
            }
            Err(error) => Config::incluster().ok().filter(|_| !chosen).ok_or_else(|| error.to_string())?,
        };
        // Hidden retries would make a watch late without our knowing.
        config.default_retry = false;
        Ok(config)
    }
}

/// What a person may have changed in the kubeconfig to mend a connection.
fn settings(config: &Config) -> impl PartialEq {
    let tls = (&config.root_cert, config.accept_invalid_certs, &config.tls_server_name);
    (&config.cluster_url, &config.proxy_url, tls, serde_json::to_string(&config.auth_info.exec).ok())
}
