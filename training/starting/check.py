"""`segue check`: what a config's files hold, and what a build could learn from them."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from app.commands.terminal import plain
from app.engine.feedback import Verdict
from app.errors import SegueError
from training.config import Config, load_config
from training.data.dataset import Dataset
from training.data.notes import account
from training.data.tables import Tables
from training.evaluation.splits import split
from training.signals import SIGNALS


def check(config: Path) -> None:
    """Fails where a build would."""
    tables = Tables.read(load_config(config))
    data = tables.dataset(tables.events)
    if tables.config.evaluation.model_fields_set:
        split(tables)
    missing = {name: tables.config.model.signal(name).missing(data) for name in SIGNALS}
    lines = [*account(tables.notes), *_domains(data), *_users(data)]
    print("\n".join(map(plain, [*lines, *_signals(tables.config, missing)])))
    for name in tables.config.model.signals or []:
        if missing[name]:
            raise SegueError(f"The signal {name} needs {missing[name]}.")


def _domains(data: Dataset) -> Iterator[str]:
    yield "Domains"
    for domain in data.domains:
        events = data.events[domain.holds(data.events.keys)]
        counts = np.bincount(events.verdicts, minlength=len(Verdict))
        verdicts = [f"{counts[v]:,} {v.name.lower()}" for v in reversed(Verdict) if counts[v]]
        textless = sum(not item.text for item in domain.items)
        untouched = len(domain) - len(np.unique(events.keys))
        yield (
            f"  {domain.name}: {len(domain):,} items, {textless:,} without any text, "
            f"{untouched:,} without interactions"
        )
        if verdicts:
            yield f"    one verdict for each user and item: {', '.join(verdicts)}"


def _users(data: Dataset) -> Iterator[str]:
    yield f"Users: {len(data.user_ids):,}"
    fans = {domain.name: data.fans(domain) for domain in data.domains}
    for name, liking in fans.items():
        yield f"  {liking.sum():,} like something in {name}"
    for one, other in combinations(fans, 2):
        paired = (fans[one] & fans[other]).sum()
        alone = ", so only what their items have in common links them" * (not paired)
        yield f"  {paired:,} paired users like something in both {one} and {other}{alone}"
    if data.people.values:
        unlisted = sum(user not in data.people.values for user in data.user_ids)
        yield f"  {data.described.sum():,} have attributes; {unlisted:,} are not in [users]"


def _signals(config: Config, missing: dict[str, str | None]) -> Iterator[str]:
    yield "Signals"
    for name in SIGNALS:
        supported = "yes" if config.model.wants(name) else "yes, if listed in `signals`"
        yield f"  {name:<13}" + (f"no: it needs {missing[name]}" if missing[name] else supported)
