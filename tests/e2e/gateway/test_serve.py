import re
import socket

import httpx2 as httpx
from support.gateway import bearing


def url_of(dev):
    return re.search(r"http://127\.0\.0\.1:\d+", dev.stdout)[0]


def test_dev_serves_http_to_whoever_holds_a_token_until_it_is_revoked(user):
    dev = user.bidproof("dev").ready()
    token = user.bidproof("token", "--expires", "1h").exits(0).stdout.strip()
    with httpx.Client(base_url=url_of(dev), headers=bearing(token), trust_env=False) as http:
        assert http.post("/api/tasks", json={"capability": "double"}).status_code == 201

        gateway = dev.children()["gateway"]
        with http.stream("GET", "/api/events"):
            gateway.terminate()
            dev.until(lambda: dev.children().get("gateway", gateway) != gateway)
        log = user.home / "logs/gateway.log"
        dev.until(lambda: log.read_text().count("gateway_listening") == 2)
        assert "Traceback" not in log.read_text()
        assert len(http.get("/api/tasks").json()["tasks"]) == 1

        [listed] = user.bidproof("token", "--list", "--json").exits(0).lines
        assert listed["principal"] == "admin"
        user.bidproof("token", "--revoke", listed["id"]).exits(0)
        assert http.get("/api/tasks").status_code == 401

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        refused = user.bidproof("serve", "gateway", BIDPROOF_GATEWAY_PORT=port).exits(2)
    assert f"cannot listen on 127.0.0.1, port {port}" in refused.stderr
