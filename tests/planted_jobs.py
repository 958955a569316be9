"""Job seekers whose segments weigh the same features differently."""

import numpy as np

from tests.planted import WORDS, write_csv, write_project

CITIES = ["Chicago", "Tucson", "Boston", "Austin", "Denver", "Miami"]
COAST = dict(zip(CITIES, ["none", "west", "east", "none", "west", "east"], strict=True))
SKILLS = [f"skill{n}" for n in range(12)]
# Users, and how much each of these draws them: the same city, a shared skill, a high salary.
FUNCTIONS = {
    "nurse": (420, 3.5, 0.5, 0.0),
    "engineer": (420, 0.0, 3.0, 0.6),
    "driver": (160, 3.0, 0.0, -1.0),
    **{f"rare{n}": (16, 2.0, 1.8, 0.0) for n in range(8)},
}


def postings(count=400):
    random = np.random.default_rng(1)
    return [
        {
            "id": f"job{n}",
            "title": " ".join(random.choice(WORDS[random.choice(list(WORDS))], 3)),
            "city": (city := random.choice(CITIES)),
            "coast": COAST[city],
            "skills": "|".join(random.choice(SKILLS, 2, replace=False)),
            "salary": int(random.integers(30, 150)) * 1000,
        }
        for n in range(count)
    ]


def jobs_project(
    folder, users='segment_by = "job_function"', model="", shown=False, functions=FUNCTIONS
):
    """With `shown`, each user is shown random postings, and likes some of them."""
    random = np.random.default_rng(0)
    jobs = postings()
    cities = np.array([job["city"] for job in jobs])
    salaries = (np.array([job["salary"] for job in jobs]) - 90_000) / 35_000
    seekers, events = [], []
    for function, (count, for_city, for_skill, for_salary) in functions.items():
        for _ in range(count):
            name, city = f"seeker{len(seekers)}", random.choice(CITIES)
            skills = set(random.choice(SKILLS, 2, replace=False))
            spelled = random.choice([function, function.upper(), f" {function.title()}"])
            seekers.append(
                {"user_id": name, "job_function": spelled, "city": city, "coast": COAST[city]}
                | {"skills": "|".join(sorted(skills)), "years": random.integers(40)}
                | {"gender": random.choice(["f", "m"])}
            )
            shared = np.array([len(skills & set(job["skills"].split("|"))) for job in jobs])
            appeal = for_city * (cities == city) + for_skill * shared + for_salary * salaries
            if shown:
                rows = random.choice(len(jobs), 15, replace=False)
                liked = random.random(15) < 1 / (1 + np.exp(2.5 - appeal[rows]))
            else:
                rows, liked = np.argsort(-appeal - random.gumbel(size=len(jobs)))[:4], [True] * 4
            events += [
                {"user_id": name, "item_id": f"job{row}", "type": "like" if like else "shown"}
                for row, like in zip(rows, liked, strict=True)
            ]
    extra = f'[users]\npath = "users.csv"\n{users}'
    config = write_project(folder, {"jobs": jobs}, events, extra, model)
    write_csv(folder / "users.csv", seekers)
    return config
