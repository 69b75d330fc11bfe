"""Matrix products and normalisations."""

from nnconv.importers.onnx.call import Call, refuse_unless, translates
from nnconv.ir import Parameter, Value
from nnconv.ops.batch_norm import BatchNorm, batch_statistics, spread_over_maps
from nnconv.ops.layout import flip, reshape, transpose
from nnconv.ops.linear import Dense, MatMul
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.standardizing import standardize


@translates("Gemm")
def gemm(c: Call) -> Value:
    x, w = (transpose(c[i], [1, 0]) if c.attribute(name, 0) else c[i] for i, name in enumerate(["transA", "transB"]))
    alpha, beta = c.attribute("alpha", 1.0), c.attribute("beta", 1.0)
    if not c.has(2):
        return Dense()(x, w) * alpha
    if alpha == 1 and c[2].shape in (w.shape[1:], (1, *w.shape[1:])):
        return Dense()(x, w, reshape(c[2], w.shape[1:]) * beta)
    return Dense()(x, w) * alpha + c[2] * beta


@translates("MatMul")
def matmul(c: Call) -> Value:
    a, b = c[0], c[1]
    if a.rank == 2 and b.rank == 2:
        return Dense()(a, b)
    y = MatMul()(reshape(a, (1, *a.shape)) if a.rank == 1 else a, reshape(b, (*b.shape, 1)) if b.rank == 1 else b)
    return reshape(y, (*y.shape[:-2], *(y.shape[-2:-1] if a.rank > 1 else ()), *(y.shape[-1:] if b.rank > 1 else ())))


@translates("BatchNormalization")
def batch_norm(c: Call) -> Value | list[Value]:
    x, gamma, beta, running_mean, running_var = (c[i] for i in range(5))
    op = BatchNorm(c.attribute("epsilon", 1e-5), c.attribute("momentum", 0.9))
    refuse_unless(c.attribute("spatial", 1), "spatial=0")
    in_training_mode = c.attribute("training_mode", 0)
    stored = isinstance(running_mean, Parameter) and isinstance(running_var, Parameter)
    if not in_training_mode and not (c.training and stored):
        return op(x, gamma, beta, running_mean, running_var)
    mean, var = batch_statistics(x)
    new_mean, new_var = (
        old * op.decay + new * (1 - op.decay) for old, new in ((running_mean, mean), (running_var, var))
    )
    c.updates.update(
        {old.name: new for old, new in ((running_mean, new_mean), (running_var, new_var)) if isinstance(old, Parameter)}
    )
    return [op(x, gamma, beta, mean, var), new_mean, new_var]


@translates("InstanceNormalization")
def instance_norm(c: Call) -> Value:
    y = standardize(c[0], range(2, c[0].rank), c.attribute("epsilon", 1e-5)).result
    return y * spread_over_maps(c[1], y) + spread_over_maps(c[2], y)


@translates("LayerNormalization")
def layer_norm(c: Call) -> list[Value]:
    refuse_unless(c.attribute("stash_type", 1) == 1, "another stash_type than float32")
    y, mean, spread = standardize(c[0], range(c.axis(-1), c[0].rank), c.attribute("epsilon", 1e-5))
    return [y * c[1] + c[2] if c.has(2) else y * c[1], mean, 1 / spread]


@translates("LRN")
def lrn(c: Call) -> Value:
    size = c.attribute("size")
    op = ResponseNorm(
        "channels", size, c.attribute("alpha", 1e-4) / size, c.attribute("beta", 0.75), c.attribute("bias", 1.0)
    )
    return op(c[0]) if size % 2 else flip(op(flip(c[0], [1])), [1])  # ONNX leans an even window the other way
