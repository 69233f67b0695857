"""Reads a Postgres URL as a provider hands it out. No message here quotes it: it has a password."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from bidproof.errors import SetupError

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_TLS_DETAILS = {*_FILES, "sslpassword", "ssl_min_protocol_version", "ssl_max_protocol_version"}
_FOR_THE_DRIVER = {
    *_TLS_DETAILS,
    *("host", "port", "dbname", "database", "user", "password", "passfile", "service"),
    *("sslmode", "sslnegotiation", "krbsrvname", "gsslib"),
}
# What a service decides for itself, and hints to other clients. None bears on security.
_IGNORED = {
    *("target_session_attrs", "load_balance_hosts", "client_encoding", "fallback_application_name"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "sslcompression", "sslsni"),
    *("pgbouncer", "schema", "connection_limit", "pool_timeout", "socket_timeout", "supa"),
    *("statement_cache_size", "prepared_statement_cache_size", "pool_mode", "currentSchema"),
}
_HOST = re.compile(r"(?:\[[^]]+\]|[^:]+)(?::(\d{0,5}))?")
# In `options`: `-c name=value` or `--name=value`. A backslash protects a space.
_SETTING = re.compile(r"(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)")
_UNREADABLE = (
    "it must look like postgresql://user:password@host:5432/name, "
    "with any / ? # [ ] or % in the password percent-encoded"
)


@dataclass(frozen=True)
class Server:
    """One host of a URL, and how to talk to it."""

    address: str
    dsn: str = field(repr=False)
    # Whether its certificate is checked against this machine's public authorities.
    is_public: bool
    connect_seconds: int | None
    # What a provider's proxy routes by, such as Neon's `endpoint=`. It must come at start-up.
    routing: str
    # Any option that is not known here. Postgres applies it, or refuses it by name.
    settings: dict[str, str] = field(repr=False)


def unusable(reason: object) -> SetupError:
    return SetupError(f"BIDPROOF_DATABASE_URL cannot be used: {reason}")


def servers_of(url: str) -> list[Server]:
    parts, options = _split(url)
    is_public = _settle_tls(options)
    for name in _FILES:
        if name in options and not os.access(options[name], os.R_OK):
            raise unusable(f"its {name}, {options[name]}, cannot be read")
    seconds = options.pop("connect_timeout", "0")
    if not seconds.isdecimal():
        raise unusable("its connect_timeout must be a whole number of seconds")
    words = options.pop("options", "")
    settings = {
        name.replace("-", "_"): re.sub(r"\\(.)", r"\1", value)
        for name, value in _SETTING.findall(words)
    }
    settings |= {k: v for k, v in options.items() if k not in _FOR_THE_DRIVER | _IGNORED}
    routing = _SETTING.sub("", words).strip()

    login, _, _ = parts.netloc.rpartition("@")
    shared = {name: value for name, value in options.items() if name in _FOR_THE_DRIVER}
    servers = []
    for host, query in _hosts(parts, shared):
        dsn = f"postgresql://{login.replace('@', '%40')}@{host}{parts.path}?{urlencode(query)}"
        address = host or query.get("host", "its default address")
        servers.append(Server(address, dsn, is_public, int(seconds) or None, routing, settings))
    return servers


def _split(url: str) -> tuple[SplitResult, dict[str, str]]:
    try:
        parts = urlsplit(url.strip())
        options = dict(parse_qsl(parts.query, strict_parsing=True))
    except ValueError:
        raise unusable(_UNREADABLE) from None
    # Such an @ ends a password that was cut short, and whose pieces an error would show.
    has_stray_at = "@" in "".join([parts.path, parts.fragment, *options])
    if parts.scheme not in ("postgresql", "postgres") or has_stray_at:
        raise unusable(_UNREADABLE)
    return parts, options


def _hosts(parts: SplitResult, options: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    """Each host with the options for it. They are named before the path, or else in `host`."""
    if named := parts.netloc.rpartition("@")[2]:
        for host in named.split(","):
            if not (valid := _HOST.fullmatch(host)) or int(valid[1] or 0) >= 2**16:
                raise unusable(_UNREADABLE)
        return [(host, options) for host in named.split(",")]
    if "host" not in options:
        return [("", options)]
    hosts, ports = options["host"].split(","), options.get("port", "").split(",")
    if len(ports) not in (1, len(hosts)):
        raise unusable("it must name one port, or one for each host")
    return [
        ("", options | {"host": host, "port": ports[place % len(ports)]})
        for place, host in enumerate(hosts)
    ]


def _settle_tls(options: dict[str, str]) -> bool:
    """Put the options on TLS in asyncpg's terms. Return whether public authorities are trusted."""
    if mode := options.pop("ssl", None):
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(mode, mode))
    if options.pop("gssencmode", "disable") not in ("disable", "prefer"):
        raise unusable("GSSAPI encryption is not supported. Use sslmode=verify-full")
    binding = options.pop("channel_binding", "prefer")
    if binding not in ("disable", "prefer", "require"):
        raise unusable("its channel_binding must be disable, prefer or require")

    authority = options.get("sslrootcert") or _usual_authority()
    # Channel binding keeps out a server in the middle. asyncpg has none, but so does verify-full.
    if binding == "require" or authority == "system":
        options["sslmode"] = "verify-full"
    if options.get("sslmode") != "verify-full" or authority not in (None, "system"):
        return False
    options.pop("sslrootcert", None)
    if details := _TLS_DETAILS & options.keys():
        raise unusable(f"with {min(details)}, it must name the authority's file in sslrootcert")
    return True


def _usual_authority() -> str | None:
    """Where every Postgres client looks when the URL names none."""
    file = os.path.expanduser("~/.postgresql/root.crt")  # noqa: PTH111 (there may be no home)
    return os.environ.get("PGSSLROOTCERT") or (file if os.access(file, os.R_OK) else None)
