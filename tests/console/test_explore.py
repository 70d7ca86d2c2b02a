import json
import re
import subprocess

from playwright.sync_api import expect

from tests.support.browser import IMAGE_HOST, opened, recommended, region, settled
from tests.support.processes import API_KEY
from tests.support.shops import event

MARKUP = "<img src=x onerror=alert(1)> it's $(odd)"


def test_the_first_sample_has_one_domain_markup_is_text_and_the_curl_line_gives_the_list(page, shop):
    shop.send(*(event(MARKUP, "books", f"blue-{n}") for n in range(9)))
    shop.put_items({"domain": "books", "item_id": "blue-8", "title": MARKUP})
    films = region(opened(page, shop), "films")
    expect(page.locator(".chip[aria-current]")).to_have_text(f"{MARKUP} books only")
    expect(region(page, "books").get_by_role("link", name=MARKUP)).to_be_visible()
    expect(films).to_contain_text(
        re.compile(r"Nothing in.*from other domains★ predicted rating.*because of.*in books.*★ \d")
    )
    assert page.locator("main img").count() == 0

    page.context.grant_permissions(["clipboard-read"])
    films.get_by_text("curl", exact=True).click()
    films.get_by_role("button", name="Copy").click()
    line = page.evaluate("navigator.clipboard.readText()").splitlines()[0]
    answer = subprocess.run(["sh", "-c", line], env={"KEY": API_KEY}, capture_output=True, check=True).stdout
    assert "--json" not in line
    assert [item["title"] for item in json.loads(answer)["items"]] == recommended(page, "films").all_text_contents()


def test_a_guests_items_and_an_items_view_are_reached_by_keyboard_and_survive_back_and_reload(page, shop):
    opened(page, shop).get_by_role("link", name="Guest").press("Enter")
    expect(region(page, "films")).to_contain_text("popular")
    page.get_by_label("Add an item").fill("books GREEN 12")
    page.keyboard.press("Enter")
    green = [re.compile("films green")] * 6
    expect(recommended(page, "films")).to_have_text(green)
    expect(page.get_by_label("Add an item")).to_be_focused()

    recommended(page, "films").first.press("Enter")
    for _ in range(2):
        expect(recommended(page, "Similar items")).to_have_text([re.compile("green")] * 12)
        expect(recommended(page, "Bought together")).to_have_count(12)
        page.reload()
    page.go_back()
    expect(recommended(page, "films")).to_have_text(green)
    page.get_by_role("button", name="Remove books green 12").press("Enter")
    expect(region(page, "films")).to_contain_text("popular")


def test_the_search_shows_every_domain_and_that_there_is_more_and_finds_ids(page, shop):
    shop.send(event("u0", "films", "uncatalogued"))
    search, matches = opened(page, shop, "explore?user=").get_by_label("Add an item"), page.locator(".found li")
    search.fill("green")
    expect(matches).to_have_text([re.compile(domain) for domain in ("books", "films")] * 5)
    page.get_by_role("button", name="Show more").click()
    expect(matches.nth(10)).to_be_visible()
    search.fill("uncatalogued")
    expect(matches).to_have_count(1)
    search.fill("red-3")
    expect(matches).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Remove")).to_have_accessible_name("Remove films red 3")


def test_the_matches_of_two_searches_never_stand_together(page, shop):
    shop.send(event("u0", "films", "uncatalogued"))
    search, matches = opened(page, shop, "explore?user=").get_by_label("Add an item"), page.locator(".found li")
    search.fill("uncatalogued")
    expect(matches).to_have_count(1)
    page.route("**/v1/rerank", lambda route: None)
    with page.expect_request_finished(lambda request: "domain=books&search=red-3" in request.url):
        search.fill("red-3")
    page.evaluate("fetch('healthz')")  # by when the page has drawn what it got
    assert matches.all_text_contents() == ["uncataloguedfilms"]


def test_a_double_click_adds_one_item(page, shop):
    region(opened(page, shop, "explore?user="), "books").get_by_role("button", name="Add").first.dblclick(delay=120)
    expect(settled(page).get_by_role("button", name="Remove")).to_have_count(1)


def test_an_unknown_id_is_told_a_pasted_space_is_dropped_and_no_history_stands_under_another_id(page, shop):
    def show(user_id):
        page.get_by_label("User id").fill(user_id)
        page.keyboard.press("Enter")

    opened(page, shop)
    show("nobody")
    expect(page.locator(".notice")).to_contain_text("No event has the user id “nobody”")
    show(" u1 ")
    expect(region(page, "books")).to_contain_text("in all")
    expect(page.get_by_label("User id")).to_have_value("u1")
    page.route(re.compile("v1/(history|recommendations)"), lambda route: None)
    show("u2")
    expect(region(page, "books")).to_have_text("booksLoading…Loading…")


def test_the_history_stays_fresh_and_a_failed_prediction_leaves_the_list(page, shop):
    page.route("**/v1/predictions", lambda route: route.fulfill(status=503, json={"detail": "busy"}))
    page.clock.install()
    opened(page, shop, "explore?user=u1")
    expect(region(page, "books")).to_contain_text("No ratings could be predicted: busy")
    expect(recommended(page, "books")).to_have_count(6)
    shop.send(event("u1", "books", "just-now", type="view"))
    page.clock.fast_forward(6_000)
    expect(region(page, "books").locator("ul a").first).to_have_text("just-now")


def test_prices_pictures_buy_again_and_two_versions(page, shop, add_version):
    add_version("second")
    pictures = {"a": f"{IMAGE_HOST}/a.png", "b": "https://example.com/b.png"}
    shop.put_items(
        *(
            {"domain": "books", "item_id": n, "attributes": {"price": 1234, "image_url": url}}
            for n, url in pictures.items()
        )
    )
    shop.send(*(event("ann", "books", each, type="purchase") for each in pictures))
    page.route(f"{IMAGE_HOST}/*", lambda route: route.fulfill(status=204))
    opened(page, shop, "explore?user=ann").get_by_label("List", exact=False).last.select_option("again")
    expect(region(page, "books").locator("ol .price")).to_have_text(["1,234.00"] * 2)
    expect(region(page, "books").locator("ol img")).to_have_attribute("src", pictures["a"])
    page.go_back()
    page.get_by_label("Compare with").select_option("second")
    expect(region(page, "films").locator("h3 small")).to_have_text(["first, live", "second"])
