"""onnx's own cases for the ops that the importer claims, and which of them it refuses."""

import re
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import nnconv
from nnconv.importers.onnx import operators  # noqa: F401
from nnconv.importers.onnx.call import TRANSLATIONS
from nnconv.onnx_proto import ELEMENT_TYPES

EXCLUSIONS = {
    "arithmetic on integers or truth values": (
        r"_(add|sub|mul|div|cumsum_.d|maxpool_2d|clip_default)_u?int|pow_types_int|reduce_m.._.*bool"
    ),
    "dilated pooling": r"pool_.*dilations",
    "further outputs": r"dropout.*mask|with_argmax",
    "Gemm on other than matrices": r"gemm_(linear_(vector|rank|empty)|high_rank)",
    "empty tensors": r"pad_negative_pads|pad_to_empty|allowzero|start_out_of_bounds|zero_size",
    "other kinds of resizing": r"resize_.*(cubic|tf_crop|_symmetric|antialias|not_larger|not_smaller)",
    "scattering that does not add": r"scatter_elements_(?!with_duplicate)",
}
"""Why, and the names of the cases. Each must be refused with an error, never answered wrongly."""

TYPES = {code for name, code in ELEMENT_TYPES.items() if name not in ("float16", "float64")}

SETTINGS = {"Resize": 1, "Upsample": 1, "Pad": 1, "Dropout": 1}
"""The position from which float inputs are settings. Integer inputs other than the first always are."""

RANDOM = re.compile(r"training_dropout(_default)?$")


def claimed_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases(None) if "_expanded" not in case.name]
    nodes = {case.name: case.model.graph.node for case in cases}
    return [case for case in cases if len(nodes[case.name]) == 1 and ("", nodes[case.name][0].op_type) in TRANSLATIONS]


CASES = claimed_cases()


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def load(case, tmp_path):
    """The case's model with its settings made constants, and the remaining inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    node, feeds = model.graph.node[0], {}
    for value, array in zip(case.model.graph.input, map(as_array, case.data_sets[0][0]), strict=True):
        position = list(node.input).index(value.name)
        is_array = isinstance(array, np.ndarray | np.generic)
        if is_array and position and (array.dtype.kind == "i" or position >= SETTINGS.get(node.op_type, 9)):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), value.name))
        else:
            feeds[value.name] = array
    onnx.save(model, tmp_path / "case.onnx")
    return nnconv.load(tmp_path / "case.onnx"), feeds


def is_excluded(case):
    """Also the cases with a type that is not float32, a plain integer or a truth value."""
    types = {value.type.tensor_type.elem_type for value in (*case.model.graph.input, *case.model.graph.output)}
    return not types <= TYPES or any(re.search(pattern, case.name) for pattern in EXCLUSIONS.values())
