"""Takes every request: checks its key, its size and the load, has it answered, and counts it.

It calls the routes that take JSON itself. FastAPI's routing and dependencies would add a quarter
to the cost of a recommendation, and its body parser answers some bad input with a 500.
"""

import asyncio
import logging
import time
from functools import partial

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import Access, check_anonymous
from app.api.bodies import LARGEST_BODY, LARGEST_FORM, Body, declared_size
from app.api.logs import REQUEST_ID, Journal, new_request_id
from app.api.overload import Load, OverloadedError
from app.api.problems import problem
from app.api.routing import Role, Route, Routes, escaped_path
from app.api.service import Service
from app.errors import SegueError
from app.profiles.store import StoreUnavailableError

_WATCHING = frozenset({"/health/live", "/health/ready", "/metrics"})
_UNANSWERED = 499
_JSON = (b"content-type", b"application/json")
_log = logging.getLogger("segue.api")


class _Reply:
    """Sends an answer with its request's id, and remembers the status."""

    __slots__ = ("_id", "_send", "status")

    def __init__(self, send: Send, request_id: str) -> None:
        self._send = send
        self._id = (b"x-request-id", request_id.encode())
        self.status = _UNANSWERED

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), self._id]
        await self._send(message)

    async def json(self, content: bytes) -> None:
        self.status = 200
        headers = [(b"content-length", b"%d" % len(content)), _JSON, self._id]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": content})


class Gate:
    def __init__(
        self,
        api: ASGIApp,
        routes: Routes,
        service: Service,
        access: Access,
        journal: Journal | None,
    ) -> None:
        self._api = api
        self._routes = routes
        self._service = service
        self._access = access
        self._journal = journal
        self._load = Load()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        began, request_id = time.perf_counter(), new_request_id()
        REQUEST_ID.set(request_id)
        reply, headers = _Reply(send, request_id), dict(scope["headers"])
        path, method, name = escaped_path(scope), "other", "other"
        refusal, shed = None, False
        try:
            route = self._routes.find(scope["method"], path)
            if isinstance(route, HTTPException):
                self._access.check(scope, headers, Role.READ)
                raise route
            method, name = scope["method"], route.name
            role = self._access.check(scope, headers, route.role)
            if name in _WATCHING:
                await self._api(scope, receive, reply)
            else:
                await self._serve(route, role, path, headers, scope, receive, reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            self._note(error)
            refusal, shed = problem(error), isinstance(error, OverloadedError)
        # Outside the handler, whose traceback holds the body.
        if shed:
            await self._load.pace_refusal(declared_size(headers))
        if refusal and reply.status == _UNANSWERED:
            await refusal(scope, receive, reply)
        seconds = time.perf_counter() - began
        self._service.metrics.request(method, name, reply.status, seconds)
        if self._journal and (name not in _WATCHING or reply.status != 200):
            self._journal.request(request_id, method, name, reply.status, seconds)

    async def _serve(
        self,
        route: Route,
        role: Role,
        path: str,
        headers: dict[bytes, bytes],
        scope: Scope,
        receive: Receive,
        reply: _Reply,
    ) -> None:
        body, service = Body(self._load), self._service
        try:
            largest = LARGEST_FORM if path == "/recommend/upload" else LARGEST_BODY
            await body.read(receive, declared_size(headers), largest)
            self._load.enter()
            try:
                if route.body is None:
                    await self._api(scope, body.replay(receive), reply)
                    return
                parsed = await service.executor.run(partial(body.parse, route.body), body.cost)
                if role is Role.READ:
                    check_anonymous(parsed)
                answer = await route.endpoint(parsed, service, **route.parameters(path))
            finally:
                self._load.leave()
        finally:
            body.release()
        # The requests that are ready are computed first. Each write may have to wake the reader,
        # and between computations that costs an eighth of a worker's time.
        await asyncio.sleep(0)
        await reply.json(answer)

    def _note(self, error: Exception) -> None:
        if isinstance(error, OverloadedError):
            self._service.metrics.shed.inc()
        elif isinstance(error, StoreUnavailableError):
            self._service.metrics.store_errors.inc()
        elif not isinstance(error, SegueError | HTTPException | RequestValidationError):
            _log.error("A request failed.", exc_info=error)
