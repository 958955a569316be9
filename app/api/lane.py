"""Serves the routes that take a JSON body, ahead of FastAPI.

FastAPI's routing and dependencies would add a quarter to the cost of a recommendation, and its
body parser answers some bad input with a 500. It still declares these routes, for OpenAPI.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import problem
from app.api.service import Service
from app.errors import SegueError
from app.schema import describe

Endpoint = Callable[[Any, Service], Awaitable[Response]]
Posts = Mapping[str, tuple[type[BaseModel], Endpoint]]

LARGEST_BODY = 2 * 1024 * 1024
_SMALL_BODY = 16 * 1024


def route_path(scope: Scope) -> str:
    """The path without the prefix that a proxy mounts the application under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class Lane:
    def __init__(self, app: ASGIApp, service: Service, posts: Posts) -> None:
        self._app = app
        self._service = service
        self._posts = posts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._posts.get(route_path(scope)) if scope.get("method") == "POST" else None
        if route is None:
            await self._app(scope, receive, send)
            return
        model, endpoint = route
        try:
            body = await _read(scope, receive)
            parsed = await self._service.executor.run(
                lambda: _parse(body, model), cheap=len(body) <= _SMALL_BODY
            )
            response = await endpoint(parsed, self._service)
        except ClientDisconnect:
            return
        except SegueError as error:
            response = problem(error)
        except Exception as error:
            await problem(error)(scope, receive, send)
            raise
        await response(scope, receive, send)


async def _read(scope: Scope, receive: Receive) -> bytearray:
    for name, value in scope["headers"]:
        if name == b"content-length":
            _check_size(int(value))
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return body
    raise ClientDisconnect


def _check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise SegueError(f"The body is larger than {LARGEST_BODY >> 20} MiB.", 413)


def _parse(body: bytearray, model: type[BaseModel]) -> BaseModel:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise SegueError(describe(error, model)) from None
