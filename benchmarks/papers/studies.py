"""The comparisons. Each gives rows by name."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.engine.arrays import Floats, top
from app.engine.encoder import Pooling
from app.engine.manifest import BLEND, POPULAR
from app.engine.profile import Profile
from app.engine.recommender import Recommender
from app.engine.signals import RERANKERS
from app.settings import Settings
from benchmarks.papers.lab import Lab, Row, Rows, measure
from training.encoders.files import EncoderFiles
from training.encoders.vectors import encode_texts
from training.evaluation.lists import Ranker
from training.evaluation.questions import Question
from training.signals import SIGNALS
from training.signals.base import Context
from training.signals.lightfusion import LightFusion

ABLATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "lightfusion": {
        "text only": {"genres": False, "tfidf": False},
        "genres only": {"text": False, "tfidf": False},
        "TF-IDF only": {"text": False, "genres": False},
    },
    "cognitive": {
        "no similarity": {"similarity": False},
        "no alignment": {"alignment": False},
        "no adapter": {"adapter": False},
    },
    "tecdr": {
        "no LPE": {"lpe": False},
        "no LPE, no DKT": {"lpe": False, "dkt": False},
        "no meta step": {"meta_epochs": 0},
    },
    "dsam": {
        "DAM: no shared learning": {"shared_learning": False},
        "DSM: no attention": {"attention": False},
        "DM: neither": {"shared_learning": False, "attention": False},
        "no biases": {"biases": False},
    },
}
WEIGHTS = (0.0, 0.1, 0.3, 0.5, 0.7, 1.0)

# The curves take seven builds. Held-out quality gains little after these many epochs.
_BRIEFLY: dict[str, dict[str, int]] = {
    "lightfusion": {"epochs": 2},
    "cognitive": {},
    "tecdr": {"epochs": 4, "meta_epochs": 0},
    "dsam": {"epochs": 3},
}


def supported(lab: Lab) -> list[str]:
    return [name for name, signal in SIGNALS.items() if not signal().missing(lab.data)]


def side_by_side(lab: Lab) -> tuple[Rows, list[list[str]]]:
    """Every signal with its defaults, and the short lists of that blend."""
    signals, context = supported(lab), Context(0, "", Settings().cache_dir)
    papers = [name for name in ABLATIONS if name in signals]
    seconds = {}
    for name in papers:  # The build below finds these networks in the cache.
        started = time.monotonic()
        SIGNALS[name]().fit(lab.data, context)
        seconds[name] = time.monotonic() - started
    with lab.built(signals, {}) as recommender:
        short = lab.short_lists(recommender)
        rows = {name: lab.row(lab.served(recommender, name)) for name in (BLEND, *signals)}
        rows["the blend's 100, by popularity"] = lab.row(lab.served(recommender, POPULAR), short)
        errors, mixed_up = lab.errors(recommender), lab.errors(recommender, strangers=True)
        for name in papers:
            served, other = lab.served(recommender, name), f"{name}, another user's history"
            rows[other] = lab.row(served, short if name in RERANKERS else None, strangers=True)
            rows[other].errors = mixed_up.get(name, {})
            rows[name].seconds, rows[name].milliseconds = seconds[name], lab.milliseconds(served)
        for name, own in errors.items():
            rows.setdefault(name, Row()).errors = own
        rows["tecdr, scoring every item"] = Row(full=measure(lab.full, _alone(lab, recommender)))
        target = recommender.bundle.manifest.domains[lab.full.target.name]
        used = [*target.weights[BLEND][lab.full.source], *target.reranking.get(lab.full.source, {})]
        print("The blend uses", ", ".join(used))
    if "lightfusion" in signals:
        rows |= {name: lab.row(lab.cosine(vectors)) for name, vectors in _untrained(lab)}
    return rows, short


def _alone(lab: Lab, recommender: Recommender) -> Ranker:
    """TECDR without the blend's short list, which serving would find too slow."""
    target, judge = lab.full.target, recommender.bundle.judges["tecdr"]

    def ranker(question: Question, count: int) -> tuple[list[int], list[float]]:
        profile = Profile.of(question.history, lab.data.half_life)
        opinion = judge.opinion(profile, lab.data.starts.index(target.start))
        assert opinion
        scores = opinion.scores(np.arange(len(target)))
        best = top(scores, count)
        return best.tolist(), scores[best].tolist()

    return ranker


def _untrained(lab: Lab) -> Iterator[tuple[str, Floats]]:
    cache, fusion = Settings().cache_dir, LightFusion()
    texts = [item.text for item in lab.data.items]
    encoders: dict[str, Pooling] = {
        lab.config.model.encoder: "mean",
        fusion.backbone: fusion.pooling,
    }
    for name, pooling in encoders.items():
        files = EncoderFiles.find(name, cache / "encoders").int8(cache / "encoders")
        found = encode_texts(replace(files, pooling=pooling), [*filter(None, texts)], cache).vectors
        vectors = np.zeros((len(texts), found.shape[1]), np.float32)
        vectors[np.array([bool(text) for text in texts])] = found
        yield f"cosine of untrained {name.rpartition('/')[2]}", vectors


def variant(lab: Lab, signal: str, settings: dict[str, Any], short: Sequence[list[str]]) -> Row:
    with lab.built([signal], {signal: {**settings, "blend": False}}) as recommender:
        row = lab.row(lab.served(recommender, signal), short if signal in RERANKERS else None)
        row.errors = lab.errors(recommender).get(signal, {})
    return row


def thinned(lab: Lab) -> Rows:
    """With less to train on, by the 99-negative protocol. No paper is tried in the blend."""
    signals = supported(lab)
    papers = [name for name in ABLATIONS if name in signals]
    settings = {"tuning_seconds": 0, **{name: {"blend": False} | _BRIEFLY[name] for name in papers}}
    with lab.built(signals, settings) as recommender:
        models = (BLEND, POPULAR, *papers)
        return {m: Row(sampled=measure(lab.sampled, lab.served(recommender, m))) for m in models}
