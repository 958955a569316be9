"""Vectors that come with the catalog."""

import time

import numpy as np
import polars as pl
import pytest

import segue
from app.engine.encoder import Encoder
from app.engine.items import Item
from app.profiles import store_for
from app.profiles.item_log import ItemChange
from app.settings import Settings
from tests.live import Live
from tests.planted import TASTES, Planted, planted_items, taste_of, write_project
from training.config import load_config
from training.data.tables import Tables

CATALOGS = {domain: planted_items(domain, 40) for domain in ("movies", "books")}
BOOK_IDS = [item["id"] for item in CATALOGS["books"]]


def project(folder, vector_of):
    """The rows of a vector file are in another order than the items, and one is of no item."""
    config = write_project(folder, CATALOGS)
    text = config.read_text()
    for domain, items in CATALOGS.items():
        rows = [*items[::-1], {**items[0], "id": "noir-gone"}]
        vectors = np.array([vector_of(row) for row in rows])
        frame = pl.DataFrame({"id": [row["id"] for row in rows], "vector": vectors})
        frame.write_parquet(folder / f"{domain}.parquet")
        text = text.replace(f'"{domain}.csv"', f'"{domain}.csv"\nvectors = "{domain}.parquet"')
    config.write_text(text)
    return config


def meaning(built, text):
    return np.abs(built.bundle.text.scores(text, built.bundle.catalog["books"])).max()


def test_vectors_of_another_model_serve_likes_texts_and_live_items(tmp_path):
    random = np.random.default_rng(0)
    centers = dict(zip(TASTES, random.normal(size=(4, 20)), strict=True))
    config = project(tmp_path, lambda i: centers[taste_of(i["id"])] + random.normal(0, 0.3, 20))
    built = Planted.build(config)
    assert built.share_of("noir", built.recommend(likes=built.movies_of("noir"))) == 1
    # Most of these share no word with the text.
    assert built.share_of("space", built.recommend(text="nebula", k=38, max_per={})) == 1
    live = Live(built.bundle).put("books", "new", title="Rum", description="galleon parrot")
    scores = [live.scores(["new"], likes=built.movies_of(taste))[0] for taste in TASTES]
    assert TASTES[np.argmax(scores)] == "pirates"


def test_the_encoders_own_vectors_give_the_same_scores_for_a_text(tmp_path, capsys):
    plain = Planted.build(write_project(tmp_path / "plain", CATALOGS))
    files = tmp_path / "plain" / "encoder"
    encoder = Encoder(files / "model.onnx", files / "tokenizer.json", "mean")

    def encoded(row):
        lists = {name: row[name].split("|") for name in ("genres", "creators")}
        return encoder.encode(Item(row["id"], row["title"], row["description"], lists).text)

    given = Planted.build(project(tmp_path / "given", encoded))
    assert "explains 100%" in capsys.readouterr().out
    first, second = (
        built.bundle.text.scores("rum island", built.bundle.catalog["books"])
        for built in (plain, given)
    )
    assert second == pytest.approx(first, abs=0.03 * float(first.max()))


def test_vectors_unrelated_to_the_text_leave_a_text_to_its_words(tmp_path, capsys):
    random = np.random.default_rng(0)
    vectors = {item["id"]: random.normal(size=32) for own in CATALOGS.values() for item in own}
    vectors["space-b7"] = vectors["noir-gone"] = vectors["noir-m0"]
    built = Planted.build(project(tmp_path, lambda item: vectors[item["id"]]))
    assert "lean on shared words" in capsys.readouterr().out
    assert "space-b7" in built.ids(likes=built.movies_of("noir", 1), k=3)
    assert meaning(built, "unheardof") < 0.05 * meaning(built, "nebula")
    assert built.share_of("space", built.recommend(text="nebula")) == 1


def test_an_export_keeps_the_vectors_or_says_why_not(tmp_path, capsys, run):
    config, out = project(tmp_path / "team", lambda item: [1, 2]), tmp_path / "out"

    def exported():
        assert segue.main(["export", "--out", str(out), "--config", str(config)]) == 0
        catalogs = Tables.read(load_config(out / "segue.toml")).catalogs.values()
        return [bool(catalog.vectors) for catalog in catalogs], capsys.readouterr().out

    assert exported()[0] == [True, True]
    store = store_for(Settings())
    store.open()
    run(store.items.write([ItemChange("books", "noir-b0", None, time.time())]))
    assert exported()[0] == [True, True]
    run(store.items.write([ItemChange("books", "new", {"title": "Rum"}, time.time())]))
    run(store.aclose())
    kept, said = exported()
    assert kept == [False, False]
    assert "Your vectors lack the items that were added live" in said


def books(last=(1.0, 2.0), ids=BOOK_IDS, usual=(1.0, 2.0)):
    return pl.DataFrame({"id": ids, "vector": [[*usual]] * (len(ids) - 1) + [last and [*last]]})


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (books(ids=BOOK_IDS[2:]), "no vector for 2 of the items, such as 'noir-b0', 'noir-b1'"),
        (books(ids=[*BOOK_IDS, "noir-b3"]), "row 161: id 'noir-b3' has a vector already"),
        (books((1.0, float("nan"))), "row 160: the vector holds NaN"),
        (books((1.0, None)), "row 160: the vector holds NaN"),
        (books((1.0, 1e300)), "row 160: the vector holds NaN, a null or an infinity"),
        (books((0.0, 0.0)), "row 160: the vector is all zeros"),
        (books((1.0, 2.0, 3.0)), "row 160: the vector has 3 numbers, and the first has 2"),
        (books(None), "row 160: the vector has 0 numbers"),
        (books((1.0, 2.0, 3.0), usual=(1.0, 2.0, 3.0)), "must all come from one model"),
        (books().rename({"vector": "embedding"}), "needs a column `vector`"),
        (books().rename({"id": "key"}), "id"),
        (books().clear(), "must have 2 to 4,096"),
        (None, "no Parquet file"),
    ],
)
def test_a_faulty_file_is_refused_by_name(tmp_path, capsys, frame, said):
    config, file = project(tmp_path, lambda item: [1, 2]), tmp_path / "books.parquet"
    file.write_text("id,vector\n") if frame is None else frame.write_parquet(file)
    assert segue.main(["check", str(config)])
    error = capsys.readouterr().err
    assert said in error
    assert "books.parquet" in error


def test_one_domain_alone_cannot_have_vectors(tmp_path, capsys):
    config = project(tmp_path, lambda item: [1, 2])
    config.write_text(config.read_text().replace('vectors = "books.parquet"', ""))
    assert segue.main(["check", str(config)])
    assert "domains.books needs vectors too" in capsys.readouterr().err
