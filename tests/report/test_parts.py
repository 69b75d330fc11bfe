"""The numbers and pixels behind the page."""

import base64
import io
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

import nnconv
from nnconv.errors import FileError
from nnconv.ir import Layer, Origin
from nnconv.report import charts
from nnconv.report.drawing import HEIGHT, draw
from nnconv.report.filters import first_filters
from nnconv.report.folding import nest, rows_of
from nnconv.report.page import write_page
from tests.console import projects
from tests.console.projects import data, layer
from tests.convnet.support import RECORDED
from tests.report.support import DIGITS
from tests.support import write_weights


def pixels(sheet):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(sheet.png))))[..., :3]


def test_colour_filters_keep_their_orientation(tmp_path):
    layers = [
        data("3,5,5"),
        layer("first", "Convolution", "x", OutMaps=1, KernelShape="2,2", WithBias=False),
        layer("second", "Convolution", "first", OutMaps=1, KernelShape="1,1", WithBias=False),
    ]
    w = np.zeros((1, 3, 2, 2))
    w[0, 0, 0, 1], w[0, 2, 1, 0] = 2, -2
    weights = write_weights(tmp_path / "w.h5", {"first/conv/W": w, "second/conv/W": np.ones((1, 1, 1, 1))})
    (sheet,) = first_filters(nnconv.load(projects.write(tmp_path, layers), weights=weights))
    corners = pixels(sheet)[[0, 0, -1], [0, -1, 0]]
    assert (sheet.layer, corners.tolist()) == ("first", [[128, 128, 128], [255, 128, 128], [128, 128, 0]])


@pytest.mark.parametrize(
    ("shape", "first", "filters"),
    [
        ("1,6,4", layer("a", "Affine", "x", OutShape=7), [(7, 1, 6, 4)]),
        ("24", layer("a", "Affine", "x", OutShape=7), []),
        ("2,9", layer("a", "Convolution", "x", OutMaps=4, KernelShape="3", Strides="1", Dilation="1"), [(4, 2, 1, 3)]),
        ("1,6,6", layer("a", "BinaryConnectConvolution", "x", OutMaps=200, KernelShape="3,3"), [(200, 1, 3, 3)]),
    ],
)
def test_what_counts_as_a_filter(shape, first, filters, tmp_path):
    model = nnconv.load(projects.write(tmp_path, [data(shape), first]))
    assert [sheet.shape for sheet in first_filters(model)] == filters


def test_a_histogram_counts_what_is_finite():
    histogram = charts.histogram("w", np.float32([-3e38, -3e38, 3e38, np.nan, np.inf]))
    assert (histogram.bars[0], sum(histogram.bars[1:-1]), histogram.bars[-1]) == (100, 0, 50)
    assert histogram.not_finite == 2
    assert not any(charts.histogram("w", np.float32([np.nan])).bars)


def test_a_sampled_histogram_has_the_true_range():
    values = np.zeros(10**6, np.float32)
    values[[1, 2]] = -1, 3
    histogram = charts.histogram("w", values)
    assert (histogram.low, histogram.high, np.argmax(histogram.bars)) == (-1, 3, charts.BINS // 4)


def test_curves_of_one_measure_share_a_chart():
    history = {"cost": [(1, 0)], "train_error": [(0, 1), (5, np.nan), (10, 0)], "valid_error": [(5, 0.5)], "none": []}
    cost, errors = charts.learning_charts(history)
    assert list(cost.curves) == ["cost"]
    width, height = charts.PLOT_WIDTH, charts.PLOT_HEIGHT
    assert errors.curves == {"train_error": [(0, 0), (width, height)], "valid_error": [(width / 2, height / 2)]}


def test_a_unit_around_the_whole_network_is_unfolded():
    groups = {"x": (), "a": ("net",), "b[0]": ("net", "loop"), "b[1]": ("net", "loop"), "y": ()}
    network = nest(rows_of(Layer(Origin(name), (), (1,), groups=around) for name, around in groups.items()))
    network.unwrap()
    assert [(member.name, member.times) for member in network.members] == [("x", 1), ("a", 1), ("loop", 2), ("y", 1)]


def test_a_very_long_chain_is_drawn_in_parts():
    network = nest(rows_of(Layer(Origin(str(i)), (str(i - 1),), (1,)) for i in range(600)))
    network.divide()
    assert [box.content.name for box in draw(network).boxes] == ["0 to 249", "250 to 499", "500 to 599"]
    assert [box.content.name for box in draw(network.members[2]).boxes] == list(map(str, range(499, 600)))
    assert [row.name for row in network.in_order()] == list(map(str, range(600)))


def test_a_dense_graph_keeps_its_boxes_and_says_what_it_omits():
    names = [f"layer{i}" for i in range(60)]
    drawing = draw(nest(rows_of(Layer(Origin(name), tuple(names[:i]), (1,)) for i, name in enumerate(names))))
    assert (len(drawing.boxes), len(drawing.arrows), drawing.omitted) == (60, 59, 59 * 58 // 2)
    assert all(abs(a.top - b.top) > HEIGHT for a, b in combinations(drawing.boxes, 2))


@pytest.mark.parametrize("case", ["local-groups", "conv-multi-input", "fc-shared", "blur", "train-multi-cost"])
def test_a_model_and_its_onnx_file_have_a_page(case, tmp_path):
    nnconv.convert(RECORDED / case / "checkpoint", tmp_path / "net.onnx")
    for source in (RECORDED / case / "checkpoint", tmp_path / "net.onnx"):
        model = nnconv.load(source)
        write_page(model, tmp_path / "page.html")
        assert (tmp_path / "page.html").read_text("utf-8").count('class="box') == len(model.layers)


def test_the_page_never_replaces_the_model(tmp_path):
    source = tmp_path / "net.html"
    source.write_bytes(DIGITS.read_bytes())
    with pytest.raises(FileError, match="being read"):
        write_page(nnconv.load(source), source)
    assert source.read_bytes() == DIGITS.read_bytes()
