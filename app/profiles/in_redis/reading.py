"""Reads histories from Redis, and finds its users."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import closing
from typing import Any

import orjson

from app.profiles.distinct import Distinct
from app.profiles.in_redis import scripts
from app.profiles.in_redis.link import BULK_SECONDS, Link
from app.profiles.in_redis.scripts import key_of, keys_of
from app.profiles.records import Log, Packed

Run = Callable[..., Awaitable[Any]]

_USERS_IN_A_BATCH = 200
_USERS_IN_A_CALL = 25


async def log(
    run: Run, key: str, events: bytes | None, attributes: bytes | None, revision: bytes | None
) -> Log:
    rows = await _in_pages(run, key) if events is None else orjson.loads(b"[%s]" % events)
    return Log.of(rows, attributes, int(revision or 0))


async def _in_pages(run: Run, key: str) -> list[Any]:
    """A long history. It may be newer than its revision, and never older."""
    by_slot: dict[bytes, Any] = {}
    cursor = None
    while cursor != b"0":
        cursor, pairs = await run(scripts.MORE_EVENTS, [key_of(key, "events")], [cursor or 0])
        by_slot.update(zip(pairs[::2], map(orjson.loads, pairs[1::2]), strict=True))
    return list(by_slot.values())


async def packed(link: Link, keys: Sequence[str]) -> list[Packed]:
    groups = await grouped(link, keys, _USERS_IN_A_CALL)
    calls = [([name for key in group for name in keys_of(key, 2)], ()) for group in groups]
    replies = await link.each(scripts.PACKED, calls, BULK_SECONDS)
    held = (user for reply in replies for user in reply)
    return [
        Packed(
            user_id and user_id.decode(),
            erased is not None,
            rows or orjson.dumps(await _in_pages(link.run, key)),
            attributes,
            int(revision or 0),
        )
        for key, (user_id, erased, attributes, revision, rows) in zip(keys, held, strict=True)
    ]


async def grouped(link: Link, keys: Sequence[str], most: int) -> list[Sequence[str]]:
    """A call costs the client more than a user does, but in a cluster it can reach only one."""
    step = 1 if await link.is_cluster() else most
    return [keys[start : start + step] for start in range(0, len(keys), step)]


async def users_with(link: Link, names: Sequence[str]) -> AsyncIterator[list[str]]:
    """In batches, and once each, the users who have a Redis key of one of these names."""
    with closing(Distinct()) as distinct:
        for name in names:
            async for found in link.scan(key_of("*", name), _USERS_IN_A_BATCH):
                yield distinct.new([key[key.index("{") + 1 : key.index("}")] for key in found])
