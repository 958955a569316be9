"""`segue build`, as its user sees it."""

import re
import shutil

import pytest

import segue
from app.engine import releases
from app.engine.bundle import Bundle
from app.errors import SegueError
from tests.planted import Planted, planted_items, write_csv, write_project

CATALOGS = {"movies": planted_items("movies", 3), "books": planted_items("books", 3)}
EVENT = {"user_id": "u", "domain": "books", "item_id": "noir-b0"}


def test_it_says_what_it_read_and_skipped(tmp_path, capsys):
    books = [*CATALOGS["books"], CATALOGS["books"][0], {"title": "No id"}, {"id": "bare"}]
    events = [EVENT, {**EVENT, "item_id": "gone"}, {**EVENT, "user_id": ""}, {**EVENT, "rating": 5}]
    Planted.build(write_project(tmp_path, {**CATALOGS, "books": books}, events))
    said = capsys.readouterr().out
    for line in (
        "books.csv: 13 items",
        "skipped 1 row: repeats of a row (row 14)",
        "skipped 1 row: no id (row 15)",
        "1 without title, 1 without description, 1 without genres",
        "skipped 1 row: the item is not among books (row 3)",
        "skipped 1 row: no user_id (row 4)",
        "ratings from 1 to 5",
        "left out: it needs users who like more than one item",
    ):
        assert line in said


def test_a_rebuild_encodes_only_what_is_new(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SEGUE_CACHE_DIR", str(tmp_path / "cache"))
    config = write_project(tmp_path, CATALOGS, model="content.quantize = false")
    first = Planted.build(config).bundle.manifest.version
    write_csv(tmp_path / "books.csv", [{"id": "new", "title": "Comet"}, *CATALOGS["books"][::-1]])
    second = Planted.build(config).bundle.manifest.version
    assert re.findall(r"(\d+) texts encoded", capsys.readouterr().out) == ["24", "1"]
    assert {path.name for path in (tmp_path / "models/versions").iterdir()} == {first, second}


def test_sparse_and_non_latin_items_work(tmp_path):
    films = [{"id": "1", "title": "宇宙戦艦の冒険"}, {"id": "2", "title": "Война"}, {"id": "3"}]
    books = [
        {"id": "a", "title": "恋の手紙"},
        {"id": "b", "title": "宇宙戦艦と少年"},
        {"id": "c", "title": "Война и мир", "genres": "роман"},
        {"id": "d"},
    ]
    built = Planted.build(write_project(tmp_path, {"movies": films, "books": books}))
    assert built.ids(likes=[{"id": "1"}])[0] == "b"
    assert built.ids(likes=["война"])[0] == "c"
    assert built.answer(likes=[{"id": "3"}])["strategy"] == "popular"


def test_one_item_is_enough(tmp_path):
    built = Planted.build(write_project(tmp_path, {"books": [{"id": "0439", "title": "1984"}]}))
    assert [(item["id"], item["title"]) for item in built.recommend(text="a")] == [("0439", "1984")]


def test_columns_are_typed_by_their_values_unless_stated(tmp_path):
    book = {"id": "1", "pages": "320", "isbn13": "9780439023481", "zone": "7", "tags": "a | b"}
    book |= {"shelf": "007", "available_from": "2001-02-03"}
    config = write_project(tmp_path, {"books": [book]}, extra='types = { zone = "category" }')
    assert Planted.build(config).recommend()[0]["attributes"] == {
        "pages": 320,
        "isbn13": "9780439023481",
        "zone": "7",
        "tags": ["a", "b"],
        "shelf": "007",
        "available_from": "2001-02-03T00:00:00Z",
    }


@pytest.mark.parametrize(
    ("scale", "liked", "seen", "disliked"),
    [
        ("", 4, 3, 2),
        ("", 4.5, 3.5, 0.5),
        ("", 8, 7, 4),
        ("[0, 100]", 80, 50, 0),
        ("[-1, 1]", 1, 0, -1),
    ],
)
def test_only_high_ratings_make_an_item_popular(tmp_path, scale, liked, seen, disliked):
    votes = {"noir-b0": [disliked] * 3, "noir-b1": [seen] * 3, "noir-b2": [liked]}
    events = [
        {"user_id": user, "domain": "books", "item_id": item, "rating": rating}
        for item, ratings in votes.items()
        for user, rating in enumerate(ratings)
    ]
    config = write_project(tmp_path, CATALOGS, events, extra=scale and f"rating_scale = {scale}")
    first, second, *_ = Planted.build(config).recommend()
    assert (first["id"], second["score"]) == ("noir-b2", 0)


def test_files_in_different_user_spaces_share_no_users(tmp_path):
    def hidden_users(space):
        for domain in CATALOGS:
            rows = [{"user_id": n, "item_id": f"noir-{domain[0]}{n % 3}"} for n in range(30)]
            write_csv(tmp_path / f"{domain}_likes.csv", rows)
        tables = "".join(
            f'[[interactions]]\npath = "{d}_likes.csv"\ndomain = "{d}"\nuser_space = "{space(d)}"\n'
            for d in CATALOGS
        )
        shutil.rmtree(tmp_path / "models", ignore_errors=True)
        built = Planted.build(write_project(tmp_path, CATALOGS, extra=tables))
        return list(built.bundle.manifest.domains["books"].quality)

    assert hidden_users(lambda domain: "shop") == ["movies"]
    assert hidden_users(lambda domain: domain) == []


EVENTS = "user_id,domain,item_id,rating,type\nu,books,noir-b0,5,\n"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("books.csv", "id,title\n1,a\n1,b\n", "books.csv, row 3: id '1' is also on row 2"),
        ("books.csv", "id,year\nnoir-b0,soon\n", "books.csv, row 2: year 'soon' is not a number"),
        ("books.csv", "id,title\n", "books.csv: no row has a value for id"),
        ("books.csv", "id\n0042\n", "row 2: item_id 'noir-b0' is not among books.*like '0042'"),
        ("events.csv", EVENTS + "u,books,noir-b1,good,\n", "row 3: rating 'good' is not a number"),
        ("events.csv", EVENTS + "u,books,noir-b1,70,\n", "does not tell their scale"),
        ("events.csv", EVENTS + "u,music,1,,\n", "row 3: domain 'music' is not one of movies"),
        ("events.csv", EVENTS + "u,books,noir-b1,,buy\n", r"row 3: type 'buy'.*\[events\]"),
        ("events.csv", "user_id,item_id\nu,noir-b0\n", "events.csv: add a domain column"),
        ("segue.toml", "[domains.books]\nitem = 'a'", "domains.books: .*Did you mean 'items'"),
        ("segue.toml", "[domains.books]\nitems = 'gone.csv'", "gone.csv: No such file"),
        ("segue.toml", "[domains.books]\n[model]\nsignals = ['graf']", "Did you mean 'graph'"),
        ("segue.toml", "[domains.books]\n[model.graph]\nstep = 1", "Did you mean 'steps'"),
        ("segue.toml", "[domains.books\n", "segue.toml: .*line 1"),
        ("segue.toml", "[domains.books]\n", "neither an items file nor interactions"),
        (
            "segue.toml",
            "[domains.books]\nitems = 'books.csv'\n[model]\nsignals = ['factors']",
            "The signal factors needs users who like more than one item",
        ),
        ("encoder/model.onnx", "not a graph", "The encoder 'encoder'"),
    ],
)
def test_bad_input_is_named_and_leaves_the_bundle(tmp_path, capsys, file, content, message):
    built = Planted.build(write_project(tmp_path, CATALOGS, [EVENT]))
    before = {path: path.is_file() and path.read_bytes() for path in built.models.rglob("*")}
    (tmp_path / file).write_text(content)
    assert segue.main(["build", str(built.config), "--out", str(built.models)]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert {
        path: path.is_file() and path.read_bytes() for path in built.models.rglob("*")
    } == before


@pytest.mark.parametrize("project", ["planted", "papers"])
def test_a_bundle_holds_no_user_id_and_no_path(project, request):
    planted = request.getfixturevalue(project)
    for path in releases.current(planted.models).rglob("*.*"):
        content = path.read_bytes()
        assert b"reader1" not in content
        assert str(planted.config.parent).encode() not in content


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("catalog/0/ids.json", "noir", "rion", "ids.json does not match its checksum"),
        ("manifest.json", '"format": 1', '"format": 99', "it has format 99"),
    ],
)
def test_a_changed_bundle_is_refused(planted, tmp_path, file, old, new, message):
    copy = shutil.copytree(releases.current(planted.models), tmp_path / "bundle")
    (copy / file).write_text((copy / file).read_text().replace(old, new))
    with pytest.raises(SegueError, match=message):
        Bundle(copy)
