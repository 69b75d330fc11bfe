"""From a chain's body to its stages: which values get memory of their own, and which change another's in place."""

import math
from typing import Any

import numpy as np

from nnconv.exporters.onnx.native.chain.forms import step_of, window_of
from nnconv.exporters.onnx.native.chain.stages import Piece, Stage, Step
from nnconv.ir import Constant, Graph, Node, Value
from nnconv.ops.binary import Binary
from nnconv.ops.chain import LEAST_IMPORTED, Image, image_of, unviewed
from nnconv.ops.layout import Broadcast, Concat, Reshape, Slice, reshape
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import AveragePool

_MOST_PIECES = 16
"""A join that has more is made before it is joined again, as lists of pieces would otherwise grow without end."""


def schedule(body: Graph) -> list[Stage]:
    """In running order. Each output has a last stage, which exports it."""
    plan = _Schedule(body)
    for node in body.nodes:
        plan.add(node)
    wanted = {plan.export(y) for y in body.outputs.values()}
    for stage in reversed(plan.stages):
        if stage in wanted:
            wanted.update(stage.reads)
    return [stage for stage in plan.stages if stage in wanted]


class _Schedule:
    """Views, slices and joins cost nothing until a stage needs their content."""

    def __init__(self, body: Graph) -> None:
        self._uses = body.uses
        self.stages: dict[Stage, None] = {}
        self._made: dict[Value, Stage] = {}
        self._views: dict[tuple[Value, Image], Stage] = {}
        self._pieces: dict[Value, list[Piece]] = {}

    def add(self, node: Node) -> None:
        x, y = node.inputs[0], node.output
        match op := node.op:
            case Reshape():
                pass
            case Slice(ranges=(_, range() as kept, *_)):
                self._pieces[y] = _sliced(self._pieces_of(x), kept)
            case Concat():
                self._pieces[y] = [piece for part in node.inputs for piece in self._pieces_of(part, _MOST_PIECES)]
            case Broadcast() if isinstance(x, Constant):
                self._made[y] = self._append(Stage("Gather", image_of(y), steps=[Step("Add", operand=x)]))
            case _ if stage := window_of(node):
                self._made[y] = self._window(stage, node)
            case _:
                if op in (Binary("add"), Binary("mul")) and not self._is_private(x) and node.inputs[1].node:
                    self._made[y] = self._changed(node, *node.inputs[::-1])
                else:
                    self._made[y] = self._changed(node, *node.inputs)

    def export(self, y: Value) -> Stage:
        attributes: dict[str, Any] = {"is_output": True, "output_shape": image_of(y)}
        source = self._stage(unviewed(y))
        return self._append(Stage("Export", (math.prod(source.image), 1, 1), source, attributes=attributes))

    def _window(self, stage: Stage, node: Node) -> Stage:
        x = node.inputs[0]
        base, image = unviewed(x), image_of(x)
        is_planar = base.node is None or (base is not x and not _is_vector(x))
        if stage.kind in ("Conv", "LocalConv") and is_planar and (image[0] < LEAST_IMPORTED or _is_vector(x)):
            stage.source, stage.planes = self._planes(base), image
        else:
            stage.source, stage.owns_source = self._stage(x), self._is_private(x)
            if isinstance(node.op, Nailbed) and stage.owns_source and stage.source.sample(stage.slides):
                return stage.source
        if stage.kind == "SignConv":
            stage.source = self._append(Stage("Signs", image, stage.source))
        if isinstance(node.op, AveragePool):
            divisors = node.op.divisors((1, *image))
            whole = np.broadcast_to(divisors, (image[0], *(divisors.shape or (1, 1)))).astype(np.float32)
            stage.steps.append(Step("Div", operand=Constant(whole.shape, whole)))
        return self._append(stage)

    def _changed(self, node: Node, x: Value, other: Value | None = None) -> Stage:
        operand = other if other is None or isinstance(other, Constant) else self._stage(other)
        stage = self._stage(x) if self._is_private(x) else self._gathered(x)
        stage.steps.append(step_of(node.op, operand))
        del self.stages[stage]  # it runs once its operand exists
        return self._append(stage)

    def _is_private(self, x: Value) -> bool:
        """Whether its one reader may overwrite it."""
        return len(self._uses[x]) == len(self._uses[unviewed(x)]) == 1

    def _stage(self, x: Value) -> Stage:
        """That holds x channels-last."""
        if x in self._made:
            return self._made[x]
        key = base, image = unviewed(x), image_of(x)
        if key in self._views:
            return self._views[key]
        if x in self._pieces or (base.node is None and _is_vector(x)):
            stage = self._gathered(x)
        elif _is_vector(x):
            stage = self._append(Stage("Export", image, self._stage(base), attributes={"is_output": False}))
        else:
            stage = self._append(Stage("Import", image, self._planes(base), image))
        return self._views.setdefault(key, stage)

    def _planes(self, x: Value) -> Stage | None:
        return self._stage(reshape(x, (x.shape[0], math.prod(image_of(x)), 1, 1))) if x.node else None

    def _pieces_of(self, x: Value, most: float = math.inf) -> list[Piece]:
        if x in self._pieces and len(self._pieces[x]) <= most:
            return self._pieces[x]
        return [Piece(self._planes(unviewed(x)) if _is_vector(x) else self._stage(x), 0, image_of(x)[0])]

    def _gathered(self, x: Value) -> Stage:
        return self._append(Stage("Gather", image_of(x), pieces=self._pieces_of(x)))

    def _append(self, stage: Stage) -> Stage:
        self.stages[stage] = None
        return stage


def _is_vector(x: Value) -> bool:
    return x.shape[2:] == (1, 1)


def _sliced(pieces: list[Piece], kept: range) -> list[Piece]:
    found, position = [], 0
    for source, first, length in pieces:
        start, stop = max(kept.start - position, 0), min(kept.stop - position, length)
        if start < stop:
            found.append(Piece(source, first + start, stop - start))
        position += length
    return found
