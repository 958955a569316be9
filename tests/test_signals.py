"""The suite that every signal passes."""

from itertools import groupby

import numpy as np
import pytest
from scipy.special import log_softmax

from app.engine.query import Taste
from app.engine.recommender import Recommender
from tests.planted import (
    HISTORY_SIGNALS,
    PAPERS,
    TASTES,
    Planted,
    planted_items,
    planted_likes,
    write_project,
)
from training.signals import SIGNALS

MODELS = ["blend", *HISTORY_SIGNALS, *PAPERS]
PERSONAL = [name for name in MODELS if name != "popular"]
SIZES = {"movies": 30, "books": 30}


@pytest.fixture
def bundle(request, model):
    """One that holds the signal. Like every bundle here, it was saved and then opened."""
    return request.getfixturevalue("papers" if model in PAPERS else "planted")


@pytest.mark.parametrize("model", PERSONAL)
@pytest.mark.parametrize("taste", TASTES)
def test_cold_user_gets_books_of_their_own_taste(bundle, model, taste):
    books = bundle.recommend(model, likes=bundle.movies_of(taste))
    assert len(books) == 10
    assert bundle.share_of(taste, books) >= 0.8


@pytest.mark.parametrize("model", PERSONAL)
def test_it_works_backwards_and_within_a_domain(bundle, model):
    likes = bundle.books_of("space")
    for target in ("movies", "books"):
        assert bundle.share_of("space", bundle.recommend(model, target=target, likes=likes)) >= 0.8


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("likes", [[], [{"domain": "movies", "id": "no-such-film"}]])
def test_with_nothing_usable_the_list_is_popular_and_says_so(bundle, model, likes):
    answer = bundle.answer(model=model, likes=likes)
    assert answer["strategy"] == "popular"
    assert len(answer["ignored"]) == len(likes)
    assert [item["because"] for item in answer["items"]] == [[]] * 10
    assert all(int(item["id"].split("-b")[1]) < 15 for item in answer["items"])


@pytest.mark.parametrize("model", MODELS)
def test_a_score_does_not_depend_on_the_other_candidates(bundle, model):
    likes = bundle.movies_of("noir")
    listed = {i["id"]: i["score"] for i in bundle.recommend(model, likes=likes, k=50)}
    few = list(listed)[::7]
    alone = bundle.recommend(model, likes=likes, candidates=few)
    # ONNX Runtime's last digit can depend on the size of a batch.
    expected = pytest.approx(
        {item: listed[item] for item in few}, rel=0, abs=1e-4 * (model in PAPERS)
    )
    assert {item["id"]: item["score"] for item in alone} == expected
    scored = bundle.score(few, "books", likes=likes, model=model)["items"]
    assert {item["id"]: item["score"] for item in scored} == expected


def test_the_same_seed_gives_the_same_bundle(tmp_path):
    def checksums(folder, seed):
        catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
        model = f"seed = {seed}\nsignals = {[*HISTORY_SIGNALS, 'cognitive']}"
        config = write_project(folder, catalogs, planted_likes(SIZES, 200), model=model)
        manifest = Planted.build(config).bundle.manifest
        return manifest.checksums, manifest.domains

    first = checksums(tmp_path / "a", 1)
    assert checksums(tmp_path / "b", 1) == first
    assert checksums(tmp_path / "c", 2) != first


def test_catalogs_of_ids_alone_are_learned_from_their_users(tmp_path):
    config = write_project(tmp_path, dict.fromkeys(SIZES), planted_likes(SIZES, 400))
    built = Planted.build(config)
    books = built.recommend(likes=built.movies_of("pirates"))
    assert built.share_of("pirates", books) == 1
    assert books[0]["title"] is None
    assert "content" not in built.bundle.manifest.signals


@pytest.mark.parametrize("users", [0, 3, 400])
def test_without_paired_users_text_carries_the_taste(tmp_path, users):
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    built = Planted.build(
        write_project(tmp_path, catalogs, planted_likes(SIZES, users, paired=False))
    )
    assert built.share_of("romance", built.recommend(likes=built.movies_of("romance"))) >= 0.9


def test_without_paired_users_a_domains_own_interactions_still_count(tmp_path):
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    for item in catalogs["books"]:
        item.update(title="Book", description="story", genres="", creators="")
    built = Planted.build(
        write_project(tmp_path, catalogs, planted_likes(SIZES, 400, paired=False))
    )
    assert built.share_of("space", built.recommend(likes=built.books_of("space"))) == 1


def test_without_paired_users_popularity_counts_for_more_beside_a_long_history(tmp_path):
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    built = Planted.build(
        write_project(tmp_path, catalogs, planted_likes(SIZES, 400, paired=False))
    )

    def lead_of_the_best_known(count):
        likes, others = built.movies_of("noir", count), [f"space-b{n}" for n in range(30)]
        assert built.share_of("noir", built.recommend(likes=likes)) == 1
        scores = [item["score"] for item in built.score(others, "books", likes=likes)["items"]]
        return np.mean(scores[:10]) - np.mean(scores[-10:])

    assert lead_of_the_best_known(25) > 1.5 * lead_of_the_best_known(1) > 0


def test_scores_are_logarithms_of_odds(planted):
    """New users' likes are likelier under them than under a flatter or a sharper copy."""
    recommender, books = Recommender(planted.bundle), planted.bundle.catalog["books"]
    rows, likelihoods = planted_likes({"movies": 40, "books": 400}, users=300, seed=1), 0
    for _, own in groupby(rows, lambda row: row["user_id"]):
        own = [{"domain": row["domain"], "id": row["item_id"]} for row in own]
        taste = Taste(target="books", likes=[like for like in own if like["domain"] == "movies"])
        scores = recommender.scorer.scores(taste, recommender.scorer.user(taste, None)).of_all()
        answers = [books.row_of[like["id"]] for like in own if like["domain"] == "books"]
        likelihoods += log_softmax(np.outer([0.85, 1, 1.2], scores), axis=1)[:, answers].sum(axis=1)
    assert likelihoods.argmax() == 1


def test_a_few_odd_users_do_not_overturn_the_defaults(tmp_path):
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    odd = [
        {"user_id": f"odd{n}", "domain": domain, "item_id": item}
        for n in range(4)
        for domain, item in (("movies", f"noir-m{n + 9}"), ("books", f"space-b{n}"))
    ]
    built = Planted.build(write_project(tmp_path, catalogs, odd))
    assert built.share_of("noir", built.recommend(likes=built.movies_of("noir"))) >= 0.9


def test_users_teach_what_text_cannot(tmp_path):
    """Here the fans of each kind of film read the next kind of book."""
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    rows = planted_likes(SIZES, 600)
    for row in rows:
        if row["domain"] == "books":
            taste, number = row["item_id"].split("-")
            row["item_id"] = f"{TASTES[(TASTES.index(taste) + 1) % 4]}-{number}"
    built = Planted.build(write_project(tmp_path, catalogs, rows))
    assert built.share_of("space", built.recommend(likes=built.movies_of("noir"))) >= 0.9
    quality = built.bundle.manifest.domains["books"].quality["movies"]
    assert quality.blend > 2 * quality.popular


def test_a_signal_that_does_not_help_is_dropped(tmp_path, capsys):
    random = np.random.default_rng(0)
    noise = [
        {"user_id": user, "domain": "books", "item_id": item}
        for user in range(500)
        for item in random.choice(300, 5, replace=False)
    ]
    built = Planted.build(write_project(tmp_path, {"books": None}, noise))
    assert built.bundle.manifest.signals == ["popular"]
    assert "dropped" in capsys.readouterr().out


def test_an_item_without_interactions_is_recommended_from_its_text(tmp_path):
    catalogs = {domain: planted_items(domain, size) for domain, size in SIZES.items()}
    film = catalogs["movies"][0]
    catalogs["books"].append({**film, "id": "noir-new", "creators": "someone new"})
    built = Planted.build(write_project(tmp_path, catalogs, planted_likes(SIZES, 400)))
    assert "noir-new" in built.ids(likes=[{"domain": "movies", "id": film["id"]}], k=30)


def test_settings_are_chosen_within_the_budget_and_stated_ones_stay(tmp_path):
    """The default regularization is too strong for book clubs of five."""
    likes = [
        {"user_id": user, "item_id": f"{user % 400}-{book}"}
        for user in range(2_000)
        for book in range(3)
    ]
    config = write_project(tmp_path, {"books": None}, likes, model="factors.alpha = 12")
    untuned = Planted.build(config).bundle.manifest.settings
    config.write_text(config.read_text().replace("tuning_seconds = 0", "tuning_seconds = 5"))
    tuned = Planted.build(config).bundle.manifest.settings
    assert untuned["factors"] == SIGNALS["factors"](alpha=12).model_dump()
    assert tuned["factors"]["alpha"] == 12
    assert tuned["factors"]["regularization"] < untuned["factors"]["regularization"]
