"""OpenID Connect through a real site, against an identity provider of the test's own on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.site import running


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        here = f"http://127.0.0.1:{self.server.server_port}"
        endpoints = {f"{name}_endpoint": f"{here}/{name}" for name in ("authorization", "token", "userinfo")}
        self.reply(
            {"sub": "42", "preferred_username": "visitor"}
            if self.path == "/userinfo"
            else {"issuer": here, **endpoints}
        )

    def do_POST(self):
        self.server.exchanged = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.reply({"access_token": "token", "token_type": "Bearer"})

    def reply(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


def test_signing_in_makes_an_account_in_no_project(tmp_path):
    provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
    oidc = {"URL": f"http://127.0.0.1:{provider.server_port}", "CLIENT_ID": "site", "SECRET": "secret"}
    environment = {f"POTATO_OIDC_{name}": value for name, value in oidc.items()}
    with (
        provider,
        running(tmp_path, **environment) as site,
        httpx.Client(base_url=site.url, trust_env=False) as browser,
    ):
        site.serve("serve", "--no-worker")
        assert "Single sign-on" in browser.get("/accounts/login/").text
        sent_to = browser.post(
            "/accounts/oidc/sso/login/", data={"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        )
        asked = dict(parse_qsl(urlsplit(sent_to.headers["Location"]).query))
        home = browser.get(
            asked["redirect_uri"], params={"code": "c", "state": asked["state"]}, follow_redirects=True
        )
        assert (home.url.path, "visitor" in home.text) == ("/", True)
        assert "code_verifier" in provider.exchanged
        assert browser.get("/admin/").status_code != 200
        provider.shutdown()
