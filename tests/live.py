"""A catalog that takes live changes, with no server."""

import numpy as np
import orjson

from app.engine.answers import as_json
from app.engine.live.changes import Change, checked
from app.engine.query import NewItem, Query, ScoreQuery
from app.engine.recommender import Recommender
from app.engine.score_answers import score_json
from tests.planted import TASTES, WORDS, planted_items


class Live:
    """A catalog as a server keeps it: each write is checked, logged and applied."""

    def __init__(self, bundle, exhaustive=False):
        self.recommender, self.log = Recommender(bundle, exhaustive), {}

    def put(self, domain, item_id, **fields):
        record = checked(self.recommender.bundle.catalog[domain], item_id, NewItem(**fields))
        return self.apply(Change(domain, item_id, orjson.loads(orjson.dumps(record))))

    def delete(self, domain, item_id):
        last = self.log.get((domain, item_id))
        return self.apply(Change(domain, item_id, last and last.item, deleted=True))

    def apply(self, *changes):
        self.log |= {change[:2]: change for change in changes}
        self.recommender = self.recommender.changed(changes)
        return self

    def result(self, target="books", stored=None, now=None, **fields):
        return self.recommender.recommend(Query(target=target, **fields), stored, now)

    def answer(self, **fields):
        return orjson.loads(as_json(self.result(**fields), self.recommender.bundle))

    def ids(self, **fields):
        return [item["id"] for item in self.answer(**fields)["items"]]

    def scored(self, items, target="books", **fields):
        query = ScoreQuery(target=target, items=items, **fields)
        return orjson.loads(score_json(self.recommender, query, None))["items"]

    def scores(self, items, **fields):
        return [item["score"] for item in self.scored(items, **fields)]

    def found(self, text, domain="books"):
        items = self.recommender.bundle.catalog[domain]
        return [items.ids[row] for row in items.titles.search(text, 5)]


def upsert(domain, item):
    attributes = {name: str(v) for name, v in item.items() if name not in ("id", "title")}
    texts = {"title": item["title"], "description": attributes.pop("description")}
    return Change(domain, item["id"], {**texts, "attributes": attributes})


def some_changes(seed, count=40):
    """Additions with twins, new texts, new attributes and deletions, in both domains."""
    random, changes = np.random.default_rng(seed), []
    for domain, size in (("movies", 40), ("books", 400)):
        built = planted_items(domain, size)
        for number, item in enumerate(random.choice(built, count, replace=False)):
            words = " ".join(random.choice(WORDS[random.choice(TASTES)], 4))
            edits = [
                {"id": f"new{number}"},
                {"id": f"new{number}", "title": "Twin", "creators": ""},
            ]
            edits += [{"description": words}, {"year": 2031}, {"setting": "rum"}]
            if number % 6 == 1:
                item = built[0]
            if number % 6 == 5:
                changes.append(Change(domain, item["id"], None, deleted=True))
            else:
                changes.append(upsert(domain, item | edits[number % 6]))
    return changes
