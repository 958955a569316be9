"""Opens a bundle: everything that serving needs, with no network."""

import hashlib
from collections.abc import Mapping
from copy import copy
from pathlib import Path

import orjson

from app.engine import manifest
from app.engine.arrays import Folder
from app.engine.blend import Blend
from app.engine.catalog import Catalog
from app.engine.live.placing import LABELS, LabelSearch
from app.engine.manifest import Manifest
from app.engine.names import Names
from app.engine.segmented.model import Segmented
from app.engine.signals import JUDGES
from app.engine.space import Space
from app.engine.text_search import TextSearch
from app.errors import SegueError


class Bundle:
    def __init__(self, path: Path) -> None:
        self.manifest = _verified(path)
        self.folder = folder = Folder(path)
        names = list(self.manifest.domains)
        self.catalog = Catalog(folder / "catalog", names)
        self.known_words = Names(folder, "known_words")
        self.blends = {
            name: Blend(folder / "blend" / index, target, self.catalog[name], self.catalog)
            for index, (name, target) in enumerate(self.manifest.domains.items())
        }
        self.texts = {
            signal: TextSearch(folder / "text" / signal, encoder, names, self.known_words)
            for signal, encoder in self.manifest.encoders.items()
        }
        labels = folder / "labels"
        self.labels = LabelSearch.load(labels, names) if labels.path.exists() else None
        self._base: Bundle | None = None
        starts = [*(domain.start for domain in self.catalog), self.catalog.size]
        self.judges = {
            signal: judge(folder / "signals" / signal, starts)
            for signal, judge in JUDGES.items()
            if signal in self.manifest.signals
        }
        encode = self.text.encoder.encode if self.text else None
        self.segmented = {
            name: Segmented(folder / "segmented" / index, encode)
            for index, (name, target) in enumerate(self.manifest.domains.items())
            if target.segmented
        }

    @property
    def text(self) -> TextSearch | None:
        """The one that reads a request's `text`, unless the request names another signal."""
        return next(iter(self.texts.values()), None)

    @property
    def base(self) -> "Bundle":
        """Without any live change."""
        return self._base or self

    def view(self) -> "Bundle":
        """A copy whose parts may be replaced."""
        view = copy(self)
        view._base = self.base
        view.blends, view.texts = dict(self.blends), dict(self.texts)
        view.segmented = dict(self.segmented)
        return view

    def spaces(self, signal: str) -> Mapping[str, Space]:
        return self.labels.spaces if self.labels and signal == LABELS else self.texts[signal].spaces


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _verified(path: Path) -> Manifest:
    try:
        fields = orjson.loads((path / manifest.FILE).read_bytes())
        if fields["format"] != manifest.FORMAT:
            raise ValueError(
                f"it has format {fields['format']}, and this Segue reads format {manifest.FORMAT}"
            )
        read = Manifest.model_validate(fields)
        for name, expected in read.checksums.items():
            if checksum(path / name) != expected:
                raise ValueError(f"{name} does not match its checksum")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SegueError(f"The bundle {path} cannot be used: {error}.") from error
    return read
