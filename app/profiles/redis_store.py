"""The store for several machines. Each user has four keys, which share a hash tag:

events    hash        slot -> JSON of [revision, *event]
revision  integer     how many events have been taken
receipts  sorted set  digests of the latest event ids
profiles  hash        bundle version -> computed profile; the only key that expires
"""

import asyncio
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

import orjson
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from app.engine.profile import Profile
from app.errors import SegueError
from app.profiles.store import FORMAT, REMEMBERED_IDS, Event, Log, Outages, StoreUnavailableError

Result = TypeVar("Result")

_CONNECTIONS = 32
_WRITE_SECONDS = 2.0
_MOST_FILLS = 256

_KEYS = "local events, revision, receipts, profiles = unpack(KEYS)"
_APPEND = f"""{_KEYS}
for at = 1, #ARGV, 3 do
    local slot, receipt, event = unpack(ARGV, at, at + 2)
    if receipt == '' or not redis.call('ZSCORE', receipts, receipt) then
        local number = redis.call('INCR', revision)
        if receipt ~= '' then redis.call('ZADD', receipts, number, receipt) end
        local held = redis.call('HGET', events, slot)
        if not held or tonumber(event:match('^[^,]+')) >= tonumber(held:match(',([^,]+)')) then
            redis.call('HSET', events, slot, string.format('[%d,', number) .. event)
            redis.call('DEL', profiles)
        end
    end
end
redis.call('ZREMRANGEBYRANK', receipts, 0, -{REMEMBERED_IDS + 1})
"""
_READ = f"""{_KEYS}
return redis.call('HGET', profiles, ARGV[1])
    or {{redis.call('GET', revision) or '0', table.concat(redis.call('HVALS', events), ',')}}
"""
_FILL = f"""{_KEYS}
local version, seen, profile, seconds = unpack(ARGV)
if redis.call('GET', revision) == seen then
    redis.call('HSET', profiles, version, profile)
    if redis.call('TTL', profiles) < 0 then redis.call('EXPIRE', profiles, seconds) end
end
"""


class RedisStore:
    def __init__(self, url: str, profile_ttl: int, timeout: float) -> None:
        self._redis = Redis.from_pool(_pool(url))
        self._append = self._redis.register_script(_APPEND)
        self._read = self._redis.register_script(_READ)
        self._fill = self._redis.register_script(_FILL)
        self._profile_ttl = profile_ttl
        self._read_seconds = timeout
        self._write_seconds = max(timeout, _WRITE_SECONDS)
        self._fills: set[asyncio.Task[None]] = set()
        self._outages = Outages()

    def open(self) -> None:
        """Connects on first use instead, so that a server can start during an outage."""

    async def append(self, events: Mapping[str, Sequence[Event]]) -> None:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for user_id, own in events.items():
                await self._append(_keys(user_id), list(_arguments(own)), client=pipeline)
            await self._within(self._write_seconds, pipeline.execute())

    async def read(self, user_id: str, version: str) -> Profile | Log:
        reply = await self._within(self._read_seconds, self._read(_keys(user_id), [version]))
        if isinstance(reply, bytes):
            return Profile.from_bytes(reply)
        revision, events = reply
        rows = sorted(orjson.loads(b"[%s]" % events))
        return Log([Event(*row[1:]) for row in rows], int(revision))

    def cache(self, user_id: str, version: str, revision: int, profile: Profile) -> None:
        async def fill() -> None:
            arguments = (version, revision, profile.to_bytes(), self._profile_ttl)
            with suppress(StoreUnavailableError):
                await self._within(self._write_seconds, self._fill(_keys(user_id), arguments))

        if len(self._fills) < _MOST_FILLS:
            task = asyncio.create_task(fill())
            self._fills.add(task)
            task.add_done_callback(self._fills.discard)

    async def ping(self) -> None:
        await self._within(self._read_seconds, self._redis.ping())

    async def aclose(self) -> None:
        await asyncio.gather(*self._fills)
        await self._redis.aclose()

    async def _within(self, seconds: float, call: Awaitable[Result]) -> Result:
        """One deadline covers the wait for a connection, the connect and the reply."""
        try:
            async with asyncio.timeout(seconds):
                return await call
        except (RedisError, OSError) as error:
            # Only the kind of error: its text can quote a password or a user's events.
            raise self._outages.report(f"Redis: {type(error).__name__}") from None


def _pool(url: str) -> BlockingConnectionPool:
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=_CONNECTIONS,
            timeout=None,
            socket_timeout=None,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        # Opens no socket, but refuses an unknown option in the URL.
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, RedisError):
        raise SegueError(
            "SEGUE_REDIS_URL: write it like redis://:PASSWORD@HOST:6379/0, "
            "with the password percent-encoded."
        ) from None
    return pool


def _keys(user_id: str) -> list[str]:
    prefix = f"segue:{FORMAT}:{{{quote(user_id, safe='')}}}:"
    return [prefix + name for name in ("events", "revision", "receipts", "profiles")]


def _arguments(events: Sequence[Event]) -> Iterator[bytes]:
    for event in events:
        # The script puts "[revision," in place of the opening bracket.
        yield from (event.slot, event.receipt or b"", orjson.dumps(tuple(event))[1:])
