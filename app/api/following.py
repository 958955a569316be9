"""Follows a models folder: finds the bundle to start with, and each one that should replace it."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.api.executor import use_one_thread
from app.engine import answers, releases
from app.engine.query import Query
from app.engine.recommender import Recommender
from app.errors import SegueError

# A refusal can be the machine's doing, such as too many open files.
_SECONDS_TO_RETRY = 30
_log = logging.getLogger("segue.releases")


@dataclass(frozen=True)
class _Refusal:
    reason: str
    seen: object
    """The pointer and the files, as they were."""
    at: float


class Follower:
    """Its methods read the disk and take seconds, so a server calls them on a thread."""

    def __init__(self, models: Path) -> None:
        self._models = models
        self._refusal: _Refusal | None = None
        self.version: str | None = None
        """The name of the folder that was opened last."""

    @property
    def refusing(self) -> bool:
        return self._refusal is not None

    def first(self, served_before: str | None = None) -> Recommender:
        """The current bundle or, if that is unusable, the last one that is not."""
        try:
            return self._open(releases.current(self._models).name)
        except SegueError as error:
            known = [served_before] if served_before else []
            for version in [*known, *reversed(releases.earlier(self._models))]:
                with suppress(SegueError):
                    recommender = self._open(version)
                    self._refuse(error, None)
                    return recommender
            raise

    def next(self) -> Recommender | None:
        """The current bundle, if it is another one and passes its checks."""
        seen, refusal = None, self._refusal
        try:
            folder = releases.current(self._models)
            if folder.name == self.version:
                self._refusal = None
                return None
            seen = (folder, _files_of(folder))
            if refusal and refusal.seen == seen and time.time() - refusal.at < _SECONDS_TO_RETRY:
                return None
            use_one_thread()
            recommender = self._open(folder.name)
        except SegueError as error:
            self._refuse(error, seen)
            return None
        self._refusal = None
        return recommender

    def _open(self, version: str) -> Recommender:
        bundle = releases.opened(self._models, version)
        try:
            recommender = Recommender(bundle)
            recommender.rehearse()
            for domain in bundle.catalog:
                likes = [{"domain": domain.name, "id": item} for item in domain.ids[:1]]
                query = Query.model_validate({"target": domain.name, "likes": likes})
                answers.as_json(recommender.recommend(query), bundle)
        except Exception as error:
            raise SegueError(f"The bundle {version} failed a trial request: {error}.") from error
        bundle.folder.let_go()  # The trial reads every item, and traffic may never do so.
        self.version = version
        return recommender

    def _refuse(self, error: SegueError, seen: object) -> None:
        if not self._refusal or self._refusal.reason != str(error):
            _log.error("Refused the current bundle, and serving %s. %s", self.version, error)
        self._refusal = _Refusal(str(error), seen, time.time())


def _files_of(folder: Path) -> object:
    """Changes while a copy is under way, so that the finished one is tried at once."""
    try:
        return {path: path.stat().st_ctime_ns for path in folder.rglob("*")}
    except OSError:
        return None
