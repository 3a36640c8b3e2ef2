// As much of URL as it takes to pick apart, resolve and compare the addresses that agents report.
(() => {
  const PARTS = /^(?:([a-z][a-z\d+.-]*:))?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?(#.*)?$/is
  const AUTHORITY = /^(?:([^:]*)(?::(.*))?@)?(\[[\da-f:.]+\]|[^\s:@]*)(?::(\d*))?$/i
  const PORTS = { 'http:': '80', 'https:': '443', 'ws:': '80', 'wss:': '443', 'ftp:': '21' }

  const encode = text => encodeURIComponent(text).replaceAll('%20', '+')
  const decode = text => {
    try { return decodeURIComponent(text.replaceAll('+', ' ')) } catch { return text }
  }

  class URLSearchParams {
    #pairs
    #changed
    constructor(init = '', changed = () => {}) {
      const split = pair => pair.match(/([^=]*)=?(.*)/s).slice(1).map(decode)
      this.#changed = changed
      this.#pairs = typeof init === 'string'
        ? init.replace(/^\?/, '').split('&').filter(Boolean).map(split)
        : [...(init[Symbol.iterator] ? init : Object.entries(init))].map(pair => pair.map(String))
    }
    #become(pairs) { this.#pairs = pairs; this.#changed(String(this)) }
    getAll(name) { return this.#pairs.filter(([key]) => key === name).map(([, value]) => value) }
    get(name) { return this.getAll(name)[0] ?? null }
    has(name) { return this.get(name) !== null }
    append(name, value) { this.#become([...this.#pairs, [name, String(value)]]) }
    delete(name) { this.#become(this.#pairs.filter(([key]) => key !== name)) }
    set(name, value) {
      const place = this.#pairs.findIndex(([key]) => key === name)
      const others = this.#pairs.filter(([key]) => key !== name)
      this.#become(others.toSpliced(place < 0 ? others.length : place, 0, [name, String(value)]))
    }
    keys() { return this.#pairs.map(([key]) => key).values() }
    entries() { return this.#pairs.values() }
    [Symbol.iterator]() { return this.entries() }
    toString() { return this.#pairs.map(pair => pair.map(encode).join('=')).join('&') }
  }

  function withoutDots(path) {
    const kept = []
    for (const segment of path.replace(/\/\.\.?$/, '$&/').split('/').slice(1)) {
      if (segment === '..') kept.pop()
      else if (segment !== '.') kept.push(segment)
    }
    return '/' + kept.join('/')
  }

  class URL {
    #hasAuthority
    constructor(text, base) {
      let [, protocol, authority, path, search, hash = ''] = String(text).trim().match(PARTS)
      if (!protocol && base !== undefined) {
        base = new URL(base)
        protocol = base.protocol
        if (authority === undefined) {
          authority = base.host
          if (!path) [path, search] = [base.pathname, search ?? base.search]
          else if (path[0] !== '/') path = base.pathname.replace(/[^/]*$/, '') + path
        }
      }
      protocol = protocol?.toLowerCase()
      const [isValid, username = '', password = '', hostname, port = ''] = `${authority ?? ''}`.match(AUTHORITY) ?? []
      if (!protocol || isValid === undefined || (PORTS[protocol] && !hostname)) throw new TypeError(`Invalid URL: ${text}`)
      this.#hasAuthority = authority !== undefined
      Object.assign(this, {
        protocol, username, password, hash, search: search ?? '',
        hostname: hostname.toLowerCase(),
        port: port === PORTS[protocol] ? '' : port,
        pathname: this.#hasAuthority ? withoutDots(path).replaceAll(' ', '%20') : path,
      })
    }
    static canParse(text, base) {
      try { return Boolean(new URL(text, base)) } catch { return false }
    }
    get host() { return this.hostname + (this.port && `:${this.port}`) }
    get origin() { return PORTS[this.protocol] ? `${this.protocol}//${this.host}` : 'null' }
    get searchParams() { return new URLSearchParams(this.search, query => (this.search = query && `?${query}`)) }
    get href() {
      const user = this.username && `${this.username}${this.password && `:${this.password}`}@`
      const authority = this.#hasAuthority ? `//${user}${this.host}` : ''
      return this.protocol + authority + this.pathname + this.search + this.hash
    }
    toString() { return this.href }
    toJSON() { return this.href }
  }

  return { URL, URLSearchParams }
})()
