"""Translating an ONNX graph, node by node."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nnconv.errors import ModelError, Problems
from nnconv.importers.onnx import operators, tensors  # noqa: F401 (operators fills TRANSLATIONS)
from nnconv.importers.onnx.call import TRANSLATIONS, Call, refuse_unless
from nnconv.importers.onnx.tensors import Computed, Known, Tensor
from nnconv.ir import Array, Graph, Input, Origin, Parameter, Value, building
from nnconv.onnx_proto import pb
from nnconv.ops.unary import Cast

_OUR_CONSTANT = re.compile(r"(.*/)?constant(_[0-9]+)?")


def origin_of(node: pb.NodeProto, file: str) -> Origin:
    return Origin(node.name or next(iter(node.output), ""), node.op_type, file)


def trainable(model: pb.ModelProto, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The initializers that are parameters, and not scalars or the constants of one of our own layers."""
    ours = model.producer_name == "nnconv"
    return {
        name: array
        for name, array in arrays.items()
        if array.dtype == "float32" and (not _OUR_CONSTANT.fullmatch(name) if ours else array.ndim and array.size)
    }


@dataclass
class Walk:
    model: pb.ModelProto
    file: str
    initializers: Mapping[str, Array]
    inputs: Sequence[Input]
    replaced_batch: int | None
    training: bool = False
    scope: dict[str, Tensor] = field(default_factory=dict)
    updates: dict[str, Value] = field(default_factory=dict)

    def translate(self, outputs: Sequence[str]) -> Graph:
        parameters = trainable(self.model, self.initializers)
        for name, array in self.initializers.items():
            self.scope[name] = Known((array, array), Parameter(array.shape, name) if name in parameters else None)
        self.scope.update({x.name: Computed(Cast("float32")(x), x.dtype) for x in self.inputs})
        problems = Problems()
        unsupported: dict[str, list[str]] = defaultdict(list)
        defined = set(self.scope)
        for node in _needed(self.model.graph.node, outputs):
            origin = origin_of(node, self.file)
            if node.domain == "ai.onnx":
                node.domain = ""
            inputs = [self.scope.get(name) for name in node.input]
            if undefined := [name for name in node.input if name and name not in defined]:
                problems.add(origin, f"its input '{undefined[0]}' is not computed before it")
            elif again := [name for name in node.output if name and name in defined]:
                problems.add(origin, f"its output '{again[0]}' is already the name of another tensor")
            elif (node.domain, node.op_type) not in TRANSLATIONS and not tensors.is_shape_arithmetic(node, inputs):
                unsupported[f"{node.domain}.{node.op_type}".lstrip(".")].append(origin.layer)
            elif all(name in self.scope for name in node.input if name):
                with problems.at(origin), building(origin):
                    self._add(node, inputs)
            defined.update(node.output)
        for op_type, names in unsupported.items():
            others = f" and {len(names) - 1} more" * (len(names) > 1)
            problems.add(self.file, f"the op {op_type} is not supported (node '{names[0]}'{others})")
        for name in set(outputs) - defined:
            problems.add(self.file, f"nothing computes the output '{name}'")
        problems.raise_if_any()
        results = {name: Cast(self.scope[name].dtype)(self.scope[name].value) for name in outputs}
        named = {name: x.value for name, x in self.scope.items() if isinstance(x, Computed) and x.dtype == "float32"}
        return Graph(tuple(self.inputs), results, named, self.updates)

    def _add(self, node: pb.NodeProto, inputs: list[Tensor | None]) -> None:
        opset = max((entry.version for entry in self.model.opset_import if entry.domain in ("", "ai.onnx")), default=1)
        results: Sequence[Tensor]
        if tensors.is_shape_arithmetic(node, inputs):
            results = tensors.evaluate(node, [x if isinstance(x, Known) else None for x in inputs], opset)
        else:
            results = self._call(Call(node, inputs, opset, self.training, self.updates, self.replaced_batch))
        extra = [name for name in node.output[len(results) :] if name in self._read]
        refuse_unless(not extra, f"its output '{''.join(extra[:1])}'")
        self.scope.update(zip(node.output, results, strict=False))

    def _call(self, call: Call) -> Sequence[Tensor]:
        translation = TRANSLATIONS[call.node.domain, call.node.op_type]
        dtype = call.tensor(0).dtype if call.has(0) else "float32"
        refuse_unless(translation.any_type or dtype == "float32", f"arithmetic on {dtype}")
        try:
            result = translation.translate(call)
        except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
            raise ModelError(f"its inputs or attributes are malformed ({error})") from error
        refuse_unless(not call.unread, f"the attribute '{', '.join(call.unread)}'")
        if isinstance(result, Computed | Known):
            return [result]
        return [Computed(value, dtype) for value in ([result] if isinstance(result, Value) else result)]

    @cached_property
    def _read(self) -> set[str]:
        graph = self.model.graph
        return {*(name for node in graph.node for name in node.input if name), *(value.name for value in graph.output)}


def _needed(nodes: Sequence[pb.NodeProto], outputs: Sequence[str]) -> list[pb.NodeProto]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            kept.append(node)
    return kept[::-1]
