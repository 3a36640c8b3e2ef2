//! Extracts the address of a server from its base URL.

/// Returns the `HOST` or `HOST:PORT` of `url`, without the user information, which may contain a password.
pub fn get_url_address(url: &str) -> &str {
    let remainder = url.split_once("://").map_or(url, |(_scheme, remainder)| remainder);
    let authority = remainder.split(['/', '?', '#']).next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}
