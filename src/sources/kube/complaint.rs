//! Says why a context cannot be used. kube's own words quote a plugin's output, a proxy's password and
//! parts of keys, so each sentence here is made from the kind of the error alone.
//!
//! Not even the paths and commands of the kubeconfig are named: people paste keys and tokens there.

use std::error::Error;

use kube::client::oidc_errors::{self, RefreshError, RefreshInitError};
use kube::client::{AuthError, RustlsTlsError};
use kube::config::{KubeconfigError, LoadDataError};

pub const BAD_TOKEN: &str = "its token has a line break or another character that HTTP does not allow";
const SEE_KUBECTL: &str = "Run `kubectl get nodepools` with that context to see why";

/// For an error in making the client.
pub fn of_client(error: &kube::Error) -> String {
    match error {
        kube::Error::Auth(error) => of_credentials(error),
        kube::Error::InferKubeconfig(error) => of_kubeconfig(error),
        kube::Error::RustlsTls(error) => of_tls(error).into(),
        kube::Error::ProxyProtocolUnsupported { .. } => {
            "the scheme of its proxy is not http, https or socks5. Check `proxy-url` and HTTPS_PROXY".into()
        }
        kube::Error::HttpError(_) => "its `as` settings have a character that HTTP does not allow".into(),
        _ => format!("its settings are not valid. {SEE_KUBECTL}"),
    }
}

/// For a request that failed because its token could not be renewed. `None` for any other failure.
pub fn of_renewal(error: &(dyn Error + 'static)) -> Option<String> {
    anyhow::Chain::new(error).find_map(|cause| cause.downcast_ref()).map(of_credentials)
}

pub fn of_kubeconfig(error: &KubeconfigError) -> String {
    let (field, error) = match error {
        KubeconfigError::LoadCertificateAuthority(error) => ("certificate-authority", error),
        KubeconfigError::LoadClientCertificate(error) => ("client-certificate", error),
        KubeconfigError::LoadClientKey(error) => ("client-key", error),
        _ => return format!("its settings are not valid. {SEE_KUBECTL}"),
    };
    match error {
        LoadDataError::DecodeBase64(_) => format!("its `{field}-data` is not base64"),
        LoadDataError::ReadFile(error, _) => format!("the file of its `{field}` cannot be read: {error}"),
        LoadDataError::NoBase64DataOrFile => format!("its user has neither `{field}` nor `{field}-data`"),
    }
}

fn of_credentials(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecStart(error) => {
            format!("its credential plugin cannot be started: {error}. Check that its `command` is installed")
        }
        AuthError::AuthExecRun { out, .. } => {
            format!("its credential plugin failed ({}). {SEE_KUBECTL}", out.status)
        }
        AuthError::AuthExecParse(_)
        | AuthError::ExecPluginFailed
        | AuthError::ParseTokenKey(_)
        | AuthError::UnrefreshableTokenResponse
        | AuthError::MalformedTokenExpirationDate(_) => {
            format!("its credential plugin did not print a valid credential. {SEE_KUBECTL}")
        }
        AuthError::MissingCommand => "its credential plugin has no `command`".into(),
        AuthError::ReadTokenFile(error, _) => format!("its `tokenFile` cannot be read: {error}"),
        AuthError::InvalidBearerToken(_) => BAD_TOKEN.into(),
        AuthError::Oidc(error) => format!("{}. Log in again", of_oidc(error)),
        AuthError::AuthExec(_) => {
            "its `auth-provider` gave no token, or is not supported. Use a credential plugin instead".into()
        }
        _ => format!("its credentials are not valid. {SEE_KUBECTL}"),
    }
}

fn of_oidc(error: &oidc_errors::Error) -> String {
    let why = match error {
        oidc_errors::Error::IdTokenMissing => return "its OIDC `auth-provider` has no `id-token`".into(),
        oidc_errors::Error::IdToken(_) => return "its OIDC `id-token` is not a valid token".into(),
        oidc_errors::Error::RefreshInit(RefreshInitError::MissingField(field)) => {
            format!("it has no `{field}` to renew it with")
        }
        oidc_errors::Error::Refresh(RefreshError::RequestFailed(status)) => {
            format!("the issuer answered {status}")
        }
        oidc_errors::Error::Refresh(RefreshError::HyperError(_) | RefreshError::HyperUtilError(_)) => {
            "the issuer cannot be reached".into()
        }
        _ => "the issuer gave no new one".into(),
    };
    format!("its OIDC token has expired, and {why}")
}

fn of_tls(error: &RustlsTlsError) -> &'static str {
    match error {
        RustlsTlsError::AddRootCertificate(_) => "its certificate authority is not a valid certificate",
        RustlsTlsError::NoValidNativeRootCA(_) => {
            "it has no certificate authority, and this machine has no root certificates"
        }
        RustlsTlsError::InvalidServerName(_) => "its `tls-server-name` is not a host name",
        _ => "its client certificate and key are not a valid pair in PEM format",
    }
}
