"""What the joined kernels refuse."""

import numpy as np
import pytest

from nnconv.ops.formula import INSTRUCTIONS, OPERATIONS, PARTS, PICK, REGISTERS, TENSORS

from .forms import hand_made, native_session, run

X, W, BIAS, MAPS, POOLED, ROUTES = (2, 4, 6, 6), (6, 4, 3, 3), (6,), (2, 6, 4, 4), (2, 6, 2, 2), (2, 64)
CONV = {"strides": [1, 1], "pads": [0, 0, 0, 0], "dilations": [1, 1], "groups": 1}
POOL = {"pool_shape": [2, 2], "pool_strides": [2, 2], "pool_pads": [0, 0, 0, 0], "rectified": 1}
BLOCK = CONV | POOL | {"of_input": 1, "of_weights": 1}
UNPOOL, CUDNN = POOL | {"image_shape": [4, 4]}, CONV | {"tf32": 0}
OUTPUTS = {
    "ConvMaxPool": 3,
    "ConvSumPool": 3,
    "ConvMaxPoolGrad": 4,
    "ConvInputGrad": 2,
    "ConvWeightGrad": 2,
    "SignConv": 2,
}
ADD, A, B, RESULT = PICK + 1, REGISTERS, REGISTERS + 1, REGISTERS + 2
SUM = [ADD, RESULT, A, B, A]


def formula(*steps, **changed):
    return {"code": [field for step in steps for field in step], "ends": [len(steps)], "like": [0]} | changed


REFUSED = [
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"dilations": [0, 1]}, "dilations must lie"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"dilations": [3, 1]}, "does not fit"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"pads": [0, 0, -1, 0]}, "pads must lie"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"groups": 2}, "do not fit"),
    ("ConvMaxPool", [X, (6, 1, 3, 3), BIAS], BLOCK | {"groups": 4}, "do not fit"),
    ("ConvMaxPool", [X, (6, 4, 0, 3), BIAS], BLOCK, "does not fit"),
    ("ConvMaxPool", [X, W[1:], BIAS], BLOCK, "must be NCHW"),
    ("ConvMaxPool", [X, W, (5,)], BLOCK, "bias must have shape"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"pool_shape": [5, 1]}, "does not fit"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"pads": [2**19, 2**19, 0, 0]}, "too large"),
    ("ConvMaxPool", [X, W, BIAS], BLOCK | {"pool_pads": [2**19, 2**19, 0, 0]}, "too large"),
    ("ConvSumPool", [X, W, BIAS, (2, 3)], BLOCK, "shares must have shape"),
    ("ConvMaxPoolGrad", [X, W, MAPS, ROUTES], BLOCK, "gradient must have shape"),
    ("ConvMaxPoolGrad", [X, W, POOLED, (2, 24)], BLOCK, "routes must have shape"),
    ("MaxPoolGrad", [MAPS, MAPS, MAPS], UNPOOL, "gradient must have shape"),
    ("MaxPoolGrad", [POOLED, X, POOLED], UNPOOL, "input must have shape"),
    ("MaxPoolGrad", [POOLED, MAPS, MAPS], UNPOOL, "output must have shape"),
    ("MaxPoolGrad", [POOLED, MAPS, POOLED], UNPOOL | {"image_shape": [2**20, 2**20]}, "too large"),
    ("SumPoolGrad", [POOLED, (2, 2)], UNPOOL, "input 2 is missing"),
    ("ConvInputGrad", [MAPS, X, W], CUDNN | {"pads": [1, 0, 0, 0]}, "equal at both ends"),
    ("ConvWeightGrad", [POOLED, X, W], CUDNN, "gradient must have shape"),
    ("ConvMaxPool", [(1, 4, 3, 1025), W, BIAS], BLOCK | {"pool_shape": [1, 1]}, "too large for this device"),
    ("SignConv", [X, (3, 3, 1, 6)], CONV | {"weight_shape": W}, "weights must have shape"),
    ("SignConv", [MAPS, (3, 3, 1, 8)], CONV | {"weight_shape": W}, "do not fit"),
    ("SignConv", [X, (3, 3, 1, 8)], CONV | {"weight_shape": W, "groups": 2}, "one group"),
    ("Formulas", [X, W], formula(SUM), "operand must have shape"),
    ("Formulas", [X, X], formula(SUM, like=[2]), "names no input"),
    ("Formulas", [X, X], formula(SUM, ends=[2]), "does not divide"),
    ("Formulas", [X, X], formula(SUM, ends=[1] * (PARTS + 1)), "does not divide"),
    ("Formulas", [X, X], formula(*[SUM] * (INSTRUCTIONS + 1)), f"between 1 and {INSTRUCTIONS},"),
    ("Formulas", [BIAS] * TENSORS, formula(SUM), "too many tensors"),
    ("Formulas", [X, X], formula([max(OPERATIONS.values()) + 1, *SUM[1:]]), "unknown operation"),
    ("Formulas", [X, X], formula([ADD, RESULT, A, 0, A]), "not yet written"),
    ("Formulas", [X, X], formula([ADD, RESULT, A, 255, A]), "not yet written"),
    ("Formulas", [X, X], formula([ADD, B, A, A, A]), "no new output"),
    ("Formulas", [X, X], formula(SUM, SUM), "no new output"),
    ("Formulas", [X, X], formula([ADD, 0, A, A, A]), "never written"),
    ("Formulas", [X, BIAS], formula([PICK, RESULT, B, 6, 0]), "that no input has"),
]


@pytest.mark.parametrize(("op_type", "shapes", "attributes", "message"), REFUSED)
def test_bad_attributes_and_shapes_are_refused(op_type, shapes, attributes, message):
    model = hand_made(op_type, len(shapes), attributes, OUTPUTS.get(op_type, 1))
    with pytest.raises(Exception, match=f"ai.nnconv {op_type}: .*{message}"):
        run(native_session(model, "emulated_cuda"), [np.zeros(shape, np.float32) for shape in shapes])
