"""The page in Chromium, from a file and from a real service."""

import json
import os

import httpx
import pytest
from playwright.sync_api import expect

from placement.viewing.page import report_page
from tests.api.inputs import encoded
from tests.api.service import BEARER, TOKEN, started_service, wait_until_ready
from tests.cli.running import run
from tests.support.builders import job, node, request, role
from tests.viewing.browser import DRAWN, find_chromium, started_browser
from tests.viewing.samples import CROSSED, CROSSING, HOSTILE, IN_TURN, view_of

pytestmark = pytest.mark.xdist_group("browser")

PATIENCE_MS = 60_000
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
PIXEL_AT_CURSOR = """() => {
    const {offsetLeft, offsetTop} = document.querySelector(".cursor");
    const pen = document.querySelector("canvas[data-drawn]").getContext("2d");
    return [...pen.getImageData(offsetLeft + 3, offsetTop + 3, 1, 1).data.slice(0, 3)];
}"""


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.getenv("PLACEMENT_NEED_BROWSER") == "1" else pytest.skip)("Run `make browser-tools`")
    expect.set_options(timeout=PATIENCE_MS)
    with started_browser() as started:
        yield started


@pytest.fixture(scope="module")
def guarded_url(browser, tmp_path_factory):
    log = tmp_path_factory.mktemp("guarded") / "log"
    with started_service(log, PLACEMENT_TOKEN=TOKEN, PLACEMENT_CONCURRENCY="1") as service:
        wait_until_ready(service.url)
        yield service.url


@pytest.fixture
def visit(browser):
    """Opens an address. No test may see an error or a dialog, nor a request to anywhere but that address."""
    page, faults, asked, homes = browser.new_page(viewport={"width": 1200, "height": 1400}), [], [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda sent: asked.append(sent.url))

    def go(address, refusals=()):
        homes.append((address, refusals))
        page.goto(address)
        return page

    yield go
    page.close()
    ((home, refusals),) = homes
    # Chromium itself logs each reply that is not a success.
    assert [fault for fault in faults if not any(f"status of {status}" in fault for status in refusals)] == []
    assert [url for url in asked if url != home and not url.startswith((f"{home}page/", "blob:"))] == []


@pytest.fixture
def report(visit, tmp_path):
    def open_report(view):
        (file := tmp_path / "report.html").write_bytes(report_page(view))
        page = visit(file.as_uri())
        page.wait_for_selector(DRAWN)
        return page

    return open_report


def enter(visit, url, refusals=()):
    page = visit(f"{url}/", refusals)
    page.get_by_label("Token").fill(TOKEN)
    return page


def test_solve_an_example_choose_a_job_read_its_reason_and_download(visit, guarded_url):
    page = enter(visit, guarded_url)
    page.get_by_label("Example").select_option("two-racks")
    page.get_by_role("button", name="finetune").click()
    expect(page.locator("#job")).to_contain_text("outranked: Needs 3 tasks of 8 GPUs")
    with page.expect_download() as saving:
        page.get_by_role("button", name="Download the answer").click()
    saved = json.loads(saving.value.path().read_bytes())
    assert [each["job"] for each in saved["unplaced"]] == ["finetune"]

    page.get_by_label("Example").select_option("afternoon")
    expect(page.locator(".timeline")).to_contain_text("pretraining")


def test_the_token_is_needed(visit, guarded_url):
    page = visit(f"{guarded_url}/", [401])
    page.get_by_label("Example").select_option("mixed-models")
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    page.get_by_label("Token").fill("a-guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("missing or wrong")
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Solve").click()
    expect(page.get_by_role("heading", name="mixed-models.yaml")).to_be_visible()
    assert TOKEN not in page.evaluate("JSON.stringify([location.href, localStorage, sessionStorage, document.cookie])")
    for route in "answer", "view":
        assert httpx.post(f"{guarded_url}/page/{route}").status_code == 401
        assert httpx.post(f"{guarded_url}/page/{route}", headers=BEARER).status_code == 400


def test_a_broken_file_gets_the_error_of_the_command(visit, guarded_url, tmp_path, monkeypatch):
    page = enter(visit, guarded_url, [400, 422])
    monkeypatch.chdir(tmp_path)
    broken = {
        "brackets.yaml": b"cluster:\n  nodes: [\njobs: }\n",
        "misspelt.json": encoded(request([node("n")], job("a", withn="rack"))),
        "no-level.json": encoded(request([node("n")], job("a", within=HOSTILE))),
        "binary.xlsx": b"PK\x03\x04\xff\xfe",
        "empty.yaml": b"",
    }
    for name, content in broken.items():
        (tmp_path / name).write_bytes(content)
        page.evaluate(DROP, [name, list(content)])
        expect(page.get_by_role("alert")).to_have_text(run("solve", name).stderr.removeprefix("error: "))
    (tmp_path / "sound.json").write_bytes(encoded(CROSSING))
    page.locator("#file").set_input_files("sound.json")
    page.wait_for_selector(DRAWN)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_hostile_name_is_text_beside_the_map(report):
    nodes = [node("n", labels={HOSTILE: HOSTILE}, gpu_model=HOSTILE)]
    page = report(view_of(request(nodes, job(HOSTILE), job("<!--<script>", role(1, 16)), levels=[HOSTILE])))
    page.get_by_role("button", name=HOSTILE).click()
    expect(page.locator("#job h2")).to_have_text(f"A {HOSTILE}")
    assert page.locator("img").count() == 0


def test_a_hostile_name_is_text_in_a_chart_and_the_axes_survive_a_resize(report):
    short, long = IN_TURN["jobs"]
    asked = IN_TURN | {"jobs": [short | {"name": "<a href='x'>&lt;</a>"}, long | {"name": HOSTILE}]}
    page = report(view_of(asked, encoded(json.loads(run("schedule", "-", "--json", stdin=asked).stdout))))
    expect(page.locator(".timeline .ytick").first).to_have_text("<a href='x'>&lt;</a>")
    page.locator(".timeline .bars .point").last.hover(force=True)
    expect(page.locator(".timeline .hovertext")).to_have_text(f"{HOSTILE} runs on 8 GPUs for 30.0 s")
    assert page.locator("img, svg a").count() == 0
    page.set_viewport_size({"width": 380, "height": 1800})
    page.wait_for_function("() => [...document.querySelectorAll('.main-svg')].every((each) => each.clientWidth < 380)")
    expect(page.locator(".steps").first.locator(".ytick").last).to_have_text("100")


def test_the_keyboard_finds_a_job_its_bottleneck_and_who_shares_it(report):
    page = report(view_of(CROSSING, CROSSED))
    page.get_by_role("application").focus()
    for key in "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_have_text("a1, GPU 1: right (started).")
    assert page.evaluate(PIXEL_AT_CURSOR) == [0xEE, 0x99, 0x44]
    page.keyboard.press("Enter")
    details = page.locator("#job")
    expect(details).to_contain_text("Bottleneck: the uplink of rack a, at 67% of 8 Gb/s. Shared with left.")
    assert details.locator("tbody td").all_inner_texts() == ["0", "a", "a1", "1", "1", "b", "b2", "0"]
    details.get_by_role("button", name="left").press("Enter")
    expect(details.locator("h2")).to_have_text("A left")

    page.get_by_role("radio", name="This answer").press("ArrowRight")
    expect(page.get_by_role("radio", name="Kueue's rule (our rewrite)")).to_be_checked()
    expect(details).to_contain_text("Modelled step: 1.00 s. No uplink slows it.")
    details.press("Escape")
    expect(details).to_be_hidden()


def test_a_large_cluster_is_searched_and_zoomed_on_a_narrow_screen(report):
    nodes = [node(f"r{rack}-[1-16]", labels={"rack": f"r{rack}"}) for rack in range(64)]
    jobs = [job(f"job-{n}", role(1, 8)) for n in range(1000)]
    page = report(view_of(request(nodes, *jobs, levels=["rack"], options={"time_limit_s": 0})))
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator("*").count() < 500
    page.get_by_label("Find a job").fill("job-999")
    page.get_by_role("button", name="job-999").click()
    page.get_by_role("button", name="Zoom to it").click()
    expect(page.get_by_role("application")).to_have_attribute("data-drawn", "16")
    page.get_by_role("combobox").select_option("all")
    expect(page.get_by_role("application")).to_have_attribute("data-drawn", "1024")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_empty_cluster_is_drawn(report):
    page = report(view_of(request([], job("a"), levels=["rack"])))
    expect(page.get_by_role("button", name="never_fits")).to_be_visible()


def test_a_report_allows_only_its_own_scripts(report):
    page = report(view_of(CROSSING, CROSSED))
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert all(source.startswith("'sha256-") for source in policy.partition("script-src")[2].split())
