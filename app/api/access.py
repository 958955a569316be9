"""Decides who may call: anyone with a key, or, where no key is set, only this machine."""

import hashlib
import hmac
import re
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.lane import route_path
from app.api.problems import problem
from app.errors import SegueError

_PUBLIC = frozenset({"/", "/docs", "/openapi.json", "/health/live", "/health/ready"})
_READS = frozenset({"GET", "HEAD", "OPTIONS"})
_HOST = re.compile(rb"(?:\[([0-9a-fA-F:.]+)\]|([^:]+))(?::\d*)?")


class Access:
    def __init__(self, app: ASGIApp, keys: Sequence[str]) -> None:
        self._app = app
        self._digests = [_digest(key.encode(errors="surrogateescape")) for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                if self._digests:
                    self._require_key(scope)
                else:
                    _require_local(scope)
            except SegueError as refusal:
                await problem(refusal)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _require_key(self, scope: Scope) -> None:
        if route_path(scope) in _PUBLIC:
            return
        given = _digest(dict(scope["headers"]).get(b"x-api-key", b"").strip())
        # A sum compares every key, where `any` would reveal which one matched.
        if not sum(hmac.compare_digest(given, digest) for digest in self._digests):
            raise SegueError("Send a valid key in the X-API-Key header.", 401)


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not reveal a key's."""
    return hashlib.sha256(key).digest()


def _require_local(scope: Scope) -> None:
    server = scope.get("server")
    if not server or not _is_loopback(server[0]):
        raise SegueError("Without SEGUE_API_KEY, Segue answers only on a loopback address.", 403)
    headers = dict(scope["headers"])
    host = headers.get(b"host", b"localhost")
    # A web page can point its own name at 127.0.0.1, but it cannot change the Host it sends.
    if not _names_loopback(host):
        raise SegueError("Without SEGUE_API_KEY, the Host must be localhost or its address.", 403)
    if scope["method"] not in _READS and _is_cross_site(headers, host):
        raise SegueError("Without SEGUE_API_KEY, pages of other sites may not send requests.", 403)


def _is_cross_site(headers: dict[bytes, bytes], host: bytes) -> bool:
    if headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin"):
        return True
    origin = headers.get(b"origin")
    return origin is not None and origin.lower().partition(b"://")[2] != host.lower()


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    match = _HOST.fullmatch(host)
    return match is not None and _is_loopback((match[1] or match[2]).decode("latin-1"))


@lru_cache(maxsize=64)
def _is_loopback(name: str) -> bool:
    try:
        address = ip_address(name)
    except ValueError:
        return name.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
