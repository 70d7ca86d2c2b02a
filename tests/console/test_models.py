import shutil

from playwright.sync_api import expect

from crossrec.storage import jobs, versions
from crossrec.storage.tables import model_versions
from tests.support.browser import opened, region
from tests.support.shops import checkerboard, dataset_of, train_on


def row(page, version):
    return page.get_by_role("table", name="Versions").get_by_role("row", name=version)


def refuse(api, version):
    with api.service.database.write() as connection:
        connection.execute(model_versions.update().filter_by(version=version).values(refusal="it is worse"))


def test_a_rollback_serves_the_version_that_it_named_or_is_refused(page, shop, add_version):
    add_version("second", live=True)
    add_version("spoilt")
    refuse(shop, "spoilt")
    button = opened(page, shop, "models").get_by_role("button", name="Roll back")
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")  # so that the page does not follow
    for version in ("spoilt", "second"):
        shop.ok("POST", f"/v1/admin/models/{version}/activate")
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("would serve spoilt and not first")
    assert shop.recommend("books")["model_version"] == "second"
    row(page, "first").get_by_role("button", name="Activate").press("Enter")
    row(page, "first").get_by_role("button", name="Roll back").press("Enter")
    expect(row(page, "second")).to_contain_text("live")


def test_the_page_follows_jobs_and_versions_and_tells_of_a_refusal(page, shop, add_version):
    retrain, database = opened(page, shop, "models").get_by_role("button", name="Retrain"), shop.service.database
    retrain.click()
    expect(page.locator(".job")).to_contain_text("queued")
    lease = database.commit(jobs.claim_job, 60)
    expect(page.get_by_role("progressbar")).to_be_visible()
    retrain.click()
    page.locator(".job", has_text="queued").get_by_role("button", name="Cancel").click(delay=1_200)
    expect(page.locator(".job").last).to_contain_text("cancelled")
    add_version("made")
    refuse(shop, "made")
    database.commit(jobs.finish_job, lease, model_version="made")
    expect(page.locator(".job").first).to_contain_text("refusedThe release gate refused its version made: it is worse")
    add_version("by-command", live=True)
    expect(row(page, "by-command")).to_contain_text("live")


def test_a_version_that_cannot_be_loaded_is_not_shown_as_live(page, shop, add_version):
    add_version("second")
    shutil.rmtree(shop.settings.home / "models" / "second")
    shop.service.database.commit(versions.activate_version, "second")
    expect(row(opened(page, shop, "models"), "second")).to_contain_text("cannot be loaded")
    expect(row(page, "first")).to_contain_text("standing in")


def test_the_report_says_whether_it_beats_the_baseline_and_that_domains_share_no_users(
    page, shop, add_version, tmp_path
):
    apart = [each | {"user_id": each["user_id"] + each["domain"]} for each in checkerboard(20, ratings=False)]
    add_version(
        "apart",
        report=train_on(
            dataset_of(apart, tmp_path), ranker="etl", pinned={"etl": {"epochs": 1}}
        ).checkpoint.provenance.report,
    )
    expect(region(opened(page, shop, "models"), "Version first")).to_contain_text(
        "Its lists beat popularity in books, films"
    )
    page.get_by_role("link", name="apart").press("Enter")
    expect(region(page, "Version apart")).to_contain_text("No user of books has likes in another domain")
