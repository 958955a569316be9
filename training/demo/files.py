"""Lays the demo out as the files that a team would bring."""

import hashlib
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from app.engine.manifest import FORMAT

EXAMPLE = {"target": "books", "likes": ["Arrival", "Knives Out", "Pride & Prejudice"]}

_DOMAINS = ("movies", "books")
_USERS = 1_500


def write_demo(parent: Path) -> Path:
    """Returns a folder that holds `segue.toml`. It is named for its content."""
    names = ["segue.toml", *(f"{domain}.csv" for domain in _DOMAINS)]
    shipped = {name: files(__package__).joinpath(name).read_bytes() for name in names}
    catalogs = {domain: pl.read_csv(shipped[f"{domain}.csv"]) for domain in _DOMAINS}
    shipped["synthetic_ratings.csv"] = _ratings(catalogs).write_csv().encode()
    stamp = hashlib.sha256(f"{version('segue')} {FORMAT} {shipped}".encode()).hexdigest()[:8]
    folder = parent / f"demo-{stamp}"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    for name, content in shipped.items():
        (folder / name).write_bytes(content)
    return folder


def _ratings(catalogs: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Each user has a few tastes, and mostly picks the better-known works that suit them."""
    random = np.random.default_rng(0)
    labels = {name: catalog["tastes"].str.split("|") for name, catalog in catalogs.items()}
    tastes = sorted({taste for lists in labels.values() for own in lists for taste in own})
    suits = {
        name: np.array([[taste in own for taste in tastes] for own in lists.to_list()])
        for name, lists in labels.items()
    }
    rows = []
    for user in range(_USERS):
        own = random.choice(len(tastes), random.integers(1, 4), replace=False)
        for name, catalog in catalogs.items():
            suited = suits[name][:, own].sum(axis=1) > 0
            odds = np.sqrt(catalog["popularity"].to_numpy()) * np.where(suited, 1, 0.02)
            count = random.integers(2, 13)
            for row in random.choice(len(catalog), count, replace=False, p=odds / odds.sum()):
                rating = random.choice([3, 4, 4, 5, 5] if suited[row] else [1, 2, 3, 3, 4])
                rows.append((f"synthetic-{user}", name, catalog["id"][int(row)], int(rating)))
    return pl.DataFrame(rows, ["user_id", "domain", "item_id", "rating"], orient="row")
