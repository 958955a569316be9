"""Serves `tecdr`. `training.neural.networks.tecdr` has the network."""

import math
from collections.abc import Sequence

import numpy as np

from app.engine.arrays import Folder
from app.engine.encoder import one_thread_session
from app.engine.profile import Profile
from app.engine.signals.base import Judge
from app.engine.signals.pairs import GRAPH_FILE, Inputs, Pooled


class Tecdr(Judge):
    def __init__(self, folder: Folder, starts: Sequence[int]) -> None:
        super().__init__(starts)
        self._session = one_thread_session(folder.path / GRAPH_FILE)
        self._items = folder.array("items")
        self._trained = folder.array("trained")
        """(sources, targets): whether any user taught it this pair of domains."""
        self._settings = folder.json("settings")

    def opinion(self, profile: Profile, target: int) -> Pooled | None:
        sources = [
            (math.sqrt(len(own)), self._user(profile[own], source, target))
            for source, own in self.by_source(profile)
            if self._trained[source, target]
        ]
        items = self._items[self.starts[target] :]
        if not sources:
            return None
        return Pooled(self._session, sources, lambda rows: {"targets": items[rows][None]})

    def _user(self, profile: Profile, source: int, target: int) -> Inputs:
        history = profile.active()[: self._settings["history"]]
        liked = history.keys[history.pulls > 0][: self._settings["pooled_likes"]]
        return {
            "history": self._items[history.keys][None],
            "pulls": np.sign(history.pulls)[None],
            "sources": self._items[liked][:, None],
            "domains": np.array([source, target], np.int64),
        }
