"""Puts the HTTP application together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp

from app.api import problems, routes
from app.api.access import Access
from app.api.executor import use_one_thread
from app.api.lane import Lane
from app.api.service import Service
from app.settings import Settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Loads the bundle and opens the store at once, so that a fault is a plain SegueError."""
    settings = settings or Settings.read()
    service = Service(settings)
    service.store.open()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        use_one_thread()
        async with aclosing(service):
            yield

    api = FastAPI(
        title="Segue",
        summary="What a user will like in a domain where they have no history, and why.",
        version=version("segue"),
        lifespan=lifespan,
        redoc_url=None,
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.handle),
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.service = service
    api.include_router(routes.guarded)
    api.include_router(routes.public)
    return Access(Lane(api, service, routes.WITH_BODY), settings.api_keys)
