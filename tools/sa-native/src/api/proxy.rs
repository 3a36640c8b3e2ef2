//! Selects the proxy for a URL from the environment, by curl's rules.
//!
//! ureq's own selection ignores the URL's scheme, skips an invalid value, and has no domains or address
//! ranges in `no_proxy`. Each of those can send the API key on a route that the user has excluded.

use std::net::IpAddr;

use sa_os::environment::{
    ALL_PROXY_VARIABLES, HTTP_PROXY_VARIABLES, HTTPS_PROXY_VARIABLES, NO_PROXY_VARIABLES,
};
use ureq::Proxy;
use ureq::http::Uri;

/// Omits the value, which may contain a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "invalid {variable}; set it to [SCHEME://][USER:PASSWORD@]HOST[:PORT], with http, https or socks5"
)]
pub struct InvalidProxy {
    variable: &'static str,
}

pub struct SelectedProxy {
    pub proxy: Proxy,
    /// The environment variable that names the proxy.
    pub variable: &'static str,
}

/// Returns `None` for a direct connection. `get_variable` returns a variable unless it is blank.
pub fn select_proxy(
    url: &Uri,
    get_variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<SelectedProxy>, InvalidProxy> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']', '.']).to_ascii_lowercase();
    let exclusions = NO_PROXY_VARIABLES.into_iter().find_map(&get_variable).unwrap_or_default();
    // A proxy cannot reach this host's loopback interface.
    if is_loopback(&host) || is_excluded(&host, &exclusions.to_ascii_lowercase()) {
        return Ok(None);
    }

    let is_https = url.scheme_str() == Some("https");
    let scheme_variables = if is_https { HTTPS_PROXY_VARIABLES } else { HTTP_PROXY_VARIABLES };
    for variable in scheme_variables.into_iter().chain(ALL_PROXY_VARIABLES) {
        if let Some(value) = get_variable(variable) {
            let proxy = Proxy::new(&escape_user_information(value.trim()))
                .map_err(|_| InvalidProxy { variable })?;
            return Ok(Some(SelectedProxy { proxy, variable }));
        }
    }
    Ok(None)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// `exclusions` lists domains, addresses, CIDR ranges or `*`, separated by commas or spaces.
fn is_excluded(host: &str, exclusions: &str) -> bool {
    exclusions.split([',', ' ', '\t']).any(|entry| {
        if entry == "*" {
            return true;
        }
        if let Ok(address) = host.parse() {
            return is_in_range(address, entry).unwrap_or(false);
        }
        let domain = entry.trim_prefix("*").trim_matches('.');
        let subdomain = host.strip_suffix(domain);
        !domain.is_empty() && subdomain.is_some_and(|name| name.is_empty() || name.ends_with('.'))
    })
}

/// Returns `None` unless `range` is an address or a CIDR range in the family of `address`.
fn is_in_range(address: IpAddr, range: &str) -> Option<bool> {
    let (network, prefix_length) = range.split_once('/').unzip();
    let network = network.unwrap_or(range).trim_matches(['[', ']']).parse().ok()?;
    let (different_bits, bit_count) = match (address, network) {
        (IpAddr::V4(address), IpAddr::V4(network)) => {
            (u128::from(address.to_bits() ^ network.to_bits()), u32::BITS)
        }
        (IpAddr::V6(address), IpAddr::V6(network)) => {
            (address.to_bits() ^ network.to_bits(), u128::BITS)
        }
        _ => return None,
    };
    let prefix_bit_count = prefix_length.map_or(Ok(bit_count), str::parse).ok()?;
    Some(different_bits.unbounded_shr(bit_count.checked_sub(prefix_bit_count)?) == 0)
}

/// Percent-encodes the characters that curl accepts in a user name or password, as in `DOMAIN\user`.
fn escape_user_information(url: &str) -> String {
    let Some((prefix, address)) = url.rsplit_once('@') else { return url.to_owned() };
    let (scheme, user_information) = prefix.split_once("://").unwrap_or(("http", prefix));

    let mut escaped = String::new();
    for byte in user_information.bytes() {
        let is_separator = byte == b':' && !escaped.contains(':');
        if byte.is_ascii_alphanumeric() || byte == b'%' || is_separator {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    format!("{scheme}://{escaped}@{address}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Selects a proxy in an environment that contains only `assignments`, separated by semicolons.
    fn select_from(url: &str, assignments: &str) -> Option<SelectedProxy> {
        let get_variable = |name: &str| {
            let mut assignments = assignments.split(';');
            let value = assignments.find_map(|text| text.strip_prefix(name)?.strip_prefix('='))?;
            (!value.is_empty()).then(|| value.to_owned())
        };
        select_proxy(&url.parse().unwrap(), get_variable).unwrap()
    }

    #[test]
    fn variable_of_url_scheme_precedes_all_proxy() {
        for (url, assignments, expected) in [
            ("https://a.test", "all_proxy=socks5://s;https_proxy=p", Some("https_proxy")),
            ("https://a.test", "HTTPS_PROXY=p;https_proxy=q", Some("https_proxy")),
            ("http://a.test", "ALL_PROXY=socks5://s;https_proxy=p", Some("ALL_PROXY")),
            ("http://a.test", "https_proxy=p", None),
            ("http://[::1]:80", "http_proxy=p", None),
            ("http://a.test", "http_proxy=p;NO_PROXY=;no_proxy=a.test", None),
        ] {
            let variable = select_from(url, assignments).map(|selected| selected.variable);
            assert_eq!(variable, expected, "{url} {assignments}");
        }
    }

    #[test]
    fn no_proxy_matches_domains_and_address_ranges() {
        for (host, exclusions, expected) in [
            ("gpu.corp.test", "other, corp.test", true),
            ("corp.test", ".corp.test", true),
            ("gpu.corp.test", "*.corp.test", true),
            ("notcorp.test", "corp.test,", false),
            ("a.test", "*", true),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("11.1.2.3", "10.0.0.0/8,2.3,10.0.0.0/40", false),
            ("10.1.2.3", "10.1.2.3", true),
            ("fd00::1", "10.0.0.0/8 fd00::/8", true),
            ("fe00::1", "::/0", true),
        ] {
            assert_eq!(is_excluded(host, exclusions), expected, "{host} in {exclusions}");
        }
    }

    #[test]
    fn credentials_may_contain_reserved_characters() {
        let selected =
            select_from("https://a.test", r"https_proxy=CORP\me:p@s:s%21@p:3128").unwrap();
        assert_eq!(selected.proxy.username(), Some(r"CORP\me"));
        assert_eq!(selected.proxy.password(), Some("p@s:s!"));
    }
}
