"""The demo's users. None is a real person: each is drawn from a seeded generator."""

import numpy as np
import polars as pl

_READERS = 1_500
_SEEKERS = 900
# How much these draw a seeker: the same city, each shared skill, and a fitting seniority.
_ON_SITE, _SPECIALIST = (3.5, 0.4, 0.3), (0.8, 1.2, 0.5)
_SPECIALISTS = ("Software", "Design", "Legal")


def ratings(catalogs: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Each user has a few tastes, and mostly picks the better-known works that suit them."""
    random = np.random.default_rng(0)
    labels = {name: catalog["tastes"].str.split("|") for name, catalog in catalogs.items()}
    tastes = sorted({taste for lists in labels.values() for own in lists for taste in own})
    suits = {
        name: np.array([[taste in own for taste in tastes] for own in lists.to_list()])
        for name, lists in labels.items()
    }
    rows = []
    for user in range(_READERS):
        own = random.choice(len(tastes), random.integers(1, 4), replace=False)
        for name, catalog in catalogs.items():
            suited = suits[name][:, own].sum(axis=1) > 0
            odds = np.sqrt(catalog["popularity"].to_numpy()) * np.where(suited, 1, 0.02)
            count = random.integers(2, 13)
            for row in random.choice(len(catalog), count, replace=False, p=odds / odds.sum()):
                rating = random.choice([3, 4, 4, 5, 5] if suited[row] else [1, 2, 3, 3, 4])
                rows.append((f"synthetic-{user}", name, catalog["id"][int(row)], int(rating)))
    return pl.DataFrame(rows, ["user_id", "domain", "item_id", "rating"], orient="row")


def job_seekers(jobs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Seekers and their applications. Some functions stay in their city; others follow skills."""
    random = np.random.default_rng(0)
    postings = jobs.to_dicts()
    asked = [set(job["skills"].split("|")) for job in postings]
    seekers, applications = [], []
    for number in range(_SEEKERS):
        trade, home = (postings[row] for row in random.integers(len(postings), size=2))
        same_function = (jobs["function"] == trade["function"]).to_numpy()
        usual = sorted(set().union(*(asked[row] for row in np.flatnonzero(same_function))))
        skills = sorted(random.choice(usual, 4, replace=False).tolist())
        years, user = int(random.integers(12)), f"synthetic-seeker-{number}"
        seekers.append(
            (user, trade["function"], "|".join(skills), home["city"], home["state"], years)
        )
        for_city, for_skill, for_fit = (
            _SPECIALIST if trade["function"] in _SPECIALISTS else _ON_SITE
        )
        appeal = (
            5 * same_function
            + for_city * (jobs["city"] == home["city"]).to_numpy()
            + for_skill * np.array([len(own.intersection(skills)) for own in asked])
            - for_fit * np.abs(jobs["seniority_years"].to_numpy() - years)
        )
        chosen = (-appeal - random.gumbel(size=len(appeal))).argsort()[: random.integers(1, 6)]
        applications += [(user, postings[row]["id"]) for row in chosen]
    columns = ["user_id", "job_function", "skills", "city", "state", "years_of_experience"]
    return (
        pl.DataFrame(seekers, columns, orient="row"),
        pl.DataFrame(applications, ["user_id", "item_id"], orient="row"),
    )
