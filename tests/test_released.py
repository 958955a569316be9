"""What each release stored still opens, and means what it meant.

An archive in `released/` was written by that release from planted data, and never changes. It has
a bundle with every signal, one store as SQLite, as Redis commands and as an export, and what the
release answered to some requests.
"""

import json
import tarfile
from pathlib import Path

import pytest

import segue
from tests.servers import PATIENCE, in_process

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def release(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "release", filter="data")
    return tmp_path / "release"


def answers_as_it_did(release, **settings):
    with in_process(release / "models", **settings) as client:
        for then in json.loads((release / "answers.json").read_text()):
            now = client.request(then["method"], then["path"], json=then["body"])
            assert now.status_code == then["status"], then
            if "scores" in then:
                scores = [item["score"] for item in now.json()["items"]]
                assert scores == pytest.approx(then["scores"], abs=0.05), then
            elif "answer" in then:
                assert then["answer"].items() <= now.json().items()


def test_a_bundle_and_a_sqlite_store(release):
    answers_as_it_did(release, state_dir=release / "state")


def test_a_redis_store(release, redis_server):
    for command in json.loads((release / "redis.json").read_text()):
        name, *arguments = map(bytes.fromhex, command)
        redis_server.client.execute_command(name.decode(), *arguments)
    answers_as_it_did(release, redis_url=redis_server.url, redis_timeout=PATIENCE)


def test_an_export(release):
    assert segue.main(["import", str(release / "export" / "segue.toml")]) == 0
    answers_as_it_did(release)
