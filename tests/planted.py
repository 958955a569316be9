"""Data whose right answers are known by construction."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
import orjson
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import segue
from app.engine import releases
from app.engine.answers import as_json
from app.engine.bundle import Bundle
from app.engine.query import Query, ScoreQuery
from app.engine.recommender import Recommender
from app.engine.score_answers import score_json
from training.neural.jobs import has_extra
from training.signals import SIGNALS

WORDS = {
    "noir": "detective murder alley gangster rain whisky alibi widow corrupt shadow revolver clue",
    "space": "starship galaxy orbit alien rocket nebula android colony planet comet laser warp",
    "romance": "wedding kiss heart ballroom letter courtship duke longing roses bride dance vow",
    "pirates": "galleon treasure plank parrot mutiny cutlass island rum cannon sail reef captain",
}
WORDS = {taste: words.split() for taste, words in WORDS.items()}
TASTES = list(WORDS)
HISTORY_SIGNALS = [
    n for n, signal in SIGNALS.items() if n != "segmented" and not signal.only_if_listed
]
PAPERS = [name for name, signal in SIGNALS.items() if signal.only_if_listed]
NEEDS_TORCH = pytest.mark.skipif(not has_extra(), reason='Needs: pip install ".[neural]"')
QUICKLY = """
lightfusion.backbone = "encoder"
lightfusion.epochs = 2
lightfusion.examples = 3000
lightfusion.learning_rate = 3e-3
tecdr.epochs = 3
tecdr.examples = 8000
tecdr.batch_size = 128
tecdr.learning_rate = 1e-2
tecdr.meta_users = 16
dsam.epochs = 2
dsam.examples = 5000
dsam.batch_size = 128
dsam.learning_rate = 1e-2
dsam.document_words = 8
dsam.factors = 8
"""
FILLER = "story life city friend secret night journey family year world house road".split()


def write_csv(path, rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_encoder(folder, dimensions=32):
    """A real ONNX encoder, in miniature: the words of one taste lie close together."""
    random = np.random.default_rng(0)
    vocabulary = ["[UNK]", *FILLER, *(word for words in WORDS.values() for word in words)]
    table = random.normal(size=(len(vocabulary), dimensions))
    table[0] *= 0.1
    for words in WORDS.values():
        table[[vocabulary.index(word) for word in words]] += random.normal(size=dimensions)
    weights = {"table": table, "turn": np.linalg.qr(random.normal(size=(dimensions,) * 2)).Q}
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["words"]),
            helper.make_node("MatMul", ["words", "turn"], ["states"]),
        ],
        "encoder",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["batch", "length", None])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    folder.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def taste_of(item_id):
    return item_id.split("-")[0]


def planted_items(domain, per_taste, seed=0):
    random = np.random.default_rng([seed, len(domain)])
    return [
        {
            "id": f"{taste}-{domain[0]}{n}",
            "title": f"{' '.join(random.choice(words, 2, replace=False)).title()} {domain[0]}{n}",
            "description": " ".join([*random.choice(words, 5), *random.choice(FILLER, 4)]),
            "genres": f"{taste}|{random.choice(['drama', 'comedy'])}",
            "creators": f"{taste} maker {n // 5}",
            "year": 1950 + n % 70,
            "setting": words[n % 4],
        }
        for taste, words in WORDS.items()
        for n in range(per_taste)
    ]


def planted_likes(sizes, users, seed=0, paired=True):
    """Each user likes a few items of one taste in each domain, the earlier ones more often."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        taste = TASTES[user % len(TASTES)]
        for domain, size in sizes.items():
            odds = 1 / (np.arange(size) + 5)
            picked = random.choice(size, random.integers(2, 8), replace=False, p=odds / odds.sum())
            name = f"reader{user}" if paired else f"{domain}{user}"
            rows += [
                {"user_id": name, "domain": domain, "item_id": f"{taste}-{domain[0]}{n}"}
                for n in picked
            ]
    return rows


def write_project(folder, catalogs, interactions=(), extra="", model=""):
    """Write tables and a config. A catalog that is None has ids only."""
    folder.mkdir(parents=True, exist_ok=True)
    write_encoder(folder / "encoder")
    lines = []
    for domain, items in catalogs.items():
        lines.append(f"[domains.{domain}]")
        if items is not None:
            write_csv(folder / f"{domain}.csv", items)
            lines.append(f'items = "{domain}.csv"')
    if interactions:
        write_csv(folder / "events.csv", interactions)
        lines += ["[[interactions]]", 'path = "events.csv"']
    lines += [extra, "[model]", 'encoder = "encoder"', "tuning_seconds = 0", model]
    (folder / "segue.toml").write_text("\n".join(lines), encoding="utf-8")
    return folder / "segue.toml"


@dataclass
class Planted:
    config: Path
    models: Path

    @classmethod
    def build(cls, config, *options):
        models = config.parent / "models"
        assert segue.main(["build", str(config), "--out", str(models), *options]) == 0
        return cls(config, models)

    @cached_property
    def bundle(self):
        return Bundle(releases.current(self.models))

    def answer(self, target="books", stored=None, now=None, exhaustive=False, **fields):
        recommender = Recommender(self.bundle, exhaustive)
        result = recommender.recommend(Query(target=target, **fields), stored, now)
        return orjson.loads(as_json(result, self.bundle))

    def recommend(self, model="blend", **fields):
        return self.answer(model=model, **fields)["items"]

    def score(self, items, target="jobs", stored=None, **fields):
        query = ScoreQuery(target=target, items=items, **fields)
        return orjson.loads(score_json(Recommender(self.bundle), query, stored))

    def ids(self, **fields):
        return [item["id"] for item in self.recommend(**fields)]

    def movies_of(self, taste, count=3):
        return [{"domain": "movies", "id": f"{taste}-m{n}"} for n in range(count)]

    def books_of(self, taste, count=3):
        return [{"domain": "books", "id": f"{taste}-b{n}"} for n in range(count)]

    def share_of(self, taste, items):
        return sum(taste_of(item["id"]) == taste for item in items) / len(items)
