"""The console in a real browser, against the installed command."""

import json
import re
import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from crossrec.checkpoint.format import write_checkpoint
from crossrec.settings import Settings
from crossrec.storage.schema import open_database
from crossrec.storage.tables import model_versions
from tests.support.browser import settled
from tests.support.processes import ADMIN_KEY, API_KEY, Installation
from tests.support.shops import catalog, checkerboard, dataset_of, event, train_on, write_events

MARKUP = "<img src=x onerror=alert(1)> it's $(odd)"


def stocked(folder, checkpoint_folder, users):
    installation = Installation(folder)
    events = checkerboard(users) + [event(MARKUP, "books", f"blue-{n}") for n in range(9)]
    installation.run("import", "events", write_events(folder / "events.jsonl", events))
    installation.run("models", "add", checkpoint_folder)
    return installation


@pytest.fixture(scope="module")
def shop(tmp_path_factory, checkpoint_folder):
    installation = stocked(tmp_path_factory.mktemp("shop"), checkpoint_folder, 30)
    with installation.serving("--no-worker") as http:
        http.post("/v1/items", json={"items": [*catalog(), {"domain": "books", "item_id": "blue-8", "title": MARKUP}]})
        yield http
    assert ADMIN_KEY not in installation.output


def signed_in(page, http, name="explore"):
    page.goto(f"{http.base_url}/console#?key={ADMIN_KEY}")
    page.get_by_role("link", name=name).click()
    expect(page).to_have_title(re.compile(name, re.IGNORECASE))
    return settled(page)


def recommended(page, domain):
    return page.get_by_role("region", name=domain).locator("ol .link")


def test_only_the_admin_key_signs_in_and_it_lasts_until_signing_out(page, shop):
    page.goto(str(shop.base_url))
    for key, refusal in (("wrong", "not the admin key"), (API_KEY, "That is the API key")):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert [re.search(r"\d{3}", error)[0] for error in page.errors] == ["401", "403"]
    page.errors.clear()
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(recommended(page, "films")).to_have_count(6)
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_focused()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_the_first_sample_has_one_domain_and_markup_shows_as_text(page, shop):
    films = signed_in(page, shop).get_by_role("region", name="films")
    assert ADMIN_KEY not in page.url
    expect(page.get_by_role("button", pressed=True)).to_have_text(f"{MARKUP} books only")
    expect(page.get_by_role("region", name="books").get_by_role("button", name=MARKUP, exact=True)).to_be_visible()
    expect(films).to_contain_text(re.compile(r"Nothing in this domain.*from other domains.*because of.*in books.*★ \d"))
    assert page.locator("main img").count() == 0


def test_a_views_curl_line_gives_its_list(page, shop):
    line = signed_in(page, shop).get_by_role("region", name="films").locator("pre").last.text_content().splitlines()[0]
    answer = subprocess.run(["sh", "-c", line], env={"KEY": API_KEY}, capture_output=True, check=True).stdout
    assert [item["title"] for item in json.loads(answer)["items"]] == recommended(page, "films").all_text_contents()


def test_a_guests_history_is_built_by_keyboard_and_changes_the_lists_at_once(page, shop):
    signed_in(page, shop).get_by_role("button", name="Guest").press("Enter")
    expect(page.get_by_role("region", name="films")).to_contain_text("popular")
    page.get_by_label("Add an item").fill("books GREEN 12")
    expect(page.locator(".found li")).to_have_count(1)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(recommended(page, "films")).to_have_text([re.compile("films green")] * 6)
    expect(page.get_by_label("Add an item")).to_be_focused()

    recommended(page, "films").first.press("Enter")
    similar = page.get_by_role("dialog").locator(".link")
    expect(similar).to_have_text([re.compile(f"{domain} green") for domain in ("books", "films") for _ in range(6)])
    page.keyboard.press("Escape")
    expect(recommended(page, "films").first).to_be_focused()
    page.get_by_role("button", name="Remove books green 12").press("Enter")
    expect(page.get_by_role("region", name="films")).to_contain_text("popular")


def test_the_data_page_shows_the_counts(page, shop):
    signed_in(page, shop, "data")
    expect(page.get_by_role("heading", name="609 events")).to_be_visible()
    expect(page.get_by_role("region", name="Shared users").get_by_role("row").nth(1)).to_have_text("books–30 97%")
    expect(page.get_by_role("img", name="Events a day")).to_be_visible()
    expect(page.locator(".bars").first.locator("dt")).to_have_text(["5", "4", "2", "1"])


@pytest.mark.parametrize("name", ["explore", "data", "models"])
def test_a_page_fits_a_phone_and_follows_the_color_scheme(page, shop, name):
    page.set_viewport_size({"width": 340, "height": 700})
    signed_in(page, shop, name)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_failed_request_shows_its_cause_and_can_be_tried_again(page, shop):
    page.route("**/v1/admin/stats", lambda route: route.fulfill(status=503, json={"detail": "no database"}), times=1)
    expect(signed_in(page, shop, "data").get_by_role("alert")).to_contain_text("no database")
    page.errors.clear()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", name="Shared users")).to_be_visible()


def test_the_api_reference_works_offline_and_the_pages_have_a_strict_policy(page, shop):
    page.goto(f"{shop.base_url}/docs")
    page.get_by_text("/v1/rerank").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
    for path in ("/console", "/docs"):
        policy = shop.get(path).headers["Content-Security-Policy"]
        assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_an_empty_installation_shows_the_commands_that_fill_it(page, tmp_path):
    with Installation(tmp_path / "home").serving("--no-worker") as http:
        for name in ("explore", "data", "models"):
            expect(signed_in(page, http, name).locator("main")).to_contain_text("crossrec import events")


def test_a_retrain_is_cancelled_then_run_and_rolled_back_and_a_refusal_overridden(page, tmp_path):
    quick = {"etl": {"epochs": 5, "width": 8}, "isgd": {"epochs": 2, "width": 4}}
    checkpoint = train_on(dataset_of(checkerboard(60), tmp_path), pinned=quick).checkpoint
    for version in ("first", "spoilt"):
        provenance = replace(checkpoint.provenance, version=version)
        write_checkpoint(replace(checkpoint, provenance=provenance), tmp_path / version)
    installation = stocked(tmp_path / "home", tmp_path / "first", 60)
    installation.run("models", "add", tmp_path / "spoilt")
    with open_database(Settings(home=installation.home)) as database, database.write() as connection:
        connection.execute(model_versions.update().filter_by(version="spoilt").values(refusal="it is worse"))

    def row(version):
        return page.get_by_role("region", name="Versions").get_by_role("row", name=version)

    with installation.serving("--no-worker") as http:
        signed_in(page, http, "models").get_by_role("button", name="Retrain").click()
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".job")).to_contain_text("cancelled")

        page.get_by_role("button", name="Retrain").click()
        with installation.started("worker"):
            expect(page.get_by_role("progressbar")).to_be_visible(timeout=60_000)
            expect(page.locator(".job").first).to_contain_text("succeeded", timeout=240_000)
        made = http.get("/v1/admin/jobs").json()["jobs"][0]["model_version"]
        expect(row(made)).to_contain_text("live")
        expect(page.get_by_role("img", name="validation score by epoch")).to_be_visible()

        page.get_by_role("button", name="Roll back").click()
        expect(row("first")).to_contain_text("live")
        assert http.get("/v1/recommendations?domain=films").json()["model_version"] == "first"

        page.get_by_role("button", name="spoilt").click()
        expect(page.get_by_text("The release gate refused it: it is worse")).to_be_visible()
        row("spoilt").get_by_role("button", name="Activate").click()
        expect(row("spoilt")).to_contain_text("live")
