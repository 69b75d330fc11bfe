"""Outputs, gradients and running statistics against those that nnabla computed."""

from dataclasses import replace

import nnconv
from nnconv.importers.nnabla.layers import LAYERS
from tests.nnabla.support import WRONG_GRADIENTS, WRONG_OUTPUTS, assert_close, cases, having, run

REFERENCE_LAYERS = """
SquaredError HuberLoss AbsoluteError EpsilonInsensitiveLoss BinaryCrossEntropy SigmoidCrossEntropy
CategoricalCrossEntropy SoftmaxCrossEntropy KLMultinomial Affine Convolution DepthwiseConvolution Deconvolution Embed
MaxPooling SumPooling AveragePooling Unpooling Tanh Sigmoid ReLU CReLU LeakyReLU PReLU ELU CELU SELU Swish Abs Softmax
RepeatStart RepeatEnd RecurrentInput RecurrentOutput Delay FixedPointQuantize Pow2Quantize BinaryConnectAffine
BinaryConnectConvolution BinaryWeightAffine BinaryWeightConvolution BinaryTanh BinarySigmoid Sum Mean Prod Max Min Log
Exp Sign AddScalar MulScalar RSubScalar RDivScalar PowScalar RPowScalar MaximumScalar MinimumScalar Add2 Sub2 Mul2 Div2
Pow2 Maximum2 Minimum2 LogicalAnd LogicalOr LogicalXor Equal NotEqual GreaterEqual Greater LessEqual Less
LogicalAndScalar LogicalOrScalar LogicalXorScalar EqualScalar NotEqualScalar GreaterEqualScalar GreaterScalar
LessEqualScalar LessScalar LogicalNot BinaryError TopNError BatchNormalization Dropout Concatenate Reshape Broadcast
Flip Shift Transpose Slice Stack MatrixDiag MatrixDiagPart VATNoise Unlink Identity OneHot MeanSubtraction RandomFlip
RandomShift RandomCrop ImageAugmentation
"""


@having("output/", WRONG_OUTPUTS)
def test_outputs(case, tmp_path):
    got = run(case.write(tmp_path), tmp_path, case.section("input/"))
    assert_close(got, case.section("output/"), case.info["tolerance"])


@having("grad/", WRONG_GRADIENTS)
def test_gradients(case, tmp_path):
    model = nnconv.load(case.write(tmp_path))
    got = nnconv.gradients(model, case.section("input/"), case.section("seed/"), device="cpu")
    assert_close(got, case.section("grad/"), case.info["grad_tolerance"])


@having("after/", [name for name in cases() if "binary_" in name])  # binary layers only rewrite what is never read
def test_overwritten_parameters(case, tmp_path):
    model = nnconv.load(case.write(tmp_path))
    updates = {f"new {name}": value for name, value in model.graph.updates.items()}
    got = run(replace(model, graph=replace(model.graph, outputs=updates)), tmp_path, case.section("input/"))
    wanted = {f"new {name}": array for name, array in case.section("after/").items()}
    assert got.keys() == wanted.keys()
    assert_close(got, wanted, case.info["tolerance"])


def test_every_layer_has_a_case():
    recorded = {kind for case in cases().values() for kind in case.info["functions"]}
    assert set(REFERENCE_LAYERS.split()) <= LAYERS.keys()
    assert LAYERS.keys() - recorded == {"FFT", "IFFT"}  # nnabla has them on CUDA only; test_layers.py uses NumPy's
