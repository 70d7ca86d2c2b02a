"""The Placements and Results pages."""

from playwright.sync_api import expect

from crossrec_app.demo.results import add_generated_results
from tests.support.api import ids
from tests.support.browser import opened, recommended, region


def test_a_placement_is_edited_beside_its_preview_with_mistakes_at_their_place_and_saved(page, shop):
    opened(page, shop, "placements?user=u0").get_by_label("Name").fill("Home")
    page.get_by_role("checkbox", name="books").press("Space")
    page.get_by_label("Filter").press_sequentially("price < 3 AND prize > 1")
    expect(page.locator(".mistake mark")).to_have_text("p")
    expect(page.locator(".mistake")).to_contain_text("unknown attribute 'prize'")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_label("Filter").fill("price < 9")
    page.get_by_label("Items", exact=True).fill("3")
    page.get_by_role("button", name="Add a boost").press("Enter")
    page.get_by_label("Boost 1: items").fill("price < 2")
    page.get_by_label("Factor").press_sequentially("0.5")
    expect(page.get_by_label("Factor")).to_have_value("0.52")
    page.get_by_label("Factor").fill("900")
    pinned = ids(shop.recommend("books", "u0", filter="price < 9"))[-1]
    page.get_by_label("Pin an item").fill(pinned)
    page.keyboard.press("Enter")
    expect(region(page, "Preview").locator("li").first).to_contain_text("pinned")
    page.reload()
    expect(recommended(page, "Preview")).to_have_count(3)
    previewed = recommended(page, "Preview").all_text_contents()
    page.get_by_role("button", name="Save").press("Enter")
    expect(page.get_by_text("Saved and live")).to_be_visible()
    assert shop.ok("GET", "/v1/admin/performance")["placements"][0]["lists"] == 0
    assert [item["title"] for item in shop.recommend(None, "u0", placement="home")["items"]] == previewed


def test_saving_keeps_the_controls_that_were_not_touched_even_if_someone_else_has_changed_them(page, shop):
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "books", "diversity": 0.2}})
    opened(page, shop, "placements").get_by_label("Items", exact=True).fill("4")
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "films", "diversity": 0.2}})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved and live")).to_be_visible()
    (saved,) = shop.ok("GET", "/v1/admin/placements")["placements"]
    assert saved["controls"] == {"domain": "films", "diversity": 0.2, "k": 4}


def test_results_are_drawn_and_an_experiment_is_started_read_and_stopped(page, shop):
    shop.service.database.commit(add_generated_results)
    shop.ok("PUT", "/v1/admin/placements", {"name": "home", "controls": {"domain": "books"}})
    experiments = region(opened(page, shop, "results"), "Experiments")
    expect(page.get_by_role("img", name="Revenue a day")).to_be_visible()
    expect(experiments).to_contain_text("'model' is better than 'bestsellers'")
    expect(experiments.get_by_role("img", name="model: +")).to_be_visible()
    expect(experiments.get_by_text("generated")).to_be_visible()

    experiments.get_by_role("link", name="New").press("Enter")
    page.get_by_label("Name").fill("Mine")
    page.get_by_label("The other half").select_option("first")
    page.get_by_role("button", name="Start").press("Enter")
    expect(experiments).to_contain_text("too few buyers to tell yet")
    assert shop.recommend(None, "u0", placement="home")["experiment"]["name"] == "mine"
    page.get_by_role("button", name="Stop").press("Enter")
    expect(experiments.locator("[aria-current]")).to_have_text("mine stopped")
