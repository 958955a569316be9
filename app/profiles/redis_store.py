"""The store for several machines. Each user has five keys, which share a hash tag:

events      hash        slot -> JSON of [revision, *event]
attributes  hash        `json`, and whether it was `imported`
revision    integer     how many events and attribute sets have been taken
receipts    sorted set  digests of the latest event ids
profiles    hash        bundle version -> computed profile; the only key that expires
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

from app.engine.attributes import Attributes
from app.engine.profile import Profile
from app.errors import SegueError
from app.profiles.store import (
    FORMAT,
    REMEMBERED_IDS,
    Changes,
    Event,
    Imported,
    Log,
    Outages,
    StoreUnavailableError,
)

Result = TypeVar("Result")

_CONNECTIONS = 32
_WRITE_SECONDS = 2.0
_LOAD_SECONDS = 60.0
_MOST_FILLS = 256

_NAMES = ("events", "attributes", "revision", "receipts", "profiles")
_KEYS = f"local {', '.join(_NAMES)} = unpack(KEYS)"
_WRITING = f"""{_KEYS}
local function time_of(event) return tonumber(event:match('^[^,]+')) or -math.huge end
local function time_in(slot)
    local held = redis.call('HGET', events, slot)
    return held and time_of(held:match(',(.*)'))
end
local function put_event(slot, event, number)
    redis.call('HSET', events, slot, string.format('[%d,', number) .. event)
    redis.call('DEL', profiles)
end
local function put_attributes(json, imported)
    redis.call('HSET', attributes, 'json', json, 'imported', imported)
    redis.call('INCR', revision)
    redis.call('DEL', profiles)
end
"""
_APPEND = f"""{_WRITING}
for at = 1, #ARGV, 3 do
    local slot, receipt, event = unpack(ARGV, at, at + 2)
    if receipt == '' or not redis.call('ZSCORE', receipts, receipt) then
        local number = redis.call('INCR', revision)
        if receipt ~= '' then redis.call('ZADD', receipts, number, receipt) end
        local held = time_in(slot)
        if not held or time_of(event) >= held then put_event(slot, event, number) end
    end
end
redis.call('ZREMRANGEBYRANK', receipts, 0, -{REMEMBERED_IDS + 1})
"""
_SET_ATTRIBUTES = f"{_WRITING} put_attributes(ARGV[1], 'no')"
_LOAD = f"""{_WRITING}
local written = 0
for at = 2, #ARGV, 2 do
    local slot, event = unpack(ARGV, at, at + 1)
    local held = time_in(slot)
    if not held or time_of(event) > held then
        put_event(slot, event, redis.call('INCR', revision))
        written = written + 1
    end
end
local json, imported = unpack(redis.call('HMGET', attributes, 'json', 'imported'))
if ARGV[1] == '{{}}' or ARGV[1] == json or imported == 'no' then return {{written, 0}} end
put_attributes(ARGV[1], 'yes')
return {{written, 1}}
"""
_READ = f"""{_KEYS}
return ARGV[1] and redis.call('HGET', profiles, ARGV[1]) or {{
    table.concat(redis.call('HVALS', events), ','),
    redis.call('HGET', attributes, 'json') or '{{}}',
    redis.call('GET', revision) or '0',
}}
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
        self._set_attributes = self._redis.register_script(_SET_ATTRIBUTES)
        self._load = self._redis.register_script(_LOAD)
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

    async def set_attributes(self, user_id: str, attributes: Attributes) -> None:
        call = self._set_attributes(_keys(user_id), [orjson.dumps(attributes)])
        await self._within(self._write_seconds, call)

    async def load(self, users: Mapping[str, Imported]) -> Changes:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for user_id, user in users.items():
                arguments = [orjson.dumps(user.attributes)]
                for slot, event in user.events.items():
                    arguments += (slot, _encoded(event))
                await self._load(_keys(user_id), arguments, client=pipeline)
            replies = await self._within(_LOAD_SECONDS, pipeline.execute())
        return Changes(sum(reply[0] for reply in replies), sum(reply[1] for reply in replies))

    async def log(self, user_id: str) -> Log:
        return _log(*await self._within(self._write_seconds, self._read(_keys(user_id))))

    async def read(self, user_id: str, version: str) -> Profile | Log:
        reply = await self._within(self._read_seconds, self._read(_keys(user_id), [version]))
        return Profile.from_bytes(reply) if isinstance(reply, bytes) else _log(*reply)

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
    return [prefix + name for name in _NAMES]


def _arguments(events: Sequence[Event]) -> Iterator[bytes]:
    for event in events:
        yield from (event.slot, event.receipt or b"", _encoded(event))


def _encoded(event: Event) -> bytes:
    # The script puts "[revision," in place of the opening bracket.
    return orjson.dumps(tuple(event))[1:]


def _log(events: bytes, attributes: bytes, revision: bytes) -> Log:
    rows = sorted(orjson.loads(b"[%s]" % events))
    return Log([Event(*row[1:]) for row in rows], orjson.loads(attributes), int(revision))
