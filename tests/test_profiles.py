"""Events and stored users. What is common runs against both SQLite and a real Redis."""

import asyncio
import sqlite3
from contextlib import closing
from itertools import takewhile
from urllib.parse import quote
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from redis.crc import key_slot

from app.engine import releases
from app.engine.bundle import Bundle
from app.engine.profile import Profile
from app.errors import SegueError
from app.profiles import store_for
from app.profiles.history import profile_of
from app.profiles.store import REMEMBERED_IDS, Event, Log
from app.settings import Settings
from tests.servers import PATIENCE, eventually, in_process, metric

NOON = 1_706_702_400  # 2024-01-31T12:00:00Z


@pytest.fixture
def client(planted, store_settings):
    with in_process(planted.models, **store_settings) as client:
        yield client


@pytest.fixture
def film(planted):
    return planted.movies_of("noir")[0]


def event(item, user="ann", **fields):
    return {"user_id": user, "domain": item["domain"], "item_id": item["id"], **fields}


def send(client, *events):
    response = client.post("/events", json={"events": events})
    assert response.json() == {"accepted": len(events)}


def ask(client, user="ann", **fields):
    response = client.post("/recommend", json={"target": "books", "user_id": user, **fields})
    assert response.status_code == 200
    return response.json()


def reasons(client, user="ann", **fields):
    """The ids of the likes behind a user's list."""
    return {like["id"] for item in ask(client, user, **fields)["items"] for like in item["because"]}


def test_next_request_reflects_an_event(client, planted):
    assert ask(client)["strategy"] == "popular"
    send(client, *map(event, planted.movies_of("space")))
    items = ask(client)["items"]
    assert planted.share_of("space", items) >= 0.8
    send(client, event({"domain": "books", "id": items[0]["id"]}, type="seen"))
    assert items[0]["id"] not in {item["id"] for item in ask(client)["items"]}


def test_request_wins_over_the_store(client, film):
    send(client, event(film))
    assert reasons(client, dislikes=[film]) == set()
    assert reasons(client) == {film["id"]}


def test_configured_type_has_its_weight(client, planted, film):
    other = planted.movies_of("space")[0]
    for user, bought, liked in (("ann", film, other), ("bob", other, film)):
        send(client, event(bought, user, type="purchase"), event(liked, user))
        assert ask(client, user)["items"][0]["because"][0]["id"] == bought["id"]


@pytest.mark.parametrize(
    ("batches", "liked"),
    [
        ([[{"type": "like"}, {"type": "dislike"}]], False),
        ([[{"type": "dislike"}, {"type": "like"}]], True),
        ([[{"rating": 5}, {"rating": 1}, {"rating": 5}]], True),
        ([[{"rating": 5}], [{"type": "dislike"}]], True),
        ([[{"rating": 5}], [{"rating": 1, "timestamp": NOON}]], True),
        ([[{"type": "shown"}]], False),
        ([[{"event_id": "a"}], [{"type": "dislike"}], [{"event_id": "a"}]], False),
        ([[{"event_id": "a"}, {"event_id": "b"}, {"type": "dislike"}], [{"event_id": "a"}]], False),
    ],
    ids=str,
)
def test_order_and_retries_decide_the_verdict(client, film, batches, liked):
    for batch in batches:
        send(client, *(event(film, **fields) for fields in batch))
    assert reasons(client) == ({film["id"]} if liked else set())


def test_every_spelling_of_a_time_means_the_same(client, film):
    spellings = [NOON, NOON * 1000, str(NOON * 1000), "2024-01-31 12:00", "2024-01-31T07:00-05:00"]
    for spelling in spellings:
        user = repr(spelling)
        send(client, event(film, user, rating=5, timestamp=spelling))
        send(client, event(film, user, rating=1, timestamp=NOON - 1))
        assert reasons(client, user) == {film["id"]}
        send(client, event(film, user, rating=1, timestamp=NOON + 1))
        assert reasons(client, user) == set()


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"domain": "films"}, "events.1: Unknown domain 'films'. Valid: books, movies."),
        ({"type": "bought"}, "purchase"),
        ({"rating": 8}, "events.1.rating"),
        ({"timestamp": "yesterday"}, "events.1.timestamp"),
        ({"timestamp": 10**400}, "events.1.timestamp"),
        ({"timestamp": True}, "events.1.timestamp"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_batch_with_one_bad_event_writes_nothing(client, film, fault, named):
    response = client.post("/events", json={"events": [event(film), event(film) | fault]})
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert ask(client)["strategy"] == "popular"


def test_batch_holds_one_to_a_thousand_events(client, film):
    for count in (0, 1_001):
        assert client.post("/events", json={"events": [event(film)] * count}).status_code == 422
    send(client, *(event(film, f"user {n}") for n in range(1_000)))
    assert reasons(client, "user 999") == {film["id"]}


def test_users_with_odd_ids_stay_apart(client, planted):
    users = ["a", "A", "a}", "{a}", "a%7D", "a}:events", "a\0", "*", "a/b", "007", "7", "安"]
    films = [film for taste in ("noir", "space") for film in planted.movies_of(taste)]
    liked = {user: films[n % len(films)] for n, user in enumerate(users)}
    send(client, *(event(film, user) for user, film in liked.items()))
    assert {u: reasons(client, u) for u in users} == {u: {liked[u]["id"]} for u in users}


def put(client, user="ann", **attributes):
    response = client.put(f"/users/{quote(user, safe='')}", json={"attributes": attributes})
    assert response.json() == {"user_id": user, "attributes": attributes}


def test_user_is_returned_as_stored_and_put_replaces_only_attributes(client, film):
    assert client.get("/users/ann").status_code == 404
    put(client, city="Oslo", skills=["triage", "driving"])
    assert ask(client)["strategy"] == "popular"
    send(client, event(film, rating=4.5, timestamp=NOON, event_id="e", request_id="r"))
    assert client.get("/users/ann").json()["attributes"]["skills"] == ["triage", "driving"]
    put(client, city="Bergen")
    assert client.get("/users/ann").json() == {
        "user_id": "ann",
        "attributes": {"city": "Bergen"},
        "lists": [],
        "events": [
            {
                "domain": "movies",
                "item_id": film["id"],
                "rating": 4.5,
                "type": None,
                "timestamp": NOON,
                "event_id": "e",
                "request_id": "r",
            }
        ],
    }
    assert reasons(client) == {film["id"]}


def test_id_in_a_path_may_hold_any_character(client, store, run):
    users = ["a", "a/b", "a/", "a\n", "a\nb", "a?b", "{a}", "安", "a" * 256]
    for user in users:
        put(client, user, own=user)
    for user in users:
        assert client.get(f"/users/{quote(user, safe='')}").json()["attributes"] == {"own": user}
        assert run(store.log(user)).attributes == {"own": user}


def test_history_outlasts_a_restart(planted, store_settings, film):
    with in_process(planted.models, **store_settings) as client:
        send(client, event(film))
    with in_process(planted.models, **store_settings) as client:
        assert reasons(client) == {film["id"]}


def test_long_history_of_unknown_items_is_kept_whole(client, store, run, film):
    unknown = [{"domain": "movies", "id": f"not yet {n}"} for n in range(999)]
    send(client, *map(event, unknown), event(film))
    kept = [event.item_id for event in run(store.read("ann", "another version")).events]
    assert kept == [item["id"] for item in (*unknown, film)]
    assert reasons(client) == {film["id"]}


def test_repeats_take_no_room_and_only_the_latest_ids_are_remembered(store, run):
    views = [Event(n, "books", "1", event_id=str(n)) for n in range(REMEMBERED_IDS + 1)]
    run(store.append({"ann": views}))
    assert run(store.read("ann", "v")).events == views[-1:]
    remembered, forgotten = (Event(0, "books", "2", event_id=name) for name in "10")
    run(store.append({"ann": [forgotten, remembered._replace(item_id="3")]}))
    assert run(store.read("ann", "v")).events == [views[-1], forgotten]


def test_concurrent_writes_all_arrive(store, run):
    async def write():
        batches = ({"ann": [Event(0, "books", str(n))]} for n in range(100))
        await asyncio.gather(*map(store.append, batches))

    run(write())
    assert len(run(store.read("ann", "v")).events) == 100


@pytest.fixture(scope="module")
def bundle(planted):
    return Bundle(releases.current(planted.models))


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(data=st.data())
def test_compact_history_means_what_the_whole_log_does(store, run, bundle, data):
    events = st.builds(
        Event,
        time=st.sampled_from([None, -1e-7, NOON, NOON + 1e-6, NOON + 1e8]),
        domain=st.just("books"),
        item_id=st.sampled_from([*bundle.catalog["books"].ids[:2], "unknown"]),
        rating=st.none() | st.sampled_from([1.0, 3.0, 4.0, 5.0]),
        type=st.sampled_from([None, *bundle.manifest.events]),
        event_id=st.none() | st.sampled_from("abcd"),
    )
    user, log = uuid4().hex, {}
    for batch in data.draw(st.lists(st.lists(events, min_size=1, max_size=12), max_size=5)):
        run(store.append({user: batch}))
        for sent in batch:
            log.setdefault(sent.event_id or len(log), sent)
    stored, whole = (
        profile_of(Log(history, {}, 1), bundle.catalog, bundle.manifest).to_bytes()
        for history in (run(store.read(user, "v")).events, log.values())
    )
    assert stored == whole


def test_cache_is_for_one_bundle_version_and_never_stale(store, run):
    run(store.append({"ann": [Event(0, "books", "1")]}))
    before = run(store.read("ann", "v")).revision
    run(store.append({"ann": [Event(0, "books", "2")]}))
    run(fill(store, before))
    log = run(store.read("ann", "v"))
    assert len(log.events) == 2
    run(fill(store, log.revision))
    assert run(store.read("ann", "v")).keys.tolist() == [7]
    assert run(store.read("ann", "w")) == log
    for change in (store.set_attributes("ann", {"city": "Oslo"}), store.erase("ann")):
        run(fill(store, run(store.log("ann")).revision))
        run(change)
        assert isinstance(run(store.read("ann", "v")), Log)


class TestSqlite:
    def test_files_are_private(self, planted, tmp_path, film):
        folder = tmp_path / "new"
        with in_process(planted.models, state_dir=folder) as client:
            send(client, event(film))
            assert (folder / "profiles.sqlite3-wal").exists()
            assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}

    def test_file_of_another_format_is_refused(self, planted, tmp_path):
        with closing(sqlite3.connect(tmp_path / "profiles.sqlite3")) as database:
            database.execute("PRAGMA user_version = 99")
        with pytest.raises(SegueError, match="format 99"):
            in_process(planted.models, state_dir=tmp_path)

    def test_a_cached_profile_yields_to_another_workers_write(self, planted, tmp_path, film):
        with (
            in_process(planted.models, state_dir=tmp_path) as one,
            in_process(planted.models, state_dir=tmp_path) as other,
        ):
            send(one, event(film))
            assert reasons(one) == reasons(one) == {film["id"]}
            assert metric(one, "segue_profile_reads_total", cache="hit") == 1
            other.delete("/users/ann")
            assert ask(one)["strategy"] == "popular"

    def test_locked_file_refuses_writes_and_still_reads(self, planted, tmp_path, film):
        with in_process(planted.models, state_dir=tmp_path) as client:
            send(client, event(film))
            with closing(sqlite3.connect(tmp_path / "profiles.sqlite3")) as other:
                other.execute("BEGIN IMMEDIATE")
                assert client.post("/events", json={"events": [event(film)]}).status_code == 503
                assert reasons(client) == {film["id"]}
            send(client, event(film))


class TestRedis:
    @pytest.fixture
    def store_settings(self, redis_server):
        return {"redis_url": redis_server.url, "redis_timeout": PATIENCE, "profile_ttl": 500}

    def test_only_the_cached_profile_expires_and_a_write_drops_it(self, client, redis_server, film):
        redis = redis_server.client
        send(client, event(film, event_id="a"))
        computed = ask(client)["items"]
        (cache,) = eventually(lambda: redis.keys("*:profiles"))
        assert 0 < redis.ttl(cache) <= 500
        assert {redis.ttl(key) for key in redis.keys("*") if key != cache} == {-1}
        assert ask(client)["items"] == computed
        send(client, event(film, type="dislike"))
        assert not redis.exists(cache)

    def test_attributes_are_cached_with_the_profile_and_never_stale(self, client, store, run):
        version = ask(client)["model_version"]
        for city in ("Oslo", "Bergen"):
            before = run(store.log("ann")).revision
            put(client, city=city)
            run(fill(store, before))
            assert isinstance(run(store.read("ann", "v")), Log)
            ask(client)
            eventually(lambda: isinstance(run(store.read("ann", version)), Profile))
            assert run(store.read("ann", version)).attributes == {"city": city}

    def test_read_is_one_command_whether_cached_or_not(self, store, run, redis_server):
        def commands_of_a_read(expected):
            with redis_server.client.monitor() as monitor:
                assert isinstance(run(store.read("ann", "v")), expected)
                run(store.ping())  # Its script has one key.
                seen = iter(monitor.next_command, None)
                own = (c["command"].split() for c in seen if c["client_type"] != "lua")
                return [words[0] for words in takewhile(lambda words: words[2] != "1", own)]

        run(store.append({"ann": [Event(0, "books", "1")]}))
        revision = run(store.read("ann", "v")).revision
        assert commands_of_a_read(Log) == ["EVALSHA"]
        run(fill(store, revision))
        assert commands_of_a_read(Profile) == ["EVALSHA"]

    @pytest.mark.parametrize("user", ["}", "{}", "a}{b"])
    def test_keys_of_one_user_share_a_cluster_slot(self, client, redis_server, film, user):
        send(client, event(film, user, event_id="a"))
        keys = redis_server.client.keys("segue:*")
        assert len(keys) > 1
        assert len(set(map(key_slot, keys))) == 1

    @pytest.mark.parametrize("outage", ["stopped", "frozen"])
    def test_outage_degrades_answers_and_ends_unaided(self, planted, redis_server, film, outage):
        other = planted.movies_of("space")[0]
        with in_process(planted.models, redis_url=redis_server.url) as client:
            send(client, event(film))
            with getattr(redis_server, outage)():
                assert ask(client)["degraded"] == ["profile_store"]
                assert reasons(client, likes=[other]) == {other["id"]}
                assert ask(client, user=None)["degraded"] == []
                assert client.get("/health/ready").json()["degraded"] == ["profile_store"]
                refusal = client.post("/events", json={"events": [event(film)]})
                assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
                assert client.get("/users/ann").status_code == 503
            eventually(lambda: reasons(client) == {film["id"]})
            send(client, event(other))

    def test_wrong_password_is_logged_without_it(self, planted, redis_server, caplog):
        url = redis_server.url.replace(redis_server.password, "mistyped")
        with in_process(planted.models, redis_url=url, redis_timeout=PATIENCE) as client:
            assert ask(client)["degraded"] == ["profile_store"]
        assert "AuthenticationError" in caplog.text
        assert "mistyped" not in caplog.text


async def fill(store, revision):
    """Offer a profile to the cache, and wait for the write that this starts."""
    store.cache("ann", "v", revision, Profile.from_pulls({7: 1.0}))
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


@pytest.mark.parametrize(
    "url", ["localhost:6379", "redis://user:s3cret/x@localhost", "redis://:s3cret@localhost?pool=3"]
)
def test_malformed_redis_url_is_refused_without_its_password(url):
    with pytest.raises(SegueError, match="SEGUE_REDIS_URL") as refusal:
        store_for(Settings(redis_url=url))
    assert "s3cret" not in str(refusal.value)
