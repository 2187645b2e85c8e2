//! Who may see the run. Other users of the machine can reach the port, and so can any page in the user's browser.

use anyhow::{Result, anyhow};
use subtle::ConstantTimeEq;

pub struct Access {
    token: String,
    /// It works once. The address that starts the browser is on a command line, which every user can read.
    launch_token: Option<String>,
}

pub enum Resource {
    Page,
    Answer,
    /// The way to the page.
    Launch,
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// A site that points its own name at 127.0.0.1 sends that name. A tunnel may change the port.
pub fn is_loopback(host: &str) -> bool {
    let port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = port.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

impl Access {
    pub fn new() -> Result<Self> {
        Ok(Self { token: random_token()?, launch_token: Some(random_token()?) })
    }

    pub fn page_path(&self) -> String {
        format!("/{}/", self.token)
    }

    pub fn launch_path(&self) -> String {
        format!("/{}/", self.launch_token.as_ref().unwrap_or(&self.token))
    }

    pub fn resource(&mut self, path: &str) -> Option<Resource> {
        let (token, rest) = path.strip_prefix('/')?.split_once('/')?;
        let is = |known: &str| bool::from(token.as_bytes().ct_eq(known.as_bytes()));
        match rest {
            "" if is(&self.token) => Some(Resource::Page),
            "answer" if is(&self.token) => Some(Resource::Answer),
            "" => self.launch_token.take_if(|known| is(known)).map(|_| Resource::Launch),
            _ => None,
        }
    }
}
