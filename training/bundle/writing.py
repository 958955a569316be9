"""Writes a bundle's files and its manifest."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from app.engine import catalog, manifest
from app.engine.arrays import Folder
from app.engine.blend import Blend
from app.engine.bundle import checksum
from app.engine.live.placing import LABELS
from app.engine.manifest import BLEND, POPULAR, Manifest, Target
from app.engine.names import Names
from app.engine.text import words
from training.blend.learn import Model
from training.bundle.indexing import build_index
from training.bundle.packing import pack
from training.bundle.placing import save_labels, save_placing
from training.config import Config
from training.data.dataset import Dataset, Domain
from training.signals.base import Prior, Signal, channels_of
from training.signals.popular import OVERALL
from training.work import progress


def write_bundle(
    path: Path,
    version: str,
    config: Config,
    data: Dataset,
    model: Model,
    items_times: dict[str, float] | None = None,
) -> None:
    """Empties `model.fits` once they are on disk, to make room for the rest."""
    folder = Folder(path)
    encoders = {n: f.texts.save(folder / "text" / n) for n, f in model.fits.items() if f.texts}
    known = {word for item in data.items for word in words(item.title or "")}
    known.update(model.texts.terms.known_words if model.texts else ())
    Names.save(folder, "known_words", sorted(known))
    signals = _kept_signals(model, config.model.signals or ())
    for name in signals:
        if save := model.fits[name].save_judge:
            save(folder / "signals" / name)
    targets = {
        domain.name: _target(folder / "blend" / position, data, domain, model, signals)
        for position, domain in enumerate(progress(data.domains, "Packing"))
    }
    overall = [model.fits[POPULAR].channels[domain.name][OVERALL] for domain in data.domains]
    has_labels = LABELS in model.fits
    model.fits.clear()

    if has_labels:
        save_labels(folder / "labels", data)
    for position, (domain, prior) in enumerate(zip(data.domains, overall, strict=True)):
        assert isinstance(prior, Prior)
        own = folder / "catalog" / position
        catalog.Domain.save(own, domain.name, domain.items, domain.kinds, prior.values)
    saved = catalog.Catalog(folder / "catalog", list(targets))
    for position, (name, target) in enumerate(progress(targets.items(), "Indexing")):
        own = folder / "blend" / position
        blend = Blend(own, target, saved[name], saved)
        for indexed in (BLEND, *(signal for signal in signals if model.signals[signal].indexed)):
            if scan := build_index(own, blend, indexed, saved, config.model.seed):
                target.scans[indexed] = scan
        if learned := model.segmented.get(name):
            learned.save(folder / "segmented" / position)
            target.segmented = learned.info
    files = sorted(file for file in path.rglob("*") if file.is_file())
    described = Manifest(
        version=version,
        created=datetime.now(UTC),
        domains=targets,
        signals=signals,
        settings={name: _settings(signal) for name, signal in model.signals.items()},
        encoders=encoders,
        events=config.meanings,
        user_columns=data.people.kinds,
        half_life=data.half_life,
        items_times=items_times or {},
        checksums={file.relative_to(path).as_posix(): checksum(file) for file in files},
    )
    folder.new_file(manifest.FILE).write_text(described.model_dump_json(indent=1), "utf-8")


def _settings(signal: Signal) -> dict[str, object]:
    """A bundle is shared, so it names a file or a folder without its path."""
    return {
        name: Path(value).name if isinstance(value, str) and Path(value).exists() else value
        for name, value in signal.model_dump().items()
    }


def _kept_signals(model: Model, listed: Collection[str]) -> list[str]:
    blended = {
        channel.partition(".")[0] for models in model.weights.values() for channel in models[BLEND]
    }
    return [
        name
        for name, signal in model.signals.items()
        if name in blended or name in listed or not signal.can_be_dropped
    ]


def _target(
    folder: Folder, data: Dataset, domain: Domain, model: Model, signals: list[str]
) -> Target:
    sources = [source.name for source in data.domains]
    weights = {
        name: {source: model.weights[source, domain.name][name] for source in sources}
        for name in (BLEND, *signals)
    }
    used = {name for by_source in weights.values() for one in by_source.values() for name in one}
    channels = {n: c for n, c in channels_of(model.fits, domain.name).items() if n in used}
    # With the channels that every source uses first, a query's columns tend to be one short run.
    users = Counter(name for one in weights[BLEND].values() for name in one)
    channels = dict(sorted(channels.items(), key=lambda entry: -users[entry[0]]))
    save_placing(folder / "placing", data, domain, model.fits, channels)
    return Target(
        items=len(domain),
        interactions=int(np.count_nonzero(domain.holds(data.events.keys))),
        channels=pack(folder, channels, data.size, len(domain)),
        weights=weights,
        reranking={s: w for (s, t), w in model.reranking.items() if t == domain.name and w},
        quality={s: q for (s, t), q in model.quality.items() if t == domain.name},
    )
