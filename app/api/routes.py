"""The routes. Each translates and delegates."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response, Security
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.security import APIKeyHeader
from starlette.convertors import PathConvertor, register_url_convertor

from app.api import examples, problems
from app.api.lane import Routes
from app.api.requests import EventBatch, RecommendRequest, ScoreRequest, UserInput, user_in_path
from app.api.responses import (
    Accepted,
    BundleSummary,
    Card,
    ItemDetails,
    Liveness,
    Matches,
    Problem,
    Readiness,
    RecommendResponse,
    ScoreResponse,
    User,
    UserAttributes,
)
from app.api.service import Service
from app.engine.query import MOST_RESULTS
from app.errors import SegueError, shown


class _IdConvertor(PathConvertor):
    # Starlette's `path` stops at a line break, and would take "a\n" for "a".
    regex = "(?s:.*)"


register_url_convertor("id", _IdConvertor())
_USER = "/users/{id:id}"


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


State = Annotated[Service, Depends(_service)]

_PROBLEM: dict[str, Any] = {
    "description": "A problem document, whose `detail` says what to mend.",
    "content": {problems.MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}
# Only for OpenAPI: `Access` has checked the key before a request gets here.
_KEY = Security(APIKeyHeader(name="X-API-Key", auto_error=False))

guarded = APIRouter(dependencies=[_KEY], responses={"4XX": _PROBLEM, "5XX": _PROBLEM})
public = APIRouter()


@guarded.post(
    "/recommend",
    response_model=RecommendResponse,
    responses={200: {"content": {"application/json": {"example": examples.RECOMMENDATION}}}},
)
async def recommend(
    body: Annotated[RecommendRequest, Body(openapi_examples=examples.RECOMMEND)], service: State
) -> Response:
    """Rank a domain's items for some likes, some words, a stored user, or all three."""
    return Response(await service.recommend(body), media_type="application/json")


@guarded.post(
    "/score",
    response_model=ScoreResponse,
    responses={200: {"content": {"application/json": {"example": examples.SCORES}}}},
)
async def score(
    body: Annotated[ScoreRequest, Body(openapi_examples=examples.SCORE)], service: State
) -> Response:
    """Score given items, known or new, for one user, and say what drove each score."""
    return Response(await service.score(body), media_type="application/json")


@guarded.post("/events", response_model=Accepted)
async def record_events(
    body: Annotated[EventBatch, Body(openapi_examples=examples.EVENTS)], service: State
) -> Response:
    """Add to users' histories. The next request reflects them, on any worker."""
    await service.record(body.events)
    return JSONResponse({"accepted": len(body.events)})


@guarded.put(_USER, response_model=UserAttributes)
async def set_attributes(
    body: Annotated[UserInput, Body(openapi_examples=examples.USER)], service: State, id: str
) -> Response:
    """Replace a user's attributes. The next request reflects them, on any worker."""
    await service.set_attributes(user_in_path(id), body.attributes)
    return JSONResponse({"user_id": id, "attributes": body.attributes})


WITH_BODY: Routes = {
    ("POST", "/recommend"): (RecommendRequest, recommend),
    ("POST", "/score"): (ScoreRequest, score),
    ("POST", "/events"): (EventBatch, record_events),
    ("PUT", _USER): (UserInput, set_attributes),
}


@guarded.get(_USER, response_model=User)
async def get_user(id: str, service: State) -> Response:
    """A user's attributes and events, as stored."""
    log = await service.store.log(user_in_path(id))
    if not log.revision:
        raise SegueError(f"There is no user {shown(id)}.", 404)
    body = await service.executor.run(lambda: User.of(id, log).model_dump_json())
    return Response(body, media_type="application/json")


@guarded.get("/models")
async def describe_bundle(service: State) -> BundleSummary:
    """The bundle being served: its domains, signals, weights and held-out quality."""
    return BundleSummary.of(service.bundle)


@guarded.get("/items/{domain}")
async def search_titles(
    domain: str,
    q: Annotated[str, Query(max_length=1_000, description="A title, in part or with a typo.")],
    service: State,
    k: Annotated[int, Query(ge=1, le=MOST_RESULTS)] = 10,
) -> Matches:
    """Find items by title, best match first."""
    items = service.bundle.catalog[domain]
    rows = await service.executor.run(lambda: items.titles.search(q, k))
    return Matches(items=[Card.model_validate_json(items.cards[row]) for row in rows])


@guarded.get("/items/{domain}/{id:id}")
async def get_item(domain: str, id: str, service: State) -> ItemDetails:
    """One item, with its description."""
    items = service.bundle.catalog[domain]
    if id not in items.row_of:
        raise SegueError(f"There is no item {shown(id)} in {domain}.", 404)
    return ItemDetails(**items.item(items.row_of[id]))


@public.get("/health/live")
async def live() -> Liveness:
    """The worker is running."""
    return Liveness()


@public.get("/health/ready")
async def ready(service: State) -> Readiness:
    """The worker can recommend. It stays ready without its profile store, and says so."""
    degraded = await service.degraded()
    return Readiness(model_version=service.bundle.manifest.version, degraded=list(degraded))


@public.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")
