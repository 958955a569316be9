"""Serves `dsam`. `training.neural.networks.dsam` has the network."""

import math
from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Folder, Ints
from app.engine.encoder import one_thread_session
from app.engine.profile import Profile
from app.engine.signals.base import Judge, offset_of
from app.engine.signals.documents import joined, numbered
from app.engine.signals.pairs import GRAPH_FILE, Inputs, Pooled
from app.engine.text import terms


class Dsam(Judge):
    def __init__(self, folder: Folder, starts: Sequence[int]) -> None:
        super().__init__(starts)
        self._session = one_thread_session(folder.path / GRAPH_FILE)
        self._number_of = {word: number for number, word in enumerate(folder.json("words"), 1)}
        self._documents = folder.array("documents")
        self._contents = folder.array("contents")
        self._standing = folder.array("standing")
        """(keys, 2): the logarithm of an item's likes, and its rating offset."""
        self._usual = folder.array("usual")
        """Each domain's mean rating, or NaN."""
        self._settings = folder.json("settings")

    def rates(self, target: int) -> bool:
        return not np.isnan(self._usual[target])

    def opinion(self, profile: Profile, target: int) -> Pooled | None:
        def describe(rows: Ints) -> Inputs:
            keys = self.starts[target] + rows[None]
            return {
                "target_documents": self._documents[keys].astype(np.int64),
                "target_contents": self._contents[keys].astype(np.int64),
                "standing": self._standing[keys],
            }

        sources = [
            (math.sqrt(len(own)), self._user(profile[own], source, target))
            for source, own in self.by_source(profile)
        ]
        return Pooled(self._session, sources, describe) if sources else None

    def _user(self, profile: Profile, source: int, target: int) -> Inputs:
        liked = profile.keys[profile.pulls > 0][: self._settings["history"]]
        pieces = self._documents[liked].astype(np.int64)
        for place, key in enumerate(liked.tolist()):
            own = numbered(terms(profile.reviews.get(key, "")), self._number_of, pieces.shape[1])
            if any(own):
                pieces[place] = own
        pooled = liked[: self._settings["pooled_likes"]]
        offset = offset_of(profile.stars, np.nan_to_num(self._usual[source]))
        return {
            "user_document": np.tile(joined(pieces), (len(pooled), 1)),
            "source_document": self._documents[pooled].astype(np.int64),
            "source_content": self._contents[pooled].astype(np.int64),
            "user_offset": np.full(len(pooled), offset),
            "domain": np.array([target], np.int64),
        }
