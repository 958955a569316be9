"""Who may call, with and without a key. These requests stay in this process."""

import pytest

from tests.servers import in_process

BODY = {"target": "books"}
ELSEWHERE = "http://192.0.2.7"


@pytest.fixture
def keyless(planted):
    with in_process(planted.models, "http://127.0.0.1:8000") as client:
        yield client


@pytest.fixture
def keyed(planted):
    with in_process(planted.models, ELSEWHERE, api_key="old-key, new-key,") as client:
        yield client


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9000", "127.0.0.1:8000", "[::1]:8000"])
def test_local_host_needs_no_key(keyless, host):
    assert keyless.post("/recommend", json=BODY, headers={"host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["shop.example", "localhost.example", "127.0.0.1.example", "localhost:1@x.example", ""]
)
def test_foreign_host_is_refused_without_a_key(keyless, host):
    assert keyless.get("/models", headers={"host": host}).status_code == 403
    assert keyless.post("/recommend", json=BODY, headers={"host": host}).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_cross_site_write_is_refused_and_leaves_no_trace(keyless, planted, headers):
    event = {"user_id": "u", "domain": "movies", "item_id": planted.movies_of("noir")[0]["id"]}
    refusal = keyless.post("/events", json={"events": [event]}, headers=headers)
    assert refusal.status_code == 403
    assert refusal.headers["content-type"] == "application/problem+json"
    assert keyless.post("/recommend", json=BODY | {"user_id": "u"}).json()["strategy"] == "popular"


def test_own_pages_may_write_and_other_sites_may_link(keyless):
    own = {"origin": "http://127.0.0.1:8000", "sec-fetch-site": "same-origin"}
    assert keyless.post("/recommend", json=BODY, headers=own).status_code == 200
    assert keyless.get("/docs", headers={"sec-fetch-site": "cross-site"}).status_code == 200


def test_connection_to_another_address_is_refused_without_a_key(planted):
    with in_process(planted.models, ELSEWHERE) as client:
        refusal = client.get("/models", headers={"host": "localhost"})
    assert refusal.status_code == 403
    assert "SEGUE_API_KEY" in refusal.json()["detail"]


@pytest.mark.parametrize("key", ["old-key", "new-key"])
def test_each_listed_key_works_from_anywhere(keyed, key):
    headers = {"x-api-key": key, "origin": "https://shop.example"}
    assert keyed.post("/recommend", json=BODY, headers=headers).status_code == 200


@pytest.mark.parametrize("key", [b"", b"old", b"old-key, new-key,", b"NEW-KEY", "clé".encode()])
def test_wrong_key_is_refused(keyed, key):
    assert keyed.post("/recommend", json=BODY, headers={b"x-api-key": key}).status_code == 401


def test_only_probes_and_docs_need_no_key(keyed):
    routes = keyed.get("/openapi.json").json()["paths"]
    answered = {
        path
        for path, methods in routes.items()
        for method in methods
        if keyed.request(method, path).status_code != 401
    }
    assert answered == {"/health/live", "/health/ready"}
    assert keyed.get("/docs").status_code == 200


def test_key_once_set_is_needed_on_loopback_too(planted):
    with in_process(planted.models, api_key="key") as client:
        assert client.get("/models").status_code == 401
