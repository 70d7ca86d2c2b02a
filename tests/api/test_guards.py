import json
import re
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossrec import limits
from crossrec.errors import InvalidInputError
from crossrec.settings import Settings, load_settings
from crossrec.storage.database import Lock, lock
from crossrec_app.keys import resolve_keys
from crossrec_app.web import inputs
from crossrec_app.web.json_shape import require_modest_shape
from tests.support.api import running_api
from tests.support.processes import ADMIN_KEY, API_KEY, wait_for
from tests.support.shops import event

JSON = {"Content-Type": "application/json"}


def test_every_route_but_the_health_checks_needs_the_right_key(api):
    for path, operations in api.ok("GET", "/openapi.json")["paths"].items():
        for method in operations:
            statuses = [
                api.http.request(method, re.sub(r"{\w+}", "x", path), headers={"Authorization": header}).status_code
                for header in ("", "Bearer", "Bearer wrong", f"Basic {ADMIN_KEY}", f"Bearer {API_KEY}")
            ]
            if path in ("/healthz", "/readyz"):
                assert set(statuses) == {200}
            else:
                assert (statuses[:4], statuses[4] == 403) == ([401] * 4, path.startswith("/v1/admin")), path


def test_each_key_in_a_list_works_so_that_keys_can_be_rotated(monkeypatch):
    monkeypatch.setenv("CROSSREC_API_KEY", "old, new")
    keys = resolve_keys(load_settings())
    assert [keys.role_of(key) for key in (b"old", b"new", b"old, new", b"")] == ["api", "api", None, None]


def test_keys_are_generated_once_and_kept_private_on_sqlite_but_required_on_postgres(tmp_path):
    assert resolve_keys(Settings(home=tmp_path)) == resolve_keys(Settings(home=tmp_path))
    assert (tmp_path / "keys.json").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InvalidInputError, match="CROSSREC_API_KEY and CROSSREC_ADMIN_KEY must be set"):
        resolve_keys(Settings(database_url="postgresql://127.0.0.1/shop"))


@pytest.mark.parametrize("value", ["", "hunter2,"])
def test_an_empty_key_is_an_error_that_repeats_no_key(monkeypatch, value):
    monkeypatch.setenv("CROSSREC_ADMIN_KEY", value)
    with pytest.raises(InvalidInputError, match="admin_key") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


def test_the_settings_file_extends_the_event_types_and_refuses_unknown_keys(tmp_path):
    (tmp_path / "crossrec.toml").write_text("[event_types]\nSniff = { weight = 0.1, hides = false }\n")
    assert {"sniff", "purchase"} <= load_settings().event_types.keys()
    (tmp_path / "crossrec.toml").write_text("databse_url = 'x'")
    with pytest.raises(InvalidInputError, match="databse_url: unknown setting"):
        load_settings()


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (lambda: b" " * (limits.BODY_BYTES + 1), 413, "16 MiB"),
        (lambda: iter([b" " * 2**20] * 17), 413, "16 MiB"),
        (lambda: b"[" * 100_000, 400, "more than 200 deep"),
        (lambda: b'{"events": [', 400, "not valid JSON"),
        (lambda: json.dumps({"events": [event("\ud800", "d", "i")]}), 422, "user_id: Input should be a valid string"),
        (lambda: b'{"events": ["\xe9"]}', 400, "not valid JSON: 'utf-8'"),
        (lambda: json.dumps({"events": [event("u", "d", "i")] * (limits.BATCH + 1)}), 422, "at most 10000"),
        (
            lambda: json.dumps({"events": [event("u", f"d{n}", "i") for n in range(limits.DOMAINS + 1)]}),
            422,
            "100 domains",
        ),
        (lambda: json.dumps({"events": [dict.fromkeys(map(str, range(200_000)), 0)]}), 422, "1,000 fields"),
        (lambda: b'{"events": [{"type": [' + b"[]," * 300_000 + b"[]]}]}", 422, "200,000 of them lists"),
    ],
    ids=["long", "chunked", "deep", "cut short", "half a character", "latin-1", "batch", "domains", "fields", "lists"],
)
def test_input_past_a_limit_is_refused_with_the_cause(api, content, status, cause):
    response = api.http.post("/v1/events", content=content(), headers=JSON)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert api.ok("GET", "/v1/domains") == {"domains": []}


def test_each_list_in_a_request_stops_at_its_first_bad_entry(api):
    bodies = {
        "/v1/items": {"items": [{"x": 0}] * 50},
        "/v1/events": {"events": [{"x": 0}] * 50},
        "/v1/predictions": {"items": [{"x": 0}] * 50, "history": [{"x": 0}] * 50},
        "/v1/rerank": {"domain": "d", "item_ids": [""] * 50},
        "/v1/recommendations": {"domain": "d", "exclude": [""] * 50, "categories": [""] * 50},
    }
    for path, body in bodies.items():
        assert {error["field"].split(".")[1] for error in api.http.post(path, json=body).json()["errors"]} == {"0"}


@given(st.text(alphabet='"\\:,{}[ a', min_size=1, max_size=8))
def test_punctuation_inside_a_string_is_not_taken_for_the_bodys_shape(text):
    require_modest_shape(json.dumps({"a": text, "b": (text + ":") * 40_000}).encode())
    with pytest.raises(InvalidInputError, match="fields"):
        require_modest_shape(json.dumps({f"{n}{text}": {text: text} for n in range(3_000)}).encode())


@pytest.mark.parametrize("drip", [b"", b" "], ids=["silent", "dripping"])
def test_an_upload_that_stalls_gives_up_its_place(settings, monkeypatch, drip):
    monkeypatch.setattr(inputs, "_UPLOAD_PAUSE_SECONDS", 0.5)
    head = f"POST /v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {API_KEY}\r\nContent-Length: 999\r\n\r\n{{"
    with (
        running_api(settings.model_copy(update={"max_concurrent_requests": 1})) as api,
        socket.create_connection(("127.0.0.1", api.http.base_url.port)) as upload,
    ):
        upload.sendall(head.encode())
        wait_for(lambda: select.select([upload], [], [], 0.1)[0] or upload.sendall(drip), seconds=10, pause=0)
        assert upload.recv(12) == b"HTTP/1.1 408"
        assert api.ok("GET", "/v1/domains") == {"domains": []}


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/recommendations?domain=books&user_id=a&user_id=b"),
        ("GET", "/v1/events?user_id=a&user_id=b"),
        ("DELETE", "/v1/admin/users?user_id=a&user_id=b"),
        ("DELETE", "/v1/admin/events?user_id=a&user_id=b"),
    ],
)
def test_a_parameter_that_is_given_twice_is_refused(api, method, path):
    response = api.http.request(method, path)
    assert (response.status_code, response.json()["detail"]) == (422, "user_id: it is given more than once")


def test_under_overload_a_request_is_turned_away_with_a_time_to_retry(settings, database):
    with running_api(settings.model_copy(update={"max_concurrent_requests": 1})) as api, ThreadPoolExecutor() as pool:
        with database.write() as connection:
            lock(connection, Lock.EVENTS)
            waiting = pool.submit(
                wait_for, lambda: api.http.post("/v1/events", json={"events": [event("u", "d", "i")]}).is_success
            )
            wait_for(lambda: api.http.get("/v1/domains").status_code == 503)
            assert api.http.get("/v1/domains").headers["Retry-After"] == "1"
            assert api.ok("GET", "/healthz")
        assert waiting.result()


def test_the_log_has_request_ids_but_neither_keys_nor_user_ids(settings, capsys):
    with running_api(settings.model_copy(update={"access_log": True})) as api:
        response = api.http.get("/v1/events", params={"user_id": "private"}, headers={"X-Request-ID": "trace-1"})
    line = capsys.readouterr().out
    assert response.headers["X-Request-ID"] == json.loads(line)["request_id"] == "trace-1"
    assert json.loads(line)["route"] == "/v1/events"
    assert "private" not in line
    assert ADMIN_KEY not in line


def test_metrics_show_routes_strategies_the_model_and_jobs(shop):
    shop.recommend("films", "u0")
    shop.ok("POST", "/v1/admin/retrain")
    text = shop.http.get("/metrics").text
    assert 'crossrec_request_seconds_count{method="POST",route="/v1/recommendations",status="200"} 1.0' in text
    assert 'crossrec_rankings_total{strategy="personalized"} 1.0' in text
    assert f'crossrec_model_age_seconds{{version="{shop.service.live.version}"}}' in text
    assert 'crossrec_jobs{status="queued"} 1.0' in text
