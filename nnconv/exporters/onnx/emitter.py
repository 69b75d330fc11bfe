"""What lowerings write ONNX nodes with, and the table of lowerings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnconv.errors import ModelError, OptionError
from nnconv.exporters.onnx.protos import Ref, attribute, attribute_type
from nnconv.ir import Array, Batch, Op, Origin, Shape
from nnconv.ir.shape import is_static, resolve
from nnconv.onnx_proto import DOMAIN, ELEMENT_TYPES, pb

Lowering = Callable[..., str | Sequence[str]]
"""Called with the emitter, the op, its node and the ONNX name of each input. Returns the result's name."""

LOWERINGS: dict[type[Op], Lowering] = {}


def lowers[L: Lowering](*op_types: type[Op]) -> Callable[[L], L]:
    def register(lowering: L) -> L:
        LOWERINGS.update(dict.fromkeys(op_types, lowering))
        return lowering

    return register


class Names:
    """Hands out names that are not taken yet."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._next = dict.fromkeys(taken, 1)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._next:
            name = f"{wanted}_{self._next[wanted]}"
            self._next[wanted] += 1
        self._next[name] = 1
        return name


@dataclass
class OnnxNode:
    op_type: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: dict[str, Any]
    domain: str
    origin: Origin

    def to_proto(self, name: str | None = None) -> pb.NodeProto:
        attributes = [attribute(key, value) for key, value in sorted(self.attributes.items()) if value is not None]
        return pb.NodeProto(
            op_type=self.op_type,
            input=self.inputs,
            output=self.outputs,
            name=name,
            domain=self.domain or None,
            attribute=attributes,
        )


class Emitter:
    """Collects nodes and constants. Tensors are referred to by name; what no output needs is dropped later."""

    def __init__(self, opset: int, inline: bool, names: Names) -> None:
        self.opset = opset
        self.inline = inline
        self.names = names
        self.origin = Origin()
        self.nodes: list[OnnxNode] = []
        self.initializers: dict[str, Array] = {}
        self.functions: dict[str, pb.FunctionProto] = {}
        self.inputs: dict[str, Shape] = {}
        self._shared: dict[object, str] = {}

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.node(op_type, inputs, 1, attributes)[0]

    def node(
        self, op_type: str, inputs: Sequence[str], outputs: int, attributes: dict[str, Any], domain: str = ""
    ) -> list[str]:
        results = [self._fresh(op_type) for _ in range(outputs)]
        self.nodes.append(OnnxNode(op_type, inputs, results, attributes, domain, self.origin))
        return results

    def call(self, op_type: str, body: Callable[..., Any], *inputs: str, **attributes: Any) -> Any:
        """An ai.nnconv node whose meaning is `body(emitter, *inputs, **attributes)`: a name or a list of names.

        One function serves every node of a type, so there `body` gets a Ref for each attribute, which it can pass on
        as an attribute or to `const`. When inlining, it gets the values.
        """
        if self.inline:
            return body(self, *inputs, **attributes)
        if op_type not in self.functions:
            self.functions[op_type] = _FunctionEmitter(self.opset).define(op_type, body, len(inputs), attributes)
        results = self.node(op_type, inputs, len(self.functions[op_type].output), attributes, DOMAIN)
        return results[0] if len(results) == 1 else results

    def const(self, value: Any, dtype: Any = np.float32, name: str = "") -> str:
        """A constant tensor. Small ones without a name are shared. A Ref keeps its attribute's type."""
        with np.errstate(over="ignore"):
            array = np.asarray(value, dtype)
        if name or array.size > 8:
            return self._store(array, self.names.fresh(name) if name else self._fresh("constant"))
        key = (array.dtype, array.shape, array.tobytes())
        return self._once(key, lambda: self._store(array, self._fresh("constant")))

    def ints(self, values: Any) -> str:
        return self.const(values, np.int64)

    def cast(self, x: str, dtype: str) -> str:
        return self._once((x, dtype), lambda: self.op("Cast", x, to=ELEMENT_TYPES[dtype]))

    def to_number(self, x: str, dtype: str) -> str:
        """A bool or integer tensor as float32. Casting the result back costs nothing."""
        number = self.cast(x, "float32")
        self._shared[number, dtype] = x
        return number

    def to_type(self, x: str, dtype: str) -> str:
        """A float32 tensor as `dtype`, converted now if it is a constant."""
        if x in self.initializers:
            return self._once((x, dtype), lambda: self.const(self.initializers[x], dtype))
        return self.cast(x, dtype)

    def reduce(self, op_type: str, x: str, axes: Sequence[int], keep: bool = True) -> str:
        """A Reduce* node, whose axes moved from an attribute to an input."""
        if self.opset >= 18 or op_type == "ReduceSum":
            return self.op(op_type, x, self.ints(axes), keepdims=int(keep))
        return self.op(op_type, x, axes=axes, keepdims=int(keep))

    def shape(self, shape: Shape) -> str:
        """`shape` as an int64 tensor, with the batch size read from an input."""
        if is_static(shape):
            return self.ints(shape)

        def compute() -> str:
            per_sample = self.ints([dim.times if isinstance(dim, Batch) else 0 for dim in shape])
            return self.op("Add", self.op("Mul", self.batch_size(), per_sample), self.ints(resolve(shape, 0)))

        return self._once(("shape", shape), compute)

    def batch_size(self) -> str:
        """An int64 scalar."""
        for name, shape in self.inputs.items():
            if Batch() in shape:
                return self._once("batch", lambda: self._size_of(name, shape.index(Batch())))  # noqa: B023
        raise ModelError(f"{self.origin}: no input tells the batch size; give it with --batch")

    def require_opset(self, opset: int, what: str) -> None:
        if self.opset < opset:
            raise OptionError(f"{self.origin}: {what} needs --opset {opset} or later")

    def _size_of(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), self.ints(axis))

    def _once(self, key: object, make: Callable[[], str]) -> str:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _fresh(self, what: str) -> str:
        return self.names.fresh(f"{self.origin.layer}/{what}" if self.origin.layer else what)

    def _store(self, array: Array, name: str) -> str:
        self.initializers[name] = array
        return name


class _FunctionEmitter(Emitter):
    """Writes a function's body, where constants are nodes."""

    def __init__(self, opset: int) -> None:
        super().__init__(opset, inline=True, names=Names())

    def define(self, name: str, body: Callable[..., Any], arity: int, attributes: dict[str, Any]) -> pb.FunctionProto:
        inputs = [self.names.fresh("input") for _ in range(arity)]
        results = body(self, *inputs, **{key: Ref(key, attribute_type(value)) for key, value in attributes.items()})
        return pb.FunctionProto(
            name=name,
            domain=DOMAIN,
            input=inputs,
            output=[results] if isinstance(results, str) else results,
            attribute=sorted(attributes),
            node=[node.to_proto() for node in self.nodes],
            opset_import=[pb.OperatorSetIdProto(domain="", version=self.opset)],
        )

    def const(self, value: Any, dtype: Any = np.float32, name: str = "") -> str:
        if not isinstance(value, Ref):
            return super().const(value, dtype, name)
        kind = pb.AttributeProto.AttributeType.Name(value.type).lower()
        return self._once(
            value, lambda: self.op("Constant", **{"value" if kind == "tensor" else f"value_{kind}": value})
        )

    def _store(self, array: Array, name: str) -> str:
        return self.op("Constant", value=array)
