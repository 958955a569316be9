"""Serves the routes that take a JSON body, ahead of FastAPI.

FastAPI's routing and dependencies would add a quarter to the cost of a recommendation, and its
body parser answers some bad input with a 500. It still declares these routes, for OpenAPI.
"""

from collections.abc import Awaitable, Callable, Mapping

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import problem
from app.api.service import Service
from app.errors import SegueError
from app.schema import describe

Endpoint = Callable[..., Awaitable[Response]]
"""Takes the body, the service and, by name, the path's parameters."""
Routes = Mapping[tuple[str, str], tuple[type[BaseModel], Endpoint]]
"""By method and path."""

LARGEST_BODY = 2 * 1024 * 1024
_SMALL_BODY = 16 * 1024


def route_path(scope: Scope) -> str:
    """The path without the prefix that a proxy mounts the application under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class Lane:
    def __init__(self, app: ASGIApp, service: Service, routes: Routes) -> None:
        self._app = app
        self._service = service
        self._routes = [
            (method, compile_path(path)[0], *route) for (method, path), route in routes.items()
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for method, path, model, endpoint in self._routes:
            if method == scope.get("method") and (match := path.fullmatch(route_path(scope))):
                await self._serve(model, endpoint, match.groupdict(), scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _serve(
        self,
        model: type[BaseModel],
        endpoint: Endpoint,
        parameters: Mapping[str, str],
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        try:
            body = await _read(scope, receive)
            parsed = await self._service.executor.run(
                lambda: _parse(body, model), cheap=len(body) <= _SMALL_BODY
            )
            response = await endpoint(parsed, self._service, **parameters)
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
