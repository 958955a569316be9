"""`segue export`: as a backup, as the move to another store, and as the next build's input."""

import gzip
import os
import shutil
import time

import polars as pl
import pytest

import segue
from app.engine.feedback import Verdict
from app.profiles import store_for
from app.profiles.edits import keep_lists, merge, undo
from app.profiles.item_log import ItemChange, Position, catch_up
from app.profiles.records import Event, Served, user_key
from app.settings import Settings
from tests.planted import Planted, planted_items, planted_likes, write_csv, write_project
from training.config import load_config
from training.data.dating import items_time
from training.data.tables import Tables

NOON = 1_706_702_400
ODD = ["=1+1", " padded ", "padded", "007", 'a,"b"\r\n', "安\0", "-", "a|b", "1.2E+5", '="007"']


@pytest.fixture
def command(monkeypatch, capsys):
    def command(where, *words, status=0):
        with monkeypatch.context() as patch:
            for name, value in where.items():
                patch.setenv(f"SEGUE_{name.upper()}", str(value))
            capsys.readouterr()
            assert segue.main([*map(str, words)]) == status
        return "".join(capsys.readouterr())

    return command


@pytest.fixture
def source(tmp_path, run):
    """The SQLite store that a command uses when it is told of no other."""
    store = store_for(Settings())
    store.open()
    yield store
    run(store.aclose())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def project(tmp_path):
    sizes = {"movies": 10, "books": 10}
    people = [{"user_id": f"reader{n}", "town": "Oslo", "zip": "0150"} for n in range(4)]
    config = write_project(
        tmp_path / "team",
        {domain: planted_items(domain, size) for domain, size in sizes.items()},
        planted_likes(sizes, users=40),
        '[events]\npurchase = { means = "like", weight = 3 }\n'
        '[users]\npath = "users.csv"\ncolumns = { city = "town" }\nsegment_by = "town"',
        'signals = ["popular", "content"]',
    )
    write_csv(config.with_name("users.csv"), people)
    for domain in sizes:
        os.utime(config.with_name(f"{domain}.csv"), (NOON, NOON))
    return config


def like(item, time=NOON, **fields):
    return Event(time, "books", item, **fields)


def change(item_id, title, at=None, **attributes):
    item = title and {"title": title, "description": "detective murder", "attributes": attributes}
    return ItemChange("books", item_id, item, at or time.time())


def read(out):
    return Tables.read(load_config(out / "segue.toml"))


async def contents(store):
    records = [r._replace(log=r.log[:2]) async for r in store.records()]
    changes = (await catch_up(store.items, Position())).changes
    return {r.key: r for r in records}, sorted(change[:-1] for change in changes)


async def populate(store):
    for name in ODD:
        event = Event(NOON + 0.123456, "books", name, 0.25, "purchase", name, name)
        await store.append({name: [event, like("1", -9e10), like("2", type="shown")]})
        await store.set_attributes(name, {name: name, "User ID": [name, ""], "none": None})
        await keep_lists(store, [Served(time.time(), name, "r", name, "books", ODD)])
        await store.items.write([change(name, name, genres=ODD)])
    await store.append({user: [like("1"), like("2")] for user in ("gone", "back", "guest", "ann")})
    await store.erase("gone")
    await store.erase("back")
    await store.append({"back": [like("3")]})
    await store.set_attributes("back", {"city": "Bodø"})
    await merge(store, "ann", "guest")
    await undo(store, "ann", "books", "2")
    await undo(store, "ann", "books", "1")
    await store.append({"ann": [like("1", NOON + 1)]})
    await store.items.write([change("deleted", None)])


def test_move_to_another_store_and_back_is_exact(source, store, store_settings, run, command, out):
    run(populate(source))
    assert "12 users, 3 erased or merged, 11 item changes" in command({}, "export", "--out", out)
    command(store_settings, "import", out / "segue.toml")
    assert run(contents(store)) == run(contents(source))
    again = command(store_settings, "import", out)
    assert "0 new item changes and 0 new erasures" in again
    assert "Loaded 0 new events and new attributes of 0 users" in again

    command(store_settings, "export", "--out", out)
    command({"state_dir": out.with_name("third")}, "import", out)
    third = store_for(Settings(state_dir=out.with_name("third")))
    assert run(contents(third)) == run(contents(source))
    run(third.aclose())


def test_order_of_backups_does_not_bring_back_what_was_removed(
    source, store, store_settings, run, command, out
):
    run(source.append({"ann": [like("1"), like("2")], "gone": [like("1", 4e9), like("2")]}))
    run(source.set_attributes("gone", {"city": "Oslo"}))
    run(source.items.write([change("1", "One")]))
    command({}, "export", "--out", out / "old")
    run(source.erase("gone"))
    run(undo(source, "ann", "books", "1"))
    run(source.items.write([change("1", None)]))
    command({}, "export", "--out", out / "new")
    for backup in ("old", "new", "old"):
        command(store_settings, "import", out / backup)
    assert run(contents(store)) == run(contents(source))


def test_restored_erasure_spares_what_the_new_store_took_since(source, run, command, out, tmp_path):
    run(source.erase("ann"))
    command({}, "export", "--out", out)
    target = store_for(Settings(state_dir=tmp_path / "target"))
    target.open()
    run(target.append({"ann": [like("1"), since := like("2", time.time())]}))
    command({"state_dir": tmp_path / "target"}, "import", out)
    assert run(target.log("ann")).events == [since]
    run(target.aclose())


def test_tables_alone_are_readable_whatever_users_sent(source, run, command, out):
    run(populate(source))
    printed = command({}, "export", "--out", out)
    assert "meaning of 'purchase'" in printed
    assert "15 events: a table cannot hold their user's id" in printed
    assert "5 items with an id like ' padded '" in printed
    with (out / "segue.toml").open("a") as config:
        config.write('\n[events]\npurchase = { means = "like" }')
    tables = read(out)
    titles = {item.id: item.title for item in tables.catalogs["books"].items}
    assert (titles["=1+1"], titles["007"], titles["1"]) == ("=1+1", "007", None)
    assert "deleted" not in titles
    assert set(tables.events["user"]) == {"ann", "back", "=1+1", "padded", "007", "-", "a|b"}
    assert tables.users.attributes("back") == {"city": "Bodø"}
    assert not list(out.glob("*.csv"))


def test_empty_store_adds_nothing_to_the_teams_tables(project, command, out):
    command({}, "export", "--out", out, "--config", project)
    own, exported = Tables.read(load_config(project)), read(out)
    assert (exported.catalogs, exported.users) == (own.catalogs, own.users)
    assert exported.events.equals(own.events.sort("user", maintain_order=True))
    assert exported.config.meanings == own.config.meanings
    assert exported.config.model == own.config.model


def test_retraining_has_what_the_store_added_and_not_what_it_removed(
    project, source, run, command, out
):
    command({}, "import", project)
    own = Tables.read(load_config(project)).events
    undone = own.filter(user="reader1", domain="books")["item"][0]
    run(source.erase("reader0"))
    run(undo(source, "reader1", "books", undone))
    run(source.set_attributes("reader2", {"city": "Bergen"}))
    run(source.items.write([change("fresh", "Fresh", year="2030", genres="noir|a, b")]))
    run(source.items.write([change("noir-b0", None), change("noir-b1", "Renamed", year="soon")]))
    run(source.items.write([change("noir-b2", None, at=NOON - 1)]))
    unusable = [like("unknown"), like("fresh", type="wish"), Event(0, "games", "1")]
    run(source.append({"ann": [like("fresh", type="purchase"), *unusable]}))
    run(keep_lists(source, [Served(NOON, "ann", "r", None, "books", ["noir-b0", "noir-b3"])]))

    printed = command({}, "export", "--out", out, "--config", project)
    assert "Only the backup has 1 events: their type" in printed
    assert "newer than 1 live changes" in printed
    tables = read(out)
    kept = own.filter(
        (pl.col("user") != "reader0") & (pl.col("item") != "noir-b0"),
        (pl.col("user") != "reader1") | (pl.col("item") != undone),
    )
    assert sorted(tables.events.select("user", "item", "verdict", "weight").rows()) == sorted(
        [
            *kept.select("user", "item", "verdict", "weight").rows(),
            ("ann", "fresh", Verdict.LIKE, 3),
            ("ann", "noir-b3", Verdict.SHOWN, 1),
        ]
    )
    cities = {user: values["city"] for user, values in tables.users.values.items()}
    assert cities == {"reader1": "Oslo", "reader2": "Bergen", "reader3": "Oslo"}
    assert b"reader0" not in gzip.decompress((out / "store.jsonl.gz").read_bytes())
    books = {item.id: item for item in tables.catalogs["books"].items}
    assert books["fresh"].attributes == {"year": 2030, "genres": ["noir", "a, b"]}
    assert (books["noir-b1"].title, books["noir-b1"].attributes) == ("Renamed", {})
    assert ("noir-b0" in books, "noir-b2" in books) == (False, True)
    assert "fresh" in Planted.build(out / "segue.toml").bundle.catalog["books"].row_of


def test_merged_export_imports_the_teams_rows_but_no_shown_ones(project, source, run, command, out):
    run(source.erase("reader0"))
    run(keep_lists(source, [Served(time.time(), "ann", "r", None, "books", ["noir-b3"])]))
    command({}, "export", "--out", out, "--config", project)
    command({}, "import", out / "segue.toml")
    logs = {user: run(source.log(user)) for user in ("ann", "reader0", "reader1")}
    assert [bool(log.events) for log in logs.values()] == [False, False, True]
    assert logs["reader1"].attributes == {"city": "Oslo", "zip": "0150"}


def test_only_new_data_has_a_new_time(project, command, out, tmp_path):
    books = project.with_name("books.csv")
    assert items_time(books) == NOON
    books.touch()
    assert items_time(books) == NOON
    before = time.time()
    command({}, "export", "--out", out, "--config", project)
    copied = shutil.copytree(out, tmp_path / "copied", copy_function=shutil.copyfile)
    assert before - 10 <= items_time(copied / "items.books.jsonl") <= time.time() - 10
    books.write_text(books.read_text().replace("drama", "tragedy"))
    assert items_time(books) > before - 1


def test_export_replaces_only_its_own_files_and_only_once_it_is_whole(
    source, run, command, out, project, redis_server
):
    assert "holds other files" in command({}, "export", "--out", project.parent, status=1)
    run(source.append({"ann": [like("1")]}))
    command({}, "export", "--out", out)
    (out / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in out.iterdir()}
    with redis_server.stopped():
        failed = command({"redis_url": redis_server.url}, "export", "--out", out, status=1)
    assert "unavailable" in failed
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    run(source.erase("ann"))
    command({}, "export", "--out", out)
    assert (out / "notes.txt").exists()
    assert not (out / "events.jsonl").exists()


def test_damaged_backup_loads_nothing(source, run, command, out, tmp_path):
    run(source.append({"ann": [like("1")]}))
    command({}, "export", "--out", out)
    backup = out / "store.jsonl.gz"
    backup.write_bytes(backup.read_bytes()[:-4])
    assert "damaged" in command({"state_dir": tmp_path / "target"}, "import", out, status=1)
    target = store_for(Settings(state_dir=tmp_path / "target"))
    assert run(target.record(user_key("ann"))).user_id is None
    run(target.aclose())
