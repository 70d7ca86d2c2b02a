from playwright.sync_api import expect

from crossrec_app.stats import figures
from tests.support.browser import opened, region
from tests.support.shops import catalog, checkerboard, event


def test_the_counts_catch_up_with_a_backlog_and_an_import_of_items(page, api, monkeypatch):
    expect(opened(page, api, "data").locator("main")).to_contain_text("There is no data yet")
    with monkeypatch.context() as patch:
        patch.setattr(figures, "count_events_in_passing", lambda *_: None)
        api.send(*checkerboard(30))
        page.reload()
        expect(page.get_by_text("will be shown")).to_be_visible()
    expect(page.get_by_role("heading", name="600 events")).to_be_visible()
    expect(region(page, "Shared users").get_by_role("row").nth(1)).to_have_text("books–30 100%")
    expect(page.locator(".bars").first.locator("dt")).to_have_text(["5", "4", "2", "1"])
    api.put_items(*(books := [each for each in catalog() if each["domain"] == "books"]))
    page.reload()
    expect(page.get_by_role("table", name="Counts").get_by_role("row").nth(1).locator("td").last).to_have_text(
        str(len(books))
    )


def test_what_needs_attention_is_named_and_a_stray_date_leaves_the_timeline_alone(page, shop):
    shop.send(*(event(f"visitor{n}", "books", "undefined", type="view") for n in range(300)))
    shop.send(*(event("crawler", "books", f"red-{n % 9}", type="ping", event_id=f"e{n}") for n in range(900)))
    shop.send(*(event("u0", "films", "red-1", timestamp=each) for each in (0, "1985-01-01", "2099-01-01")))
    attention = region(opened(page, shop, "data"), "Needs attention")
    for finding in ("ping (900)", "crawler (900)", "undefined (75)", "Wrong clocks in films", "Missing times in films"):
        expect(attention).to_contain_text(finding)
    expect(page.get_by_text("1 that lie far")).to_be_visible()
    assert all(2020 < int(each[:4]) < 2099 for each in page.locator(".ends span").all_text_contents())
    shop.ok("DELETE", "/v1/admin/users", user_id="crawler")
    assert shop.ok("GET", "/v1/admin/stats")["likely_bots"] == {}
