"""Runs scripts on Redis or Redis Cluster, within deadlines."""

import asyncio
import hashlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from redis.asyncio import RedisCluster
from redis.exceptions import NoScriptError, OutOfMemoryError, RedisClusterException, RedisError

from app.profiles.in_redis.breaker import Breaker
from app.profiles.in_redis.clients import Client, client_for, plain_client
from app.profiles.in_redis.turns import Turns
from app.profiles.outages import Outages, StoreUnavailableError

Result = TypeVar("Result")
Argument = bytes | str | float
Call = tuple[Sequence[str], Sequence[Argument]]
"""A script's keys and arguments."""

WRITE_SECONDS = 2.0
BULK_SECONDS = 60.0

_CONNECTIONS = 32
_PROBE_SECONDS = 10.0
_SECONDS_BETWEEN_PROBES = 0.05
_FAULTS = (RedisError, RedisClusterException, OSError)


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest().encode()


class _Node:
    def __init__(self, patience: float) -> None:
        self.breaker = Breaker(patience)
        self.connections = asyncio.Semaphore(_CONNECTIONS)
        self.probe: asyncio.Task[None] | None = None


class Link:
    """Each node has its own breaker, so one that hangs fails only its own share of the users."""

    def __init__(self, url: str, patience: float) -> None:
        self._url, self._patience = url, patience
        self._plain = plain_client(url)
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._nodes: dict[str, _Node] = defaultdict(partial(_Node, patience))
        self._outages = Outages()
        self._reads = Turns(self._read_together)

    async def read(self, script: Script, keys: Sequence[str], arguments: Sequence[Argument]) -> Any:
        """For a request that can do without: it fails as soon as the node falls silent."""
        return await self._reads.reply((self._answering(keys[0], 0), script), (keys, arguments))

    async def _read_together(self, kind: tuple[_Node, Script], calls: list[Call]) -> list[Any]:
        return await self._on(calls[0][0][0], None, _pipe, kind[1], calls)

    async def run(self, script: Script, keys: Sequence[str], arguments: Sequence[Argument]) -> Any:
        return await self._on(keys[0], WRITE_SECONDS, _run, script, keys, arguments)

    async def each(
        self, script: Script, calls: Sequence[Call], seconds: float = WRITE_SECONDS
    ) -> list[Any]:
        """The replies, in order, from one pipeline for each node."""
        if len(calls) == 1:
            return await self._on(calls[0][0][0], seconds, _pipe, script, calls)
        await self.is_cluster()
        places = defaultdict(list)
        for place, (keys, _) in enumerate(calls):
            places[self._node(keys[0])].append(place)
        batches = ([calls[place] for place in own] for own in places.values())
        sent = (self._on(batch[0][0][0], seconds, _pipe, script, batch) for batch in batches)
        replies: dict[int, Any] = {}
        for own, reply in zip(
            places.values(), await asyncio.gather(*sent, return_exceptions=True), strict=True
        ):
            if isinstance(reply, BaseException):
                raise reply
            replies.update(zip(own, reply, strict=True))
        return [replies[place] for place in range(len(calls))]

    async def scan(self, pattern: str, most: int) -> AsyncIterator[list[str]]:
        """The keys, `most` at a time. A key may come twice."""
        await self.is_cluster()
        keys = (self._client or self._plain).scan_iter(pattern, count=1_000)
        while True:
            page: list[str] = []
            try:
                # A cluster's client has a timeout. A plain one has none, for the sake of speed.
                async with asyncio.timeout(10 * BULK_SECONDS):
                    while len(page) < most and (key := await anext(keys, None)):
                        page.append(key.decode())
            except _FAULTS as error:
                raise self._failure(error) from None
            if not page:
                return
            yield page

    async def is_cluster(self) -> bool:
        if self._client is None:
            await self._on("", WRITE_SECONDS, _probe, "")
        return isinstance(self._client, RedisCluster)

    async def aclose(self) -> None:
        await asyncio.gather(*self._reads.sending)
        probes = [node.probe for node in self._nodes.values() if node.probe]
        for probe in probes:
            probe.cancel()
        await asyncio.gather(*probes, return_exceptions=True)
        await self._plain.aclose()
        if isinstance(self._client, RedisCluster):
            await self._client.aclose()

    def _node(self, key: str) -> _Node:
        if isinstance(self._client, RedisCluster):
            with suppress(RedisClusterException):
                if node := self._client.get_node_from_key(key):
                    return self._nodes[node.name]
        return self._nodes[""]

    def _answering(self, key: str, seconds: float) -> _Node:
        """The key's node. A write is worth a wait, until the outage has outlasted its `seconds`."""
        node = self._node(key)
        if node.breaker.opened and time.monotonic() >= node.breaker.opened + seconds:
            self._keep_probing(node, key)
            raise StoreUnavailableError
        return node

    async def _on(
        self,
        key: str,
        seconds: float | None,
        work: Callable[..., Awaitable[Result]],
        *given: object,
    ) -> Result:
        """One deadline covers the wait for a connection, the connect and the reply."""
        node = self._answering(key, seconds or 0)
        breaker = node.breaker
        deadline = asyncio.timeout(seconds and max(seconds, self._patience))
        try:
            async with deadline:
                if seconds is None:
                    breaker.watch(deadline)
                async with node.connections:
                    result = await work(self._client or await self._connect(), *given)
        except _FAULTS as error:
            if deadline.expired():
                self._keep_probing(node, key)
            raise self._failure(error) from None
        finally:
            breaker.waiting.discard(deadline)
        breaker.answered()
        return result

    async def _connect(self) -> Client:
        async with self._connecting:
            self._client = self._client or await client_for(self._url, self._plain)
        return self._client

    def _keep_probing(self, node: _Node, key: str) -> None:
        """No request has to wait to find out whether the node is back."""

        async def probe() -> None:
            while True:
                with suppress(*_FAULTS):
                    async with asyncio.timeout(_PROBE_SECONDS):
                        await _probe(self._client or await self._connect(), key)
                    node.breaker.answered()
                if not node.breaker.opened:
                    return
                await asyncio.sleep(_SECONDS_BETWEEN_PROBES)

        if node.probe is None or node.probe.done():
            node.probe = asyncio.create_task(probe())

    def _failure(self, error: Exception) -> StoreUnavailableError:
        # Only the kind of error: its text can quote a password or a user's events.
        full = isinstance(error, OutOfMemoryError)
        cause = "it is full, so raise its maxmemory" if full else type(error).__name__
        return self._outages.report(f"Redis: {cause}")


async def _probe(client: Client, key: str) -> None:
    await client.exists(key)


async def _run(client: Any, script: Script, keys: Sequence[str], given: Sequence[Argument]) -> Any:
    try:
        return await client.execute_command("EVALSHA", script.sha, len(keys), *keys, *given)
    except NoScriptError:
        return await client.execute_command("EVAL", script.source, len(keys), *keys, *given)


async def _pipe(client: Any, script: Script, calls: Sequence[Call]) -> list[Any]:
    """The first call carries the source, which spares asking whether the node has it."""
    if len(calls) == 1:
        return [await _run(client, script, *calls[0])]
    pipeline = client.pipeline(transaction=False)
    command: tuple[str, Argument] = ("EVAL", script.source)
    for keys, given in calls:
        pipeline.execute_command(*command, len(keys), *keys, *given)
        command = ("EVALSHA", script.sha)
    replies: list[Any] = await pipeline.execute(raise_on_error=False)
    for place, reply in enumerate(replies):
        if isinstance(reply, NoScriptError):  # The key's slot has moved to another node.
            replies[place] = await _run(client, script, *calls[place])
        elif isinstance(reply, Exception):
            raise reply
    return replies
