//! Where the broker is, and how the two ends know each other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use async_nats::{ConnectOptions, ServerAddr};
use serde::Deserialize;

use crate::serve::net::is_loopback;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub servers: Vec<String>,
    pub ca: Option<PathBuf>,
    pub user: Option<String>,
    pub password_file: Option<PathBuf>,
    /// A `.creds` file: a user's JWT and seed.
    pub credentials_file: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Settings {
    /// `inbox` prefixes the subjects of replies, so that the broker can keep each client to its own.
    pub(super) fn options(&self, inbox: &str) -> Result<(Vec<ServerAddr>, ConnectOptions)> {
        ensure!(!self.servers.is_empty(), "there is no broker: pass --nats URL, or list nats.servers");
        let servers = self.servers.iter().map(|url| server(url)).collect::<Result<Vec<_>>>()?;
        let is_remote = !servers.iter().all(|server| is_loopback(server.host()));
        ensure!(
            !is_remote || self.user.is_some() || self.credentials_file.is_some() || self.certificate.is_some(),
            "a broker beyond loopback needs credentials: set nats.user and nats.password_file, \
             nats.credentials_file, or nats.certificate and nats.key"
        );
        let is_encrypted = is_remote || self.ca.is_some() || servers.iter().any(ServerAddr::tls_required);
        let mut options = ConnectOptions::new().require_tls(is_encrypted || self.certificate.is_some());
        if !is_encrypted {
            // The other members of its cluster would be reached in the clear.
            options = options.ignore_discovered_servers();
        }
        if let Some(ca) = &self.ca {
            options = options.add_root_certificates(pem(ca)?);
        }
        if let Some(path) = &self.credentials_file {
            options = options.credentials(&read(path)?).with_context(|| format!("{path:?} is not a .creds file"))?;
        }
        options = match (&self.user, &self.password_file) {
            (Some(user), Some(path)) => options.user_and_password(user.clone(), read(path)?.trim().into()),
            (None, None) => options,
            _ => bail!("set nats.user and nats.password_file together"),
        };
        options = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => options.add_client_certificate(pem(certificate)?, pem(key)?),
            (None, None) => options,
            _ => bail!("set nats.certificate and nats.key together"),
        };
        Ok((servers, options.name(inbox).custom_inbox_prefix(inbox)))
    }
}

/// The errors leave the URL out, for it may hold a password.
fn server(url: &str) -> Result<ServerAddr> {
    let server = url.trim().parse::<ServerAddr>().ok();
    let server = server.filter(|server| !server.is_websocket() && !server.host().is_empty());
    let server = server.context("a broker's URL looks like tls://nats.example.org:4222")?;
    ensure!(!server.has_user_pass(), "a broker's URL takes no user or password: set nats.user and nats.password_file");
    Ok(server)
}

fn read(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// The client reads the file again at each connection, which takes up a renewed certificate.
fn pem(path: &Path) -> Result<PathBuf> {
    ensure!(read(path)?.contains("-----BEGIN "), "{path:?} is not in PEM form");
    Ok(path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_unsafe_or_half_given_is_refused_before_any_connection() {
        for (settings, expected) in [
            ("{}", "there is no broker"),
            ("servers: [localhost, 'nats://192.0.2.1']", "needs credentials"),
            ("servers: ['nats://ann:sesame@localhost']", "takes no user or password"),
            ("servers: ['http://ann:sesame@localhost']", "looks like"),
            ("{servers: [localhost], user: ann}", "together"),
            ("{servers: [localhost], ca: Cargo.toml}", "not in PEM"),
            ("{servers: [localhost], credentials_file: Cargo.toml}", "not a .creds file"),
        ] {
            let error =
                serde_yaml::from_str::<Settings>(settings).unwrap().options("_INBOX").err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("sesame"), "{error}");
        }
    }
}
