import pytest
from hypothesis import settings

from tests.planted import HISTORY_SIGNALS, Planted, planted_items, planted_likes, write_project
from tests.planted_jobs import jobs_project

pytest_plugins = ["tests.servers", "tests.skips"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEGUE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SEGUE_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        patch.delenv("SEGUE_API_KEY", raising=False)
        patch.delenv("SEGUE_REDIS_URL", raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGUE_STATE_DIR", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Four tastes, with every signal. There are enough books to be served from the index."""
    sizes = {"movies": 40, "books": 400}
    return Planted.build(
        write_project(
            tmp_path_factory.mktemp("planted"),
            {domain: planted_items(domain, size) for domain, size in sizes.items()},
            planted_likes(sizes, users=600),
            extra='[events]\npurchase = { means = "like", weight = 3 }',
            model=f"signals = {HISTORY_SIGNALS}",
        )
    )


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    """Job functions that weigh a posting's city and skills differently."""
    return Planted.build(jobs_project(tmp_path_factory.mktemp("jobs")))
