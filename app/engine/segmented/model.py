"""One target's `segmented` model, as a bundle holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import BaseModel

from app.engine.arrays import Floats, Folder, unit
from app.engine.encoder import one_thread_session
from app.engine.features import Vocabulary
from app.engine.items import Item
from app.engine.postings import Postings
from app.engine.segmented.columns import Segments, Values
from app.engine.segmented.features import Crowd, Items, pair_features
from app.engine.segmented.layout import POPULARITY, Layout

GRAPH_FILE = "model.onnx"
_PROFILES_REMEMBERED = 2_000
_CROWD_ARRAYS = ("usual", "trust", "tastes", "kinds", "popularity")


class Groups(BaseModel):
    """Which offsets each segment has. A segment that is not here has only the main effect."""

    names: list[str]
    group_of: dict[str, int]
    averaged: bool = False
    """Whether a user with several gets their mean, and not their sum."""

    def indicators(self, segments: Sequence[str]) -> Floats:
        held = np.zeros(len(self.names), np.float32)
        held[[self.group_of[name] for name in segments if name in self.group_of]] = 1
        return held / max(held.sum(), 1) if self.averaged else held


class Spec(BaseModel):
    layout: Layout
    segments: Segments
    groups: Groups


@dataclass(frozen=True)
class Meanings:
    """Shortens text vectors, around the mean of the catalog's."""

    center: Floats
    axes: Floats

    def __call__(self, vectors: Floats) -> Floats:
        """A zero vector stands for no text, and stays zero."""
        has_text = np.sign(np.abs(vectors).max(axis=-1, keepdims=True, initial=0))
        return unit((vectors - self.center) @ self.axes * has_text)


@dataclass(frozen=True, slots=True)
class Prediction:
    logits: Floats
    probabilities: Floats
    shared: Floats
    """Each feature's main effect."""
    offsets: Floats
    """What the user's segments add to each."""


class Segmented:
    def __init__(self, folder: Folder, encode: Callable[[str], Floats] | None) -> None:
        self.spec = Spec.model_validate(folder.json("spec"))
        layout = self.spec.layout
        self.items = Items(
            layout,
            Vocabulary.load(folder),
            Postings.load(folder / "words"),
            Postings.load(folder / "labels"),
            folder.array("meanings"),
            folder.array("numbers"),
        )
        self.crowd = Crowd(
            layout,
            folder.json("tokens"),
            Postings.load(folder / "liked"),
            *map(folder.array, _CROWD_ARRAYS),
        )
        self._shorten = Meanings(folder.array("center"), folder.array("axes"))
        self._encode = encode
        self._session = one_thread_session(folder.path / GRAPH_FILE)
        self.meaning_of = lru_cache(_PROFILES_REMEMBERED)(self._meaning_of)

    @staticmethod
    def save(folder: Folder, spec: Spec, items: Items, crowd: Crowd, shorten: Meanings) -> None:
        folder.save_json("spec", spec.model_dump())
        folder.save_json("tokens", crowd.token_of)
        items.vocabulary.save(folder)
        for name, postings in (
            ("words", items.words),
            ("labels", items.labels),
            ("liked", crowd.liked),
        ):
            postings.save(folder / name)
        arrays = {"meanings": items.meanings, "numbers": items.numbers, **vars(shorten)}
        arrays |= {name: getattr(crowd, name) for name in _CROWD_ARRAYS}
        for name, array in arrays.items():
            folder.save_array(name, array)

    def _meaning_of(self, text: str) -> Floats:
        if not text or not self.spec.layout.described or self._encode is None:
            return np.zeros(self._shorten.axes.shape[1], np.float32)
        return self._shorten(self._encode(text))

    def features(self, user: Values) -> Floats:
        """For the whole catalog: (features, rows)."""
        meaning = self.meaning_of(self.spec.layout.user_text(user))
        return pair_features(self.items, self.crowd, user, meaning)

    def describe_new(self, features: Floats, user: Values, items: Sequence[Item]) -> None:
        """Overwrite all but what the crowd thinks, for items that are not in the catalog."""
        layout = self.spec.layout
        meanings = np.array([self._meaning_of(item.text) for item in items])
        own = np.zeros((len(layout.own_names), len(items)), np.float32)
        ready = Items.of(layout, self.items.vocabulary, items, meanings)
        ready.fill(own, user, self.meaning_of(layout.user_text(user)))
        features[: len(own)] = own
        features[layout.names.index(POPULARITY)] = 0

    def predict(self, features: Floats, user: Values) -> Prediction:
        groups = self.spec.groups.indicators(self.spec.segments.of(user))
        return Prediction(*self._session.run(None, {"features": features, "groups": groups}))
