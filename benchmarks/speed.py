"""One worker's requests a second beside an empty FastAPI route's. Needs wrk.

python -m benchmarks.speed MODELS --source movies --target books [--all] [--users CONFIG]
"""

import argparse
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import orjson

from app.engine import releases
from app.engine.bundle import Bundle
from app.engine.query import Query
from app.engine.recommender import Recommender
from benchmarks.servers import empty_server, segue_server
from training.config import load_config
from training.data.tables import Tables

Body = dict[str, Any]

_BODIES = 20_000
_CHECKED = 1_000
_PLAIN = "three likes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--source", required=True)
    parser.add_argument("--target", required=True)
    parser.add_argument("--all", action="store_true", help="also other kinds of request")
    parser.add_argument("--users", type=Path, help="a config whose users give attributes")
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    bundle = Bundle(releases.current(options.models))
    kinds = _kinds(bundle, options.source, options.target)
    bodies = {
        name: [{"target": options.target, **make()} for _ in range(count)]
        for name, (make, count) in kinds.items()
        if options.all or name == _PLAIN
    }
    if options.users:
        bodies |= _with_attributes(bundle, options.target, options.users)
    rates: dict[str, list[float]] = {name: [] for name in ("empty route", *bodies)}
    with empty_server() as empty, segue_server(options.models) as segue:
        for _ in range(options.repeats):
            rates["empty route"].append(_rate(empty, bodies[_PLAIN], options.seconds))
            for name, varied in bodies.items():
                rates[name].append(_rate(segue, varied, options.seconds))
    medians = {name: statistics.median(found) for name, found in rates.items()}
    print("| Request | A second | Of the empty route |")
    for name, rate in medians.items():
        print(f"| {name} | {rate:,.0f} | {rate / medians['empty route']:.1%} |")
    print(f"Top ten as when scoring every item: {_agreement(bundle, bodies[_PLAIN]):.2%}")


def _kinds(bundle: Bundle, source: str, target: str) -> dict[str, tuple[Callable[[], Body], int]]:
    """Makers of random requests, and how many different ones to send."""
    random = np.random.default_rng(0)
    domain = bundle.catalog[source]

    def likes(count: int) -> list[Body]:
        rows = random.integers(len(domain), size=count)
        return [{"domain": source, "id": domain.ids[row]} for row in rows]

    def titles(count: int) -> list[str]:
        return [domain.item(row)["title"] for row in random.integers(len(domain), size=count)]

    kinds: dict[str, tuple[Callable[[], Body], int]] = {
        _PLAIN: (lambda: {"likes": likes(3)}, _BODIES),
        "20 likes": (lambda: {"likes": likes(20)}, _BODIES),
        "2,000 likes": (lambda: {"likes": likes(2_000)}, 100),
        "diversity 1": (lambda: {"likes": likes(3), "diversity": 1}, _BODIES),
        "nothing known": (dict, 1),
    }
    if bundle.text:
        kinds["three titles"] = (lambda: {"likes": titles(3)}, _BODIES)
        kinds["text"] = (lambda: {"text": " and ".join(titles(3))}, 3_000)
    if (years := bundle.catalog[target].numbers.get("year")) is not None:
        older = {"year": {"lte": float(np.nanquantile(years, 0.1))}}
        kinds["filter, oldest tenth"] = (lambda: {"likes": likes(3), "filter": older}, _BODIES)
    return kinds


def _with_attributes(bundle: Bundle, target: str, config: Path) -> dict[str, list[Body]]:
    random, users = np.random.default_rng(0), Tables.read(load_config(config)).users
    given = [users.attributes(user) for user, values in users.values.items() if values]
    asked = [{"target": target, "attributes": attributes} for attributes in given]
    ids = np.array(bundle.catalog[target].ids)
    scored = [{**body, "items": random.choice(ids, 100, replace=False).tolist()} for body in asked]
    return {"attributes": asked, "/score, attributes and 100 ids": scored}


def _rate(url: str, bodies: list[Body], seconds: int) -> float:
    route = "/score" if "items" in bodies[0] else "/recommend"
    script = Path(__file__).with_name("bodies.lua")
    with NamedTemporaryFile() as file:
        file.write(b"\n".join(map(orjson.dumps, bodies)))
        file.flush()
        load = ["wrk", "-t1", "-c16", f"-d{seconds}", "-s", str(script), url + route]
        report = subprocess.check_output([*load, "--", file.name], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"Some requests failed:\n{report}")
    return float(re.findall(r"Requests/sec:\s+(\S+)", report)[0])


def _agreement(bundle: Bundle, bodies: list[Body]) -> float:
    served, exact = Recommender(bundle), Recommender(bundle, exhaustive=True)
    shares = []
    for query in map(Query.model_validate, bodies[:_CHECKED]):
        right = exact.recommend(query).rows
        shares.append(len({*served.recommend(query).rows} & {*right}) / len(right))
    return statistics.mean(shares)


if __name__ == "__main__":
    main()
