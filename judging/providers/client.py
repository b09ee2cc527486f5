"""The one place where the site sends a request to a model."""

import ssl
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import httpx2
import orjson

from judging.providers import provider_named
from judging.providers.base import CallError, Endpoint, Json, Query, Remedy, Reply
from judging.providers.errors import MAX_MESSAGE, classify

HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "potato-site"}
CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 16 * 2**20
HIDDEN_KEY = b"[key]"
# Local servers are given placeholders such as "EMPTY" or "x", which a reply may well contain.
MIN_SECRET_LENGTH = 8


@cache
def tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class Client:
    """Safe to share between threads. Each gets a pool of its own, as one large pool is slow to search."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.provider = provider_named(endpoint.provider)
        self.base_url = (endpoint.base_url or self.provider.default_url).rstrip("/")
        self.tls = tls()
        self.pools: dict[int, httpx2.HTTPTransport] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for pool in list(self.pools.values()):
            pool.close()

    def send(self, query: Query) -> Reply:
        """Make one call, with no retry. Raises `CallError`."""
        body = self.provider.body(self.endpoint, self.supported(query)) | dict(self.endpoint.extra_body)
        try:
            return self.provider.read(self.provider.exchange(self.endpoint, body, self.post))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            message = f"The server's reply is not in the form that {self.provider.title} uses."
            raise CallError(Remedy.RETRY, message) from error
        except CallError as error:
            error.args = (str(error)[:MAX_MESSAGE],)
            raise

    def supported(self, query: Query) -> Query:
        omit = self.endpoint.omit
        if not omit:
            return query
        return replace(
            query,
            temperature=None if "temperature" in omit else query.temperature,
            logprobs=query.logprobs and "logprobs" not in omit,
            json_schema=None if "json_schema" in omit else query.json_schema,
        )

    def post(self, body: Json) -> Any:
        try:
            with closing(self.pool().handle_request(self.request(body))) as response:
                content = self.receive(response)
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError, UnicodeError):
            # The library's own message could quote the header that holds the key.
            raise CallError(Remedy.STOP, "The connection's address or key is malformed.") from None
        except httpx2.TimeoutException as error:
            raise self.timed_out() from error
        except httpx2.HTTPError as error:
            raise CallError(Remedy.RETRY, f"The model's server could not be reached: {error}") from error
        try:
            answer = orjson.loads(content)
        except orjson.JSONDecodeError:
            answer = content.decode(errors="replace")
        if response.status_code != 200 or (isinstance(answer, dict) and answer.get("error")):
            raise classify(response.status_code, response.headers, answer)
        return answer

    def receive(self, response: httpx2.Response) -> bytes:
        content, deadline = bytearray(), time.monotonic() + self.endpoint.timeout
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise CallError(Remedy.SKIP, f"The reply is larger than {MAX_REPLY_BYTES >> 20} MB.")
            if time.monotonic() > deadline:
                raise self.timed_out()
        key = self.endpoint.api_key.encode()
        return bytes(content.replace(key, HIDDEN_KEY) if len(key) >= MIN_SECRET_LENGTH else content)

    def timed_out(self) -> CallError:
        return CallError(Remedy.RETRY, f"No reply within {self.endpoint.timeout:g} seconds (`timeout`).")

    def pool(self) -> httpx2.HTTPTransport:
        """A bare transport costs half the CPU of a client, and never follows a redirect with our key."""
        thread = threading.get_ident()
        if thread not in self.pools:
            self.pools[thread] = httpx2.HTTPTransport(verify=self.tls, proxy=self.proxy)
        return self.pools[thread]

    @cached_property
    def url(self) -> httpx2.URL:
        return httpx2.URL(self.provider.url(self.base_url))

    @cached_property
    def proxy(self) -> str | None:
        proxies = {} if proxy_bypass(self.url.netloc.decode()) else getproxies()
        address = proxies.get(self.url.scheme) or proxies.get("all")
        return address if not address or "://" in address else f"http://{address}"

    def request(self, body: Json) -> httpx2.Request:
        headers = {**HEADERS, **self.provider.headers(self.endpoint)}
        timeout = {"connect": CONNECT_SECONDS, "read": self.endpoint.timeout, "write": self.endpoint.timeout}
        return httpx2.Request(
            "POST", self.url, headers=headers, content=orjson.dumps(body), extensions={"timeout": timeout}
        )
