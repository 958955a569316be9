"""Job scoring: one model, shared across segments of users."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import segue
from app.engine.profile import Profile
from app.engine.query import Taste
from app.engine.scorer import Scorer
from app.errors import SegueError
from tests.planted import Planted, write_csv
from tests.planted_jobs import CITIES, FUNCTIONS, SKILLS, jobs_project, postings
from training.build import build
from training.config import load_config
from training.data.tables import Tables
from training.evaluation.report import as_html
from training.evaluation.run import Evaluation, Plan
from training.evaluation.terminal import as_text
from training.segmented.choice import indicators
from training.segmented.learn import MODES
from training.segmented.modes import groups_for

JOBS = {job["id"]: job for job in postings()}
NURSE = {"job_function": "nurse", "city": "Chicago", "skills": ["skill1", "skill2"]}
ENGINEER = NURSE | {"job_function": "engineer"}
FEW = {name: (60, *FUNCTIONS[name][1:]) for name in ("nurse", "engineer")}
SEEKERS = st.fixed_dictionaries(
    {"city": st.sampled_from(CITIES)},
    optional={
        "job_function": st.lists(st.sampled_from([*FUNCTIONS, "astronaut"]), max_size=2),
        "skills": st.lists(st.sampled_from(SKILLS), max_size=3),
        "years": st.integers(-5, 10**9),
    },
)


def listed(jobs, **fields):
    return [JOBS[item] for item in jobs.ids(target="jobs", **fields)]


def share(found, holds):
    return np.mean([bool(holds(job)) for job in found])


def in_chicago(job):
    return job["city"] == "Chicago"


def uses_a_skill(job):
    return {"skill1", "skill2"} & set(job["skills"].split("|"))


@pytest.mark.parametrize("model", ["blend", "segmented"])
def test_each_segment_gets_what_it_cares_about(jobs, model):
    nurse, engineer = (listed(jobs, attributes=user, model=model) for user in (NURSE, ENGINEER))
    assert share(nurse, in_chicago) == 1
    assert share(engineer, uses_a_skill) == 1
    assert share(engineer, in_chicago) <= 0.6


def test_history_alone_and_with_attributes(jobs):
    likes = [{"id": job["id"]} for job in JOBS.values() if job["city"] == "Tucson"][:4]
    alone = listed(jobs, likes=likes)
    both = jobs.recommend(
        target="jobs", likes=likes, attributes={"job_function": "nurse", "city": "Tucson"}
    )
    assert share(alone, lambda job: job["city"] == "Tucson") >= 0.6
    assert all(item["attributes"]["city"] == "Tucson" for item in both)
    assert any(item["because"] for item in both)
    assert not {like["id"] for like in likes} & {item["id"] for item in both}


def test_a_history_is_weighed_against_the_postings_that_the_user_lacks(jobs):
    scorer, own = Scorer(jobs.bundle), [3, 50, 70]
    user = scorer.user(Taste(target="jobs", likes=[{"id": f"job{n}"} for n in own]), None)
    features = scorer.features("jobs", user, scorer.history("jobs", user))
    lifts = features[jobs.bundle.segmented["jobs"].spec.layout.names.index("history")]
    assert np.exp(np.delete(lifts, own)).mean() == pytest.approx(1, abs=1e-4)


def test_the_request_wins_over_stored_attributes(jobs):
    stored = replace(Profile.from_pulls({}), attributes=NURSE | {"retired_column": "x"})
    assert share(listed(jobs, stored=stored), in_chicago) == 1
    assert share(listed(jobs, stored=stored, attributes={"city": "Miami"}), in_chicago) == 0


@given(SEEKERS, st.lists(st.sampled_from(list(JOBS)), max_size=3), st.randoms())
def test_score_agrees_with_recommend_in_the_order_sent(jobs, attributes, liked, random):
    user = {"attributes": attributes, "likes": [{"id": item} for item in liked]}
    ranked = {item["id"]: item["score"] for item in jobs.recommend(target="jobs", **user)}
    sent = random.sample(list(ranked), 5) * 2
    scored = jobs.score(sent, **user)["items"]
    assert [item["id"] for item in scored] == sent
    assert [item["score"] for item in scored] == pytest.approx([ranked[i] for i in sent], abs=1e-4)
    assert all(0 <= item["probability"] <= 1 for item in scored)


def test_reasons_keep_the_shared_and_the_segments_parts_apart(jobs):
    local = next(job["id"] for job in JOBS.values() if in_chicago(job) and not uses_a_skill(job))

    def city(user):
        reasons = jobs.score([local], attributes=user)["items"][0]["reasons"]
        return next((r for r in reasons if r["feature"] == "city matches city"), None)

    nurse, unseen = city(NURSE), city(NURSE | {"job_function": "astronaut"})
    assert nurse["shared"] == unseen["shared"] > 0
    assert nurse["segment"] > 0 == unseen["segment"]


def test_spellings_are_one_segment_and_a_user_can_have_several_or_none(jobs):
    def scored(function):
        answer = jobs.score(["job0", "job1"], attributes=NURSE | {"job_function": function})
        return answer["segments"], answer["items"]

    assert scored("  NURSE ") == scored("nurse")
    assert scored("nurse|Driver")[0] == ["job_function: nurse", "job_function: driver"]
    assert scored(None)[0] == scored("astronaut")[0] == []


def test_a_city_stands_in_for_the_region_that_was_left_out(jobs):
    model = jobs.bundle.segmented["jobs"]
    row = model.spec.layout.names.index("coast matches coast")
    matched = model.features({"city": ["Miami"]})[row] > 0
    assert matched.tolist() == [job["coast"] == "east" for job in JOBS.values()]


def test_a_whole_new_posting_is_scored_by_its_own_attributes(jobs):
    posting = {"id": "new", "title": "rum parrot", "skills": ["skill5"], "salary": 60_000}
    sent = [posting | {"city": "chicago"}, "no-such-job", {"attributes": {"city": "Miami"}}, {}]
    answer = jobs.score(sent, attributes=NURSE)
    near, unknown, far, blank = answer["items"]
    assert near["probability"] > 5 * max(far["probability"], blank["probability"])
    assert (near["id"], unknown["score"], unknown["probability"]) == ("new", None, None)
    assert answer["ignored"][0]["input"] == "no-such-job"


def test_score_works_in_a_domain_without_a_users_table(planted):
    new = [{"title": "Rain", "description": "detective alibi"}, {"title": "Comet orbit"}]
    likes = planted.movies_of("noir")
    scored = planted.score(["noir-b0", "space-b0", *new], "books", likes=likes)["items"]
    noir, space, new_noir, new_space = (item["score"] for item in scored)
    assert noir == planted.recommend(likes=likes, candidates=["noir-b0"])[0]["score"]
    assert noir > space
    assert new_noir > new_space
    assert scored[2]["because"][0]["id"].startswith("noir")
    assert {item["probability"] for item in scored} == {None}


@pytest.mark.parametrize(
    ("items", "attributes", "message"),
    [
        ([], {"job_funtion": "nurse"}, "Did you mean 'job_function'"),
        ([], {"years": "many"}, "years is one number, not 'many'"),
        (["job0", {"town": "Chicago"}], {}, "items.1: Unknown attribute 'town'"),
    ],
)
def test_a_wrong_attribute_is_named(jobs, items, attributes, message):
    with pytest.raises(SegueError, match=message):
        jobs.score(items, attributes=attributes)


def test_a_sensitive_column_counts_only_if_it_is_listed(jobs, tmp_path):
    def differs(built):
        first, second = (
            built.score(["job0"], attributes=NURSE | {"gender": gender})["items"] for gender in "fm"
        )
        return first != second

    assert not differs(jobs)
    users = 'features = ["city", "gender"]'
    assert differs(Planted.build(jobs_project(tmp_path, users, functions=FEW)))


def test_several_columns_segment_with_bins_and_cross_products(tmp_path):
    model = '[model.segmented]\nmode = "all_indicators"\ncross_products = true'
    config = jobs_project(tmp_path, 'segment_by = ["Job Function", "years"]', model, functions=FEW)
    segments = Planted.build(config).score([], attributes=NURSE | {"years": 99})["segments"]
    assert len(segments) == 3
    assert re.fullmatch(r"job_function: nurse & years: from \d+", segments[2])


def test_clusters_follow_moves_and_otherwise_what_users_hold_together():
    held = [pair.split() for pair in ("a b", "c d") for _ in range(5)]

    def together(earlier):
        group_of = groups_for("clusters", held, earlier, 2, 0).group_of
        return [name for name in "bcd" if group_of[name] == group_of["a"]]

    assert together([[]] * 10) == ["b"]
    held = [[name] for name in "abcd" for _ in range(5)]
    assert together([[name] for name in "cdab" for _ in range(5)]) == ["c"]


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """On users who were shown postings, with half of them held out."""
    folder = tmp_path_factory.mktemp("shown")
    users = 'segment_by = "job_function"\n[evaluation]\ncold_users = "cold.csv"'
    config = jobs_project(folder, users, shown=True)
    write_csv(folder / "cold.csv", [{"user_id": f"seeker{n}"} for n in range(0, 1128, 2)])
    evaluation = Evaluation(Tables.read(load_config(config)), Plan(by="gender"))
    built = build(evaluation.config, evaluation.data, folder / "models", keep_all=True)
    return Planted(config, folder / "models"), built.segmented["jobs"], evaluation.results(built)


def test_it_beats_one_for_all_overall_and_independent_models_on_small_segments(evaluated):
    result = evaluated[2].tasks[0].segmented
    assert result.modes["all_indicators"].over_one_for_all.high < 0
    assert result.chosen != "one_for_all"
    small = [segment for segment in result.segments if segment.training_users < 10]
    assert len(small) == 8
    shared, alone = (
        np.mean([segment.modes[mode].log_loss for segment in small])
        for mode in ("all_indicators", "independent")
    )
    assert shared < alone


def test_probabilities_are_calibrated_to_the_shown_rows(evaluated):
    _, learned, results = evaluated
    result = results.tasks[0].segmented
    assert result.negatives == "shown"
    assert result.base_rate > 0.15
    assert learned.info.base_rate == pytest.approx(result.base_rate, abs=0.03)
    assert result.modes[result.chosen].overall.calibration_error < 0.03


@given(SEEKERS, st.integers(1, 40))
def test_onnx_agrees_with_the_trained_model(evaluated, attributes, count):
    built, learned, _ = evaluated
    served, trained = built.bundle.segmented["jobs"], learned.in_mode(learned.chosen)
    values = {"job_function": attributes.get("job_function", [])}
    features = np.random.default_rng(count).normal(size=(len(trained.shared) - 1, count))
    groups = indicators(trained.groups, [learned.segments.of(values)] * count)
    expected = trained.logits(features.T, groups)
    found = served.predict(features.astype(np.float32), values)
    assert found.logits == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert found.probabilities == pytest.approx(expit(expected), abs=1e-3)


def test_the_report_gives_every_mode_for_every_segment_and_any_column(evaluated):
    results = evaluated[2]
    text, page = "\n".join(as_text(results)), as_html(results)
    assert re.search(r"job_function: nurse \(2\d\d users in training, \d+ here\)", text)
    assert all(text.count(f"  {mode} ") == len(FUNCTIONS) + 1 for mode in MODES)
    assert "gender f (" in text
    assert 'alt="Coefficients by segment"' in page


def test_with_sampled_negatives_cold_users_beat_popularity(jobs, capsys):
    assert segue.main(["evaluate", str(jobs.config), "--json"]) == 0
    (task,) = json.loads(capsys.readouterr().out)["tasks"]
    assert task["models"]["blend"]["over_popular"]["low"] > 0
    assert task["segmented"]["base_rate"] == pytest.approx(1 / 11)
    assert task["segmented"]["modes"]["all_indicators"]["overall"]["calibration_error"] < 0.02
