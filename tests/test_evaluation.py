"""`segue evaluate` can be trusted."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

import segue
from tests.planted import Planted, planted_items, planted_likes, write_csv, write_project
from training.config import load_config
from training.data.tables import Tables
from training.evaluation.lists import lists
from training.evaluation.metrics import estimate, ranking_metrics, rating_errors
from training.evaluation.run import Evaluation, Plan

SIZES = {"movies": 40, "books": 40}
CATALOGS = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
COLD = [{"user_id": f"reader{n}", "part": "test" if n < 60 else "valid"} for n in range(80)]


def dated_likes():
    random = np.random.default_rng(0)
    return [
        {
            **row,
            "timestamp": 1_600_000_000 + random.integers(10**7),
            "rating": random.choice([4, 5]),
        }
        for row in planted_likes(SIZES, 400)
    ]


def cold_project(folder, rows, catalogs=CATALOGS):
    config = write_project(folder, catalogs, rows, '[evaluation]\ncold_users = "cold.csv"')
    write_csv(folder / "cold.csv", COLD)
    return config


def evaluate(capsys, config, *options):
    assert segue.main(["evaluate", str(config), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def prepared(config, **plan):
    return Evaluation(Tables.read(load_config(config)), Plan(**plan))


@given(st.lists(st.booleans(), min_size=12, max_size=30).filter(any), st.integers(2, 10))
def test_metrics_agree_with_scikit_learn(relevant, k):
    truth, scores = np.array([relevant]), -np.arange(len(relevant))[None]
    listed = np.arange(len(relevant)) < k
    ours = {n: v[0] for n, v in ranking_metrics(truth[:, :k], truth.sum(axis=1)).items()}
    first = truth & (truth.cumsum() == 1)
    reciprocal_rank = sklearn.label_ranking_average_precision_score(first, scores)
    assert ours == pytest.approx(
        {
            "ndcg": sklearn.ndcg_score(truth, scores, k=k),
            "recall": sklearn.recall_score(relevant, listed),
            "precision": sklearn.precision_score(relevant, listed),
            "hr": float(sklearn.recall_score(relevant, listed) > 0),
            "mrr": reciprocal_rank * (reciprocal_rank >= 1 / k),
        }
    )


def test_rating_errors_agree_with_scikit_learn():
    predicted, actual = np.random.default_rng(0).uniform(1, 5, (2, 50))
    assert rating_errors(predicted, actual) == pytest.approx(
        {
            "rmse": sklearn.root_mean_squared_error(actual, predicted),
            "mae": sklearn.mean_absolute_error(actual, predicted),
        }
    )


def test_intervals_take_the_user_as_the_unit():
    values = np.random.default_rng(0).normal(size=400)
    users = [str(n) for n in range(400)]
    once = estimate(values, users)
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    repeated = estimate(np.tile(values, 5), users * 5)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_a_constant_scorer_earns_nothing_even_if_it_lists_the_answers_first(tmp_path):
    task = prepared(cold_project(tmp_path, dated_likes()), target="books").tasks[0]

    def answers_first(score_of_answer):
        def ranker(question, count):
            found = [item.id in question.answers for item in task.target.items]
            rows = sorted(range(len(found)), key=lambda row: not found[row])[:count]
            return rows, [score_of_answer * found[row] for row in rows]

        return lists(task, ranker, 10).metrics["ndcg"].mean()

    assert (answers_first(0), answers_first(1)) == (0, pytest.approx(1))


@pytest.mark.parametrize("catalogs", [CATALOGS, dict.fromkeys(SIZES)], ids=["text", "ids"])
def test_changing_the_held_out_rows_changes_nothing_in_the_model(tmp_path, catalogs):
    def model(folder, rows, *options):
        manifest = Planted.build(cold_project(folder, rows, catalogs), *options).bundle.manifest
        return manifest.checksums, manifest.domains, manifest.half_life

    rows, held = dated_likes(), {user["user_id"] for user in COLD}
    other = [
        {**row, "item_id": f"space-{row['domain'][0]}39"} for row in rows if row["user_id"] in held
    ]
    changed = other[::3] + [row for row in rows if row["user_id"] not in held]
    original = model(tmp_path / "a", rows, "--holdout")
    assert model(tmp_path / "b", changed, "--holdout") == original
    assert model(tmp_path / "c", changed) != original


def test_cold_users_by_default_with_a_table_and_a_report(tmp_path, capsys):
    catalogs = {
        d: [{**i, "title": f"<script>{i['id']}"} for i in items] for d, items in CATALOGS.items()
    }
    config, report = cold_project(tmp_path, dated_likes(), catalogs), tmp_path / "report.html"
    assert segue.main(["evaluate", str(config), "--source", "movies", "--report", str(report)]) == 0
    table, page = capsys.readouterr().out, report.read_text()
    assert "movies to books: 60 users" in table
    assert float(re.search(r"blend minus popular: \S+ \[(\S+),", table)[1]) > 0
    assert "ratings by item_mean: RMSE 0.5" in table
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 2
    assert "&lt;script&gt;noir" in page
    assert "<script" not in page


@pytest.mark.parametrize("protocol", ["cold", "leave-one-out", "warm", "date", "new-items"])
def test_each_protocol_hides_its_answers_and_the_blend_finds_them(tmp_path, capsys, protocol):
    config = write_project(tmp_path, CATALOGS, dated_likes())
    evaluation = prepared(config, protocol=protocol, target="books")
    trained = set(evaluation.split.training.select("user", "item").iter_rows())
    questions = evaluation.tasks[0].questions
    assert not trained & {(q.user, answer) for q in questions for answer in q.answers}

    (task,) = evaluate(capsys, config, "--protocol", protocol, "--target", "books")["tasks"]
    assert task["models"]["blend"]["over_popular"]["low"] > 0
    assert sum(group["users"] for group in task["by_history_length"]) == task["users"]


def test_sampled_negatives_are_items_that_the_user_never_touched(tmp_path):
    rows = dated_likes()
    evaluation = prepared(write_project(tmp_path, CATALOGS, rows), protocol="leave-one-out")
    for question in (question for task in evaluation.tasks for question in task.questions):
        touched = {row["item_id"] for row in rows if row["user_id"] == question.user}
        assert len(set(question.candidates)) == 100
        assert touched & set(question.candidates) == question.answers


def test_fixed_files_are_kept_out_even_if_the_interactions_repeat_them(tmp_path, capsys):
    rows = planted_likes(SIZES, 300)
    test = [row for row in rows if row["domain"] == "books" and row["user_id"].endswith("7")]
    config = write_project(tmp_path, CATALOGS, rows, '[evaluation]\ntest = "test.csv"')
    write_csv(tmp_path / "test.csv", test)
    results = evaluate(capsys, config, "--negatives", "20")
    assert results["training_interactions"] == len(rows) - len(test)
    (task,) = results["tasks"]
    assert (task["source"], task["users"], task["questions"]) == ("movies", 30, len(test))


def test_a_date_in_the_config_splits_there(tmp_path):
    config = write_project(tmp_path, CATALOGS, dated_likes(), "[evaluation]\nsplit_at = 2020-12-01")
    split = prepared(config).split
    assert split.training["time"].max() < 1_606_780_800 <= split.hidden["time"].min()


def test_shares_thin_the_training_rows(tmp_path):
    config = cold_project(tmp_path, dated_likes())
    whole = prepared(config).data
    for share in (0, 0.5, 1):
        data = prepared(config, paired_share=share).data
        paired = np.all([data.fans(domain) for domain in data.domains], axis=0).sum()
        assert paired == pytest.approx(share * 320, abs=25 * (share == 0.5))
        assert len(data.events) == len(whole.events)
    fewer = prepared(config, interaction_share=0.2).data
    assert len(fewer.events) == pytest.approx(0.2 * len(whole.events), rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "book"], "Did you mean 'books'"),
        (["--protocol", "date"], "needs interactions with a timestamp"),
        (["--protocol", "fixed"], 'needs test = "FILE"'),
        (["--protocol", "cold"], "finds no test user"),
    ],
)
def test_an_evaluation_that_cannot_run_says_why(tmp_path, capsys, options, message):
    config = write_project(tmp_path, CATALOGS, planted_likes(SIZES, 40, paired=False))
    assert segue.main(["evaluate", str(config), *options]) == 1
    assert message in capsys.readouterr().err
