"""Signing in and out, failures, and what holds on every page."""

from playwright.sync_api import expect

from tests.support.api import running_api
from tests.support.browser import opened, recommended, settled
from tests.support.processes import ADMIN_KEY, API_KEY

PAGES = ("explore", "placements", "results", "data", "models")


def test_only_the_admin_key_signs_in_and_back_shows_nothing_after_signing_out(page, shop):
    page.goto(str(shop.http.base_url))
    for key, refusal in (("wrong", "not the admin key"), (API_KEY, "That is the API key")):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(recommended(page, "films")).to_have_count(6)
    page.goto(f"{shop.http.base_url}/healthz")
    page.goto(f"{shop.http.base_url}/console#data")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert ("History" in page.content(), page.evaluate("sessionStorage.length + localStorage.length")) == (False, 0)


def test_a_ticket_signs_in_once(page, settings):
    with running_api(settings, ticket="once") as api:
        page.goto(f"{api.http.base_url}/console#?ticket=once")
        page.get_by_role("button", name="Sign out").click()
        assert "ticket" not in page.url
        page.goto(f"{api.http.base_url}/console#?ticket=once")
        expect(page.get_by_role("alert")).to_contain_text("This link has been used")


def test_a_changed_key_signs_out_with_the_reason(page, api):
    opened(page, api, "models").evaluate("sessionStorage.setItem('crossrec-admin-key', 'old')")
    expect(page.get_by_role("alert")).to_contain_text("The admin key has been changed")


def test_a_failed_request_shows_its_cause_and_can_be_tried_again(page, shop):
    page.route("**/v1/admin/stats", lambda route: route.fulfill(status=503, json={"detail": "no database"}))
    expect(opened(page, shop, "data").get_by_role("alert")).to_contain_text("no database")
    page.unroute("**/v1/admin/stats")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", name="Shared users")).to_be_visible()


def test_every_page_shows_all_of_itself_on_a_phone_and_follows_the_color_scheme(page, shop, add_version):
    add_version("second")
    shop.send({"user_id": "u0", "domain": "a-very-long-name-" * 3, "item_id": "x"})
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "books"}})
    shop.recommend(None, "u0", placement="home")
    page.set_viewport_size({"width": 340, "height": 700})
    opened(page, shop)
    beyond = """[...document.querySelectorAll('main *')]
        .filter(each => each.getBoundingClientRect().right > 340).map(each => each.outerHTML)"""
    for name in PAGES:
        page.get_by_role("navigation").get_by_role("link", name=name).press("Enter")
        expect(page.locator(f"[data-key={name}]")).to_be_visible()
        assert settled(page).evaluate(beyond) == []
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_an_empty_installation_shows_the_commands_that_fill_it(page, api):
    for name in ("explore", "placements", "data", "models"):
        expect(opened(page, api, name).locator("main")).to_contain_text("crossrec import events")


def test_the_api_reference_works_offline_and_fills_in_no_made_up_value(page, shop):
    page.goto(f"{shop.http.base_url}/docs#/recommendations/recommend")
    page.get_by_role("button", name="Try it out").click()
    expect(page.locator("[data-param-name]").first).to_have_attribute("data-param-name", "domain")
    page.get_by_placeholder("domain").first.fill("books")
    with page.expect_request("**/v1/recommendations*") as asked:
        page.get_by_role("button", name="Execute").click()
    assert len(shop.http.get(asked.value.url).json()["items"]) == 10
    for path in ("/console", "/docs"):
        policy = shop.http.get(path).headers["Content-Security-Policy"]
        assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
