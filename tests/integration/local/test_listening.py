"""The options of `dev --listen`, on a pretended network."""

import errno
import ipaddress
import socket
from datetime import timedelta

import pytest
from cryptography import x509

from bidproof.errors import BidproofError, SetupError
from bidproof.transport.settings import DeploymentDir
from bidproof_deploy import certificates, deployment
from bidproof_local import listening, ports
from bidproof_local.joining import what_has_changed
from bidproof_local.listening import Listening
from bidproof_local.nats_server import NatsServer

NAMES = {"box.lan": ["127.0.1.1", "fd00::20", "192.0.2.9", "192.0.2.20"], "far.lan": ["192.0.2.9"]}
OURS = {"127.0.1.1", "192.0.2.20", "fd00::20", "0.0.0.0", "::"}


@pytest.fixture(autouse=True)
def taken_ports(monkeypatch):
    taken = set()

    def resolve(host, *_, **__):
        try:
            return [
                (0, 0, 0, "", (ip, 0)) for ip in NAMES.get(host) or [ipaddress.ip_address(host)]
            ]
        except ValueError:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None

    def try_port(ip, port):
        if ip not in OURS or port in taken:
            raise OSError(errno.EADDRINUSE if ip in OURS else errno.EADDRNOTAVAIL, "")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for module in (listening, ports):
        monkeypatch.setattr(module, "try_port", try_port)
    return taken


@pytest.fixture
def home(tmp_path):
    home = DeploymentDir(tmp_path)
    deployment.init(home)
    (tmp_path / "nats").mkdir()
    return home


def chosen(home, options, usual_port=20000):
    listen, *public_names = options.split()
    return Listening.from_options(listen, public_names).with_port(home, usual_port)


def certificate(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


@pytest.mark.parametrize(
    ("options", "ip", "public", "local"),
    [
        ("Box.lan.", "192.0.2.20", "box.lan:20000", "192.0.2.20:20000"),
        ("192.0.2.20:4222 far.lan", "192.0.2.20", "far.lan:4222", "192.0.2.20:4222"),
        ("fd00::20", "fd00::20", "[fd00::20]:20000", "[fd00::20]:20000"),
        ("0.0.0.0 box.lan", "0.0.0.0", "box.lan:20000", "127.0.0.1:20000"),
        ("[::]:4222 fd00::20", "::", "[fd00::20]:4222", "[::1]:4222"),
    ],
)
def test_the_bus_takes_only_tls_and_is_certified_for_both_of_its_urls(
    home, options, ip, public, local
):
    where = chosen(home, options)
    server = NatsServer(home, where.port, where)

    assert f"--addr {ip} --tls " in " ".join(server.options)
    assert (where.public_url, server.url) == (f"tls://{public}", f"tls://{local}")
    names = certificate(home.path / "nats/server.pem").extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    hosts = {url.rpartition(":")[0].strip("[]") for url in (public, local)}
    assert hosts <= {str(name.value) for name in names.value}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("192.0.2.9", "does not have the address 192.0.2.9"),
        ("far.lan", "--listen ADDRESS --public-name far.lan"),
        ("nowhere.lan", "cannot resolve"),
        ("0.0.0.0", "Add --public-name"),
        ("box.lan 0.0.0.0", "that others connect to"),
        ("box.lan far.lan:4222", "without a port"),
        *(
            (wrong, "give a name or an address of this machine")
            for wrong in ("4222", ":4222", "box.lan:0", "box.lan:70000", "tls://box.lan", "a..b")
        ),
    ],
)
def test_a_wrong_address_is_refused_with_what_to_do(home, options, complaint):
    with pytest.raises(BidproofError, match=complaint):
        chosen(home, options)


def test_a_port_that_others_know_changes_only_on_request(home, taken_ports):
    first = chosen(home, "box.lan")
    first.keep(home)
    assert chosen(home, "box.lan", usual_port=20001) == first
    assert what_has_changed(home, first, chosen(home, "box.lan far.lan")) == []
    assert "Start with --listen box.lan " in what_has_changed(home, first, None)[0]

    taken_ports.add(first.port)
    with pytest.raises(SetupError, match="20000: it is in use"):
        chosen(home, "box.lan")
    [remark] = what_has_changed(home, first, chosen(home, "box.lan:4222"))
    assert "need BIDPROOF_NATS_URL=tls://box.lan:4222" in remark


def test_an_authority_near_its_end_is_renewed_and_old_copies_still_hold(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "_AUTHORITY_LIFE", timedelta(days=30))
        old = certificates.CertificateAuthority.of(home).certificate

    NatsServer(home, 20000, chosen(home, "box.lan"))

    server = certificate(home.path / "nats/server.pem")
    server.verify_directly_issued_by(old)
    assert certificate(home.ca_file).not_valid_after_utc > server.not_valid_after_utc
