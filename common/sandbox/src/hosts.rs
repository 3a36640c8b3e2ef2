//! Matches hosts and ports against the patterns of `--allow-net`.

use std::net::IpAddr;

use globset::{GlobBuilder, GlobMatcher};

/// The pattern that removes every restriction on the network.
const ANY_HOST: &str = "*";
const LOOPBACK_HOST: &str = "localhost";

#[derive(Debug, thiserror::Error)]
#[error("invalid host '{pattern}': expected HOST[:PORT], such as pypi.org or '*.example.com:443'")]
pub struct HostPatternError {
    pattern: String,
}

struct HostRule {
    host: String,
    matcher: GlobMatcher,
    /// `None` matches every port.
    port: Option<u16>,
}

pub struct HostRules {
    rules: Vec<HostRule>,
}

impl HostRules {
    pub fn from_patterns(patterns: &[String]) -> Result<Self, HostPatternError> {
        let mut rules = Vec::new();
        for pattern in patterns {
            let rule = parse_rule(pattern);
            rules.push(rule.ok_or_else(|| HostPatternError { pattern: pattern.clone() })?);
        }
        Ok(Self { rules })
    }

    /// Whether commands may use every protocol and address, without the proxy.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.rules.iter().any(|rule| rule.host == ANY_HOST && rule.port.is_none())
    }

    /// Whether a service on this host's loopback interface is allowed.
    pub(crate) fn has_loopback_rule(&self) -> bool {
        self.rules.iter().any(|rule| rule.host == LOOPBACK_HOST)
    }

    pub(crate) fn allows_host(&self, host: &str, port: u16) -> bool {
        self.has_rule_for(&normalize_host(host), Some(port))
    }

    /// Whether these rules allow everything that `other` allows.
    pub fn contains_rules(&self, other: &Self) -> bool {
        other.rules.iter().all(|rule| self.has_rule_for(&rule.host, rule.port))
    }

    fn has_rule_for(&self, host: &str, port: Option<u16>) -> bool {
        if self.is_unrestricted() {
            return true;
        }
        self.rules.iter().any(|rule| {
            // A glob that is meant for remote hosts must not match the services of this one.
            let is_host_match =
                rule.host == host || (host != LOOPBACK_HOST && rule.matcher.is_match(host));
            is_host_match && (rule.port.is_none() || rule.port == port)
        })
    }
}

fn parse_rule(pattern: &str) -> Option<HostRule> {
    let (host, port) = split_port(pattern)?;
    let host = normalize_host(host);
    let is_name =
        host.chars().all(|character| character.is_alphanumeric() || "-_.*".contains(character));
    if host.is_empty() || !(is_name || host.parse::<IpAddr>().is_ok()) {
        return None;
    }
    let matcher = GlobBuilder::new(&host).build().ok()?.compile_matcher();
    Some(HostRule { host, matcher, port })
}

/// Splits `HOST[:PORT]`, in which an IPv6 address has brackets. Returns `None` if the port is invalid.
pub(crate) fn split_port(authority: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (authority, None),
    };
    Some((host.strip_circumfix('[', ']').unwrap_or(host), port))
}

/// Returns whether a connection to `address` ends on this host's loopback interface.
pub(crate) fn is_loopback_address(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

/// Maps all spellings of a host to one.
fn normalize_host(host: &str) -> String {
    if host.parse().is_ok_and(is_loopback_address) {
        return LOOPBACK_HOST.to_owned();
    }
    host.trim_suffix('.').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_rules(patterns: &[&str]) -> HostRules {
        let patterns: Vec<String> = patterns.iter().map(ToString::to_string).collect();
        HostRules::from_patterns(&patterns).unwrap()
    }

    #[test]
    fn rules_match_whole_host_and_port() {
        let rules = parse_rules(&["*.example.test", "Docs.test:443", "[::1]:5432"]);

        assert!(rules.allows_host("a.b.example.test", 80));
        assert!(rules.allows_host("docs.test.", 443));
        assert!(rules.allows_host("127.0.0.1", 5432));
        assert!(!rules.allows_host("example.test", 80));
        assert!(!rules.allows_host("a.example.test.other.test", 80));
        assert!(!rules.allows_host("docs.test", 80));
        assert!(!rules.allows_host("localhost", 80));
        assert!(!parse_rules(&["*:80"]).allows_host("localhost", 80));
    }

    #[test]
    fn rules_contain_only_narrower_rules() {
        let rules = parse_rules(&["*.example.test", "docs.test:443"]);

        assert!(rules.contains_rules(&parse_rules(&["*.a.example.test:80", "docs.test:443"])));
        for wider_pattern in ["*", "*.test", "docs.test", "*example.test", "localhost"] {
            assert!(!rules.contains_rules(&parse_rules(&[wider_pattern])), "{wider_pattern}");
        }
    }

    #[test]
    fn parse_rule_rejects_urls_and_invalid_ports() {
        for pattern in ["", "https://docs.test", "docs.test/path", "docs.test:99999", "a,b", ":80"]
        {
            assert!(parse_rule(pattern).is_none(), "{pattern}");
        }
    }
}
