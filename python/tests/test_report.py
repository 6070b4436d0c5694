"""The report, from Python and in a browser."""

import shutil
import warnings

import pytest

import hedgefield

NAME = "<script>alert(1)</script> & $x$"
STATE = "<img src=x onerror=alert(2)>"
MODEL = f"""
name = "{NAME}"
states = ["S", "I", "{STATE}"]
actions = ["free", "distance"]
discount = 0.8
cost = "I + 0.1 * distance"
start = {{ S = 0.8, I = 0.2 }}
shock = {{ values = [0.5, 1.0], law = [0.6, 0.4] }}
transition = [
    {{ from = "S", to = "I", probability = "is(free) * shock * I" }},
    {{ from = "I", to = "{STATE}", probability = 0.3 }},
]
policy = {{ I = ["free"], "{STATE}" = ["free"] }}
ambiguity = {{ radius = 0.1 }}
grid = {{ resolution = 100, action_resolution = 2 }}
learn = {{ seeds = 2 }}
"""
# Each pair of texts that overlap in a figure.
OVERLAPS = """[...document.querySelectorAll("svg")].flatMap(figure => {
    const texts = [...figure.querySelectorAll("text")].filter(text => text.textContent.trim());
    const meet = (a, b) => a.left < b.right && b.left < a.right
        && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    return texts.flatMap((one, place) => texts.slice(0, place)
        .filter(other => meet(one.getBoundingClientRect(), other.getBoundingClientRect()))
        .map(other => [one.textContent, other.textContent]));
})"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "model.toml").write_text(MODEL)
    return hedgefield.load(folder / "model.toml").run(
        folder, events={"<b>Falls</b>": "I < 0.1"}, figures=["png"]
    )


def test_a_study_has_its_report_events_and_choices(study):
    assert study.report.lstrip().startswith("<!DOCTYPE html>")
    assert study.contents["tradeoff.png"].startswith(b"\x89PNG")
    assert study.events[0]["reference"]["chance"] == 1
    table = study.to_frame("choosing")
    assert list(table.radius) == [0, 0.05, 0.1, 0.2]
    assert list(table.price) == pytest.approx([offer["price"] for offer in study.choosing["radii"]])


def test_a_simulation_counts_events():
    policy = hedgefield.template("sis").solve().policy
    events = {"Always": "S + I > 0.5", "Never": "I > 1"}
    assert [event["chance"] for event in policy.simulate(20, events=events).events] == [1, 0]


@pytest.mark.parametrize("width", [1280, 360])
def test_a_browser_shows_the_report_with_no_errors_and_no_requests(study, tmp_path, width):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.warn(
                "SKIPPED: no Chromium on PATH, so THE REPORT IS UNTESTED IN A BROWSER", stacklevel=1
            )
        pytest.skip("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    path = tmp_path / "report.html"
    path.write_text(study.report, encoding="utf-8")
    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        assert (page.title(), page.inner_text("h1")) == (NAME, NAME)
        assert f"Share in {STATE}" in page.inner_text("main")
        assert "<b>Falls</b>" in page.inner_text(".lead")
        assert page.locator("script, img").count() == 0
        assert page.locator("figure svg").count() >= 8
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".lead").bounding_box()["height"] < 700
        assert page.evaluate(OVERLAPS) == []
        browser.close()
    assert (complaints, requests) == ([], [path.as_uri()])
