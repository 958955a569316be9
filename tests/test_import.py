"""`segue import`, into both SQLite and a real Redis."""

import numpy as np
import pytest

import segue
from app.engine.profile import Profile
from app.profiles.history import profile_of
from app.profiles.store import Event
from tests.planted import planted_items, write_csv, write_project
from tests.servers import free_port
from training.config import load_config
from training.data.tables import Tables

NOON = 1_706_702_400
CATALOGS = {"movies": planted_items("movies", 40), "books": planted_items("books", 400)}
"""Those of the `planted` bundle, so that both number their items alike."""


@pytest.fixture
def config(tmp_path):
    def write(interactions=(), users=()):
        extra = '[events]\npurchase = { means = "like", weight = 3 }'
        if users:
            write_csv(tmp_path / "users.csv", users)
            extra += '\n[users]\npath = "users.csv"'
        return write_project(tmp_path, CATALOGS, interactions, extra)

    return write


@pytest.fixture
def load(store_settings, monkeypatch, capsys):
    for name, value in store_settings.items():
        monkeypatch.setenv(f"SEGUE_{name.upper()}", str(value))

    def load(config):
        capsys.readouterr()
        assert segue.main(["import", str(config)]) == 0
        return capsys.readouterr().out

    return load


def row(item="noir-m0", user="ann", **fields):
    return {"user_id": user, "domain": "movies", "item_id": item, **fields}


def tangled_rows(users):
    """Many events about few items, with ties in time, and some or all of a user's undated."""
    random = np.random.default_rng(0)
    times = ["", NOON, NOON + 10**6, NOON + 10**8]
    return [
        row(
            f"noir-m{random.integers(4)}",
            f"user{user}",
            rating=random.choice(["1", "3", "4.2", "5", *[""] * 12]),
            type=random.choice(["", "like", "dislike", "seen", "shown", "purchase"]),
            timestamp=random.choice(times[: 1 + user % 4]),
        )
        for user in random.integers(users, size=users * 20)
    ]


def test_imported_user_has_the_profile_that_evaluation_gives(load, config, store, run, planted):
    path = config(tangled_rows(users=300))
    load(path)
    tables, bundle = Tables.read(load_config(path)), planted.bundle
    dataset = tables.dataset(tables.events)
    assert len(dataset.user_ids) == 300
    for number, user in enumerate(dataset.user_ids):
        served = profile_of(run(store.log(user)), bundle.catalog, bundle.manifest)
        evaluated = Profile.of(dataset.history(number), bundle.manifest.half_life)
        assert served.keys.tolist() == evaluated.keys.tolist()
        assert served.pulls == pytest.approx(evaluated.pulls)


def test_second_run_changes_nothing(load, config, store, run):
    users = [f"user{n}" for n in range(12)]
    path = config(tangled_rows(users=10), [{"user_id": user, "city": "Oslo"} for user in users[5:]])
    printed = load(path)
    first = [run(store.log(user)) for user in users]
    events = sum(len(log.events) for log in first)
    assert "events.csv: 200 interactions of 10 users" in printed
    assert f"Loaded {events} new events and new attributes of 7 users" in printed
    assert "Loaded 0 new events and new attributes of 0 users" in load(path)
    assert [run(store.log(user)) for user in users] == first


def test_row_is_stored_as_the_event_that_http_would_give(load, config, store, run):
    load(config([row(rating=4.2, timestamp=NOON), row("noir-m1", type="purchase")]))
    assert set(run(store.log("ann")).events) == {
        Event(NOON, "movies", "noir-m0", rating=4.2),
        Event(None, "movies", "noir-m1", type="purchase"),
    }


@pytest.mark.parametrize(
    ("timestamp", "rating"), [("", 4), (NOON - 1, 4), (NOON, 4), (NOON + 1, 5)]
)
def test_only_a_later_row_overrides_a_live_event(load, config, store, run, timestamp, rating):
    run(store.append({"ann": [Event(NOON, "movies", "noir-m0", rating=4.0)]}))
    load(config([row(rating=5, timestamp=timestamp)]))
    assert [event.rating for event in run(store.log("ann")).events] == [rating]


def test_any_live_event_overrides_an_undated_row(load, config, store, run):
    load(config([row(rating=5)]))
    live = Event(-1.0, "movies", "noir-m0", rating=4.0)
    run(store.append({"ann": [live]}))
    assert run(store.log("ann")).events == [live]


def test_attributes_replace_only_those_of_an_earlier_import(load, config, store, run):
    def table(**cities):
        return config(users=[{"user_id": user, "city": city} for user, city in cities.items()])

    load(table(moved="Oslo", blank="Oslo", live="Oslo"))
    run(store.set_attributes("live", {"city": "Bodø"}))
    load(table(moved="Bergen", blank="", live="Bergen"))
    cities = [run(store.log(user)).attributes["city"] for user in ("moved", "blank", "live")]
    assert cities == ["Bergen", "Oslo", "Bodø"]


def test_unreachable_store_is_one_line(config, monkeypatch, capsys):
    monkeypatch.setenv("SEGUE_REDIS_URL", f"redis://127.0.0.1:{free_port()}")
    assert segue.main(["import", str(config([row()]))]) == 1
    assert "The profile store is unavailable" in capsys.readouterr().err
