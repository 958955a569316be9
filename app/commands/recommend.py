"""`segue recommend`: the answer of POST /recommend, in the terminal."""

import asyncio
import json
import sys
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from app.api.requests import RecommendRequest
from app.api.responses import IgnoredInput, NamedItem, Recommended, RecommendResponse
from app.api.service import Service
from app.commands.terminal import plain
from app.errors import SegueError, shown
from app.schema import describe
from app.settings import Settings


def recommend(models: Path, as_json: bool = False, **options: Any) -> None:
    """`options` are the request's fields, as the command line gives them."""
    request = _request({name: value for name, value in options.items() if value is not None})
    settings = Settings.read().model_copy(update={"models": models})
    answer = asyncio.run(_answer(request, settings))
    if as_json:
        # Escaped to ASCII, since JSON may hold raw C1 characters, on which terminals act.
        print(json.dumps(json.loads(answer), indent=2))
        return
    text = "\n".join(map(plain, _lines(RecommendResponse.model_validate_json(answer))))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def _request(fields: dict[str, Any]) -> RecommendRequest:
    for name in fields.keys() & {"filter", "max_per"}:
        try:
            fields[name] = orjson.loads(fields[name])
        except orjson.JSONDecodeError as error:
            raise SegueError(f"--{name.replace('_', '-')} is not JSON: {error}.") from None
    for name in fields.keys() & {"likes", "dislikes"}:
        fields[name] = [_mention(text) for text in fields[name]]
    if "attributes" in fields:
        fields["attributes"] = _attributes(fields["attributes"])
    try:
        return RecommendRequest.model_validate(fields)
    except ValidationError as error:
        raise SegueError(describe(error, RecommendRequest)) from None


def _attributes(pairs: list[str]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise SegueError(f"--attribute takes NAME=VALUE, not {shown(pair)}.")
        values.setdefault(name, []).append(value)
    return {name: given if len(given) > 1 else given[0] for name, given in values.items()}


def _mention(text: str) -> object:
    try:
        return orjson.loads(text) if text.startswith("{") else text
    except orjson.JSONDecodeError:
        return text


async def _answer(request: RecommendRequest, settings: Settings) -> bytes:
    async with aclosing(Service(settings)) as service:
        if request.user_id is not None:
            service.store.open()
        return await service.recommend(request)


def _lines(answer: RecommendResponse) -> Iterator[str]:
    if not answer.items:
        yield "No item fits this request."
    elif answer.strategy == "popular":
        yield "Nothing usable was known, so these are popular items."
    for rank, item in enumerate(answer.items, 1):
        yield f"{rank:>3}. {_heading(item)}"
        if item.because:
            yield f"     because you liked {', '.join(map(_name, item.because))}"
    yield from map(_ignored, answer.ignored)
    if answer.degraded:
        yield f"Answered without: {', '.join(answer.degraded)}."


def _heading(item: Recommended) -> str:
    year, creators = item.attributes.get("year"), item.attributes.get("creators")
    dated = f" ({year})" if year else ""
    credited = f", by {', '.join(creators)}" if creators else ""
    return f"{item.title or item.id}{dated}{credited}  [id {item.id}]"


def _name(item: NamedItem) -> str:
    return (item.title or f"{item.domain} {item.id}") + (f" ({item.year})" if item.year else "")


def _ignored(entry: IgnoredInput) -> str:
    given = entry.input if isinstance(entry.input, str) else entry.input.title or entry.input.id
    hint = f" Did you mean {' or '.join(map(_name, entry.suggestions))}?"
    return (
        f'Ignored "{given}": {entry.reason.replace("_", " ")}.{hint if entry.suggestions else ""}'
    )
