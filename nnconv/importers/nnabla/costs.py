"""The seven Cost properties of each function, counted as Neural Network Console counts them."""

import math
from collections.abc import Collection, Sequence

from nnconv.importers.nnabla.schema import Message
from nnconv.ir.model import Costs

_SIGMOID = Costs(add=1, division=1, exp=1)
_TANH = _SIGMOID + Costs(add=1)
_SOFTPLUS = Costs(add=1, exp=2)
_CLIP = Costs(condition=2)
_ELU = Costs(add=1, multiply=1, exp=1, condition=1)
_WITHOUT_COST_PARAMETER = ("MeanSubtraction", "WeightNormalization")


def _by_type(table: dict[str, Costs]) -> dict[str, Costs]:
    return {name: costs for names, costs in table.items() for name in names.split()}


_PER_INPUT_ELEMENT = _by_type(
    {
        "AveragePooling GlobalAveragePooling SumPooling Sum Mean CumSum AddScalar RSubScalar": Costs(add=1),
        "MeanSubtraction": Costs(add=1),
        "Prod MulScalar Dropout": Costs(multiply=1),
        "RDivScalar": Costs(division=1),
        "Log Exp": Costs(exp=1),
        "ReLU Abs Sign Max Min MaximumScalar MinimumScalar LogicalNot LogicalAndScalar LogicalOrScalar LogicalXorScalar"
        " EqualScalar NotEqualScalar GreaterEqualScalar GreaterScalar LessEqualScalar LessScalar": Costs(condition=1),
        "BatchNormalization FusedBatchNormalization": Costs(add=1, multiply=1),
        "LayerNormalization InstanceNormalization GroupNormalization": Costs(add=4, multiply=3),
        "Norm": Costs(add=1, multiply=2, exp=2),
        "NormNormalization": Costs(add=1, multiply=3, exp=2),
        "PReLU": Costs(multiply_add=1, condition=1),
        "LeakyReLU": Costs(multiply=1, condition=1),
        "ELU": _ELU,
        "SELU": _ELU + Costs(multiply=1),
        "Sigmoid Softmax LogSoftmax SigmoidCrossEntropy SoftmaxCrossEntropy": _SIGMOID,
        "Tanh": _TANH,
        "Swish": _SIGMOID + Costs(multiply=1),
        "SoftPlus LogSigmoid": _SOFTPLUS,
        "ReLU6 HardTanh": _CLIP,
        "HardSigmoid": _CLIP + Costs(add=1, multiply=1),
        "SoftSign": Costs(add=1, division=1, condition=1),
        "TanhShrink": _TANH + Costs(add=1),
        "GELU": _TANH + Costs(add=2, multiply=6),
        "Mish": _TANH + _SOFTPLUS + Costs(multiply=1),
        "Sinc": Costs(division=1, exp=1, condition=1),
        "BinarySigmoid": Costs(add=1, multiply=1, condition=1),
        "BinaryTanh": Costs(add=2, multiply=2, condition=1),
        "PowScalar RPowScalar Pow2": Costs(multiply=1, exp=2),
    }
)

_PER_OUTPUT_ELEMENT = _by_type(
    {
        "Add2 AddN Sub2": Costs(add=1),
        "Mul2 MulN AveragePooling GlobalAveragePooling": Costs(multiply=1),
        "Div2": Costs(division=1),
        "CReLU Maximum2 Minimum2 LogicalAnd LogicalOr LogicalXor Equal NotEqual GreaterEqual Greater LessEqual"
        " Less": Costs(condition=1),
        "CELU": _ELU,
    }
)


def function_costs(
    function: Message, inputs: Sequence[Sequence[int]], output: Sequence[int], parameters: Collection[int]
) -> Costs:
    """The costs for one sample.

    Args:
        inputs: The shape of each input, with the batch at 1; `output` likewise.
        parameters: The positions of the inputs that count as this function's parameters.
    """
    kind: str = function.type
    sizes = {position: math.prod(inputs[position]) for position in parameters if kind not in _WITHOUT_COST_PARAMETER}
    if kind.startswith(("BinaryConnect", "BinaryWeight")):
        # One bit for each weight, in 32-bit words; Wb is the same weights again.
        sizes |= {1: -(-sizes.get(1, 0) // 32), 2: 0}
    costs = Costs(parameter=sum(sizes.values())) + _per_output(function, inputs) * math.prod(output)
    if kind in _PER_INPUT_ELEMENT:
        costs += _PER_INPUT_ELEMENT[kind] * math.prod(inputs[0])
    return costs


def _per_output(function: Message, inputs: Sequence[Sequence[int]]) -> Costs:
    kind: str = function.type
    if kind == "MaxPooling":
        return Costs(condition=math.prod(function.max_pooling_param.kernel.dim))
    if kind == "BatchMatmul":
        return Costs(multiply_add=inputs[0][-2 if function.batch_matmul_param.transpose_a else -1])
    if kind.endswith("Affine"):
        terms = inputs[1][0]
    elif kind == "Deconvolution":
        settings, (channels, *rest) = function.deconvolution_param, inputs[1]
        terms = channels // max(settings.group, 1) * math.prod(rest[:-1] if settings.channel_last else rest[1:])
    elif kind.lower().endswith("convolution"):
        terms = math.prod(inputs[1][1:])
    else:
        return _PER_OUTPUT_ELEMENT.get(kind, Costs())
    return Costs(add=terms) if kind.startswith("Binary") else Costs(add=len(inputs) > 2, multiply_add=terms)
