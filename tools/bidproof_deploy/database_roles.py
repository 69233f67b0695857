"""A role and a password for each service, and the files that set Postgres up to match."""

import base64
import hashlib
import hmac
import secrets
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bidproof.protocol.credentials import write_secret
from bidproof.runtime.config import SERVICES, ServiceFolder
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy.certificates import CertificateAuthority
from bidproof_deploy.deployment import address

DATABASE = "bidproof"
_SCRAM_ITERATIONS = 4096

_HBA = f"""\
# Services come over TLS, with a password. The superuser has none, and comes from this machine.
local    all       postgres       peer
hostssl  {DATABASE}  all       all  scram-sha-256
"""

_ROLES = f"""\
-- Run as a superuser, in the database {DATABASE}. Running it again is harmless.
REVOKE ALL ON DATABASE {DATABASE} FROM PUBLIC;
"""

_ROLE = """
DO $$ BEGIN IF to_regrole('{role}') IS NULL THEN CREATE ROLE {role}; END IF; END $$;
ALTER ROLE {role} LOGIN PASSWORD '{verifier}';
GRANT CONNECT ON DATABASE {database} TO {role};
CREATE SCHEMA IF NOT EXISTS {role} AUTHORIZATION {role};
"""


def write_roles(home: DeploymentDir, host: str, port: int, ca: CertificateAuthority) -> Path:
    """Give each service its URL, keeping a password that it has. Return the server's folder."""
    script = _ROLES
    options = f"sslmode=verify-full&sslrootcert={quote(str(home.ca_file))}"
    for service in SERVICES:
        role, url_file = f"bidproof_{service}", ServiceFolder(home.of_service(service)).database_url
        password = _password_in(url_file) or secrets.token_hex(24)
        url = f"postgresql://{role}:{password}@{address(host, port)}/{DATABASE}?{options}"
        write_secret(url_file, f"{url}\n")
        script += _ROLE.format(role=role, verifier=_scram(password), database=DATABASE)

    folder = home.path / "database"
    folder.mkdir(0o700, exist_ok=True)
    write_secret(folder / "roles.sql", script)
    write_secret(folder / "pg_hba.conf", _HBA)
    ca.issue(folder, [host])
    return folder


def _password_in(url_file: Path) -> str | None:
    return urlsplit(url_file.read_text().strip()).password if url_file.exists() else None


def _scram(password: str) -> str:
    """What Postgres stores in place of a password (RFC 5803), so that its folder holds none."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", unquote(password).encode(), salt, _SCRAM_ITERATIONS)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    parts = (base64.b64encode(part).decode() for part in (salt, stored_key, server_key))
    return "SCRAM-SHA-256${}:{}${}:{}".format(_SCRAM_ITERATIONS, *parts)
