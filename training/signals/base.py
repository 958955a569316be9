"""What a signal is: settings, and a way to turn a dataset into channels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from scipy.sparse import csr_matrix

from app.engine.arrays import Floats, Folder, Ints
from app.engine.blend import LENGTHS
from app.engine.manifest import Weights
from app.schema import Strict
from training.data.dataset import Dataset
from training.signals.tables import Table
from training.signals.texts import Texts

Default = float | tuple[float, ...]
"""A weight, or one for each of `LENGTHS`."""


@dataclass(frozen=True)
class Prior:
    """A score for each row of the target, whatever the user likes."""

    values: Floats
    default: Default = 0.0
    """Its weight where no held-out users say otherwise."""
    source: str | None = None
    """The only source domain that it is for."""


@dataclass(frozen=True)
class Vectors:
    """A like adds `likes[key] . items[row]`. Either may be in float16."""

    likes: Floats
    items: Floats
    default: Default = 0.0
    unmet: Callable[[Ints], tuple[Floats, Floats]] | None = None
    """Both sides of some sorted keys without their interactions, unless that is this or zero."""


@dataclass(frozen=True)
class Neighbors:
    """A like adds `strengths[key, row]`, which is above zero for only a few rows."""

    strengths: csr_matrix | Table
    default: Default = 0.0


Channel = Prior | Vectors | Neighbors
Channels = dict[str, Channel]


@dataclass(frozen=True)
class Fit:
    channels: dict[str, Channels]
    """By target domain."""
    embedding: Floats | None = None
    """(keys, dimensions), whose directions later signals may build on."""
    texts: Texts | None = None
    remarks: list[str] = field(default_factory=list)
    save_judge: Callable[[Folder], None] | None = None
    """Writes what the signal's class in `app.engine.signals` opens, if it has one."""


def channels_of(fits: Mapping[str, Fit], target: str, source: str | None = None) -> Channels:
    """Every signal's channels under their full names; with `source`, those that apply to it."""
    return {
        f"{signal}.{name}": channel
        for signal, fit in fits.items()
        for name, channel in fit.channels[target].items()
        if not (source and isinstance(channel, Prior) and channel.source not in (None, source))
    }


def defaults_of(channels: Channels) -> Weights:
    return {name: by_length(channel.default) for name, channel in channels.items()}


def by_length(weight: Default) -> list[float]:
    return [*weight] if isinstance(weight, tuple) else [weight] * len(LENGTHS)


@dataclass(frozen=True)
class Context:
    seed: int
    encoder: str
    cache: Path
    earlier: Mapping[str, Fit] = field(default_factory=dict)


class Signal(Strict):
    """Its fields are its settings, from `[model.<name>]`."""

    name: ClassVar[str]
    reads_interactions: ClassVar[bool] = True
    """If so, it is fitted anew for each fold of hidden users."""
    can_be_dropped: ClassVar[bool] = True
    only_if_listed: ClassVar[bool] = False
    indexed: ClassVar[bool] = False
    """Whether it gets a FAISS index of its own, beside the blend's."""
    choices: ClassVar[Mapping[str, Sequence[float]]] = {}
    """Values, in order, that `build` may try for each setting that the config leaves alone."""

    def missing(self, data: Dataset) -> str | None:
        """What the data lacks for this signal, if anything."""
        several = (data.likes.getnnz(axis=1) > 1).sum() > 1
        return None if several else "users who like more than one item"

    def seconds(self, data: Dataset) -> float:
        """Roughly how long a fit takes. A clock would make the result depend on the machine."""
        return 0.0

    @abstractmethod
    def fit(self, data: Dataset, context: Context) -> Fit: ...


class Late(Signal):
    """One that is too slow to fit for every fold. `training.blend.late` gives it its weight."""

    only_if_listed = True

    blend: bool = True
    """Whether to try it in the blend, which takes a second fit."""
