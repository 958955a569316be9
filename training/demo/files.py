"""Lays the demo out as the files that a team would bring."""

import hashlib
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import polars as pl

from app.engine.manifest import FORMAT
from training.demo import synthetic

EXAMPLE = {"target": "books", "likes": ["Arrival", "Knives Out", "Pride & Prejudice"]}

_SHIPPED = ("segue.toml", "movies.csv", "books.csv", "jobs.csv")


def write_demo(parent: Path) -> Path:
    """Returns a folder that holds `segue.toml`. It is named for its content."""
    contents = {name: files(__package__).joinpath(name).read_bytes() for name in _SHIPPED}
    works = {domain: pl.read_csv(contents[f"{domain}.csv"]) for domain in ("movies", "books")}
    seekers, applications = synthetic.job_seekers(pl.read_csv(contents["jobs.csv"]))
    drawn = {"ratings": synthetic.ratings(works), "seekers": seekers, "applications": applications}
    contents |= {f"synthetic_{name}.csv": rows.write_csv().encode() for name, rows in drawn.items()}
    stamp = hashlib.sha256(f"{version('segue')} {FORMAT} {contents}".encode()).hexdigest()[:8]
    folder = parent / f"demo-{stamp}"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return folder
