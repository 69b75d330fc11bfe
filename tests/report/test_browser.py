"""The page in headless Chromium."""

import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

import nnconv
from nnconv.ir import Graph, Layer, Origin, Parameter
from nnconv.ir.plan import Plan
from nnconv.report.page import write_page
from tests.commands.support import invoke
from tests.report.support import DIGITS, nested_project
from tests.support import CORPUS

SAMPLES = CORPUS / "sony-samples" / "image_recognition"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's report. The page may ask for nothing but itself, and must raise no complaint."""
    page, target = browser.new_page(offline=True), tmp_path / "report.html"
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_report(source):
        if isinstance(source, Path):
            assert invoke("inspect", source, "--html", target).stdout == ""
        else:
            write_page(source, target)
        page.goto(target.as_uri())
        return page

    yield open_report
    page.close()
    assert [event for event in events if not event.startswith("data:")] == [target.as_uri()]


def names(section):
    return section.locator(".box b").all_text_contents()


def assert_legible(section):
    """No text is cut off, and no box covers another."""
    assert section.locator(".box > span > *").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
    boxes = section.locator(".box").evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")
    for a, b in combinations(boxes, 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]


def test_a_trained_net_has_every_part(show):
    page, model = show(DIGITS), nnconv.load(DIGITS)
    graph = page.locator("#graph")
    assert names(graph) == [layer.origin.layer for layer in model.layers]
    assert graph.locator("polyline").count() == sum(len(layer.inputs) for layer in model.layers)
    assert graph.locator(".weighted").nth(1).inner_text().split()[:5] == ["c2", "32x4x4", "conv", "4.64k", "P"]
    assert_legible(graph)
    assert page.locator("#filters img").evaluate("image => image.naturalWidth") > 100
    assert page.locator("#weights figure").count() == len(model.parameters)
    assert page.locator("#curves polyline").count() == len(model.plan.history) > 0
    assert page.locator("tfoot td").nth(3).inner_text() == "6,090"


def test_units_and_loops_unfold(show, tmp_path):
    page = show(nested_project(tmp_path))
    section = page.locator("#graph")
    assert names(section) == ["x", "outer", "outer_end", "fc"]
    for number, passes in enumerate(["\u00d7 2", "layers", "\u00d7 3"], 1):
        assert passes in section.locator(".folded").inner_text()
        unfolded = page.locator(f"#group{number}")
        assert not unfolded.is_visible()
        section.locator(".folded").click()
        assert unfolded.is_visible()
        assert_legible(section := unfolded)
    assert names(section)[1:] == ["block/inner", "block/conv", "block/sum"]
    assert section.locator(".backward").count() == 1
    section.get_by_role("button", name="Fold").click()
    assert not section.is_visible()


def test_names_stay_text(show):
    name = "</title></style></svg><script>console.log(1)</script><img src=x>\"' onfocus=x {{ 7 * 7 }} &amp; 層"
    model = nnconv.load(DIGITS)
    (output,) = model.graph.outputs.values()
    weights = model.parameters["c1/weights0"]
    page = show(
        replace(
            model,
            name=name,
            files=(),
            graph=Graph(model.graph.inputs, {name: output, "w": Parameter(weights.shape, name)}),
            parameters={**model.parameters, name: weights},
            list_layers=lambda: (Layer(Origin(name, name), (), (1,), groups=(name,)),) * 2,
            make_plan=lambda: Plan(history={name: ((1, 1),)}),
        )
    )
    assert page.title() == page.locator("h1").inner_text() == name
    assert page.locator(".box b").all_text_contents() == [name, name]
    assert all(name in page.locator(part).text_content() for part in ("dl", "#curves", "#weights", "#layers"))
    assert page.locator("script, [onfocus], img:not(#filters img)").count() == 0


@pytest.mark.skipif(not SAMPLES.exists(), reason="the public samples are not here")
@pytest.mark.parametrize(("project", "loops"), [("MNIST/LeNet", 0), ("CIFAR10/resnet/resnet-110", 3)])
def test_public_projects_are_legible(project, loops, show):
    graph = show(SAMPLES / f"{project}.sdcproj").locator("#graph")
    assert graph.locator(".folded").count() == loops
    assert 10 < len(names(graph)) < 35
    assert_legible(graph)
