"""Chain, as the attributes and constants that custom_ops/ops/chain_stages.cc reads.

Only a running session holds the op, so it carries no function.
"""

import math
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import numpy as np

from nnconv.exporters.onnx.emitter import Emitter, lowers
from nnconv.exporters.onnx.native.chain.packing import Constants
from nnconv.exporters.onnx.native.chain.schedule import schedule
from nnconv.exporters.onnx.native.chain.stages import Stage, Step
from nnconv.ir import Node
from nnconv.onnx_proto import DOMAIN
from nnconv.ops.chain import Chain, image_of

_Numbers = Mapping[Stage | None, int]


@lowers(Chain)
def _chain(e: Emitter, op: Chain, node: Node, x: str) -> list[str]:
    stages, constants = schedule(op.body), Constants(op.lanes)
    numbers = {stage: index for index, stage in enumerate([None, *stages], -1)}
    attributes = _numbered([_stage(stage, numbers, constants) for stage in stages])
    attributes |= {"stages": len(stages), "input_floats": math.prod(image_of(op.body.inputs[0]))}
    attributes |= {"constant_floats": constants.floats, "lanes": op.lanes, "threads": op.threads}
    inputs = [x, e.const(np.concatenate([np.empty(0, np.float32), *constants.parts]))]
    return e.node("Chain", inputs, len(node.outputs) + 1, attributes, DOMAIN)[:-1]  # the last is working memory


def _numbered(groups: list[dict[str, Any]]) -> dict[str, Any]:
    return {f"{index}.{key}": value for index, group in enumerate(groups) for key, value in group.items()}


def _stage(stage: Stage, numbers: _Numbers, constants: Constants) -> dict[str, Any]:
    read = stage.planes or (stage.source or stage).image
    attributes = {"kind": stage.kind, "input_shape": read, "steps": len(stage.steps), **stage.attributes}
    if stage.kind == "Gather":
        attributes["pieces"] = [n for source, *span in stage.pieces for n in (numbers[source], *span)]
    else:
        attributes["source"] = numbers[stage.source]
    if stage.slides:
        _, *geometry = zip(*map(astuple, stage.slides), strict=True)
        attributes.update(zip(("starts", "strides", "kernel_shape", "dilations"), geometry, strict=True))
        attributes["image_shape"] = stage.image
    if stage.weights:
        attributes["constants"] = constants.place(stage.kind, stage.weights)
    return attributes | _numbered([_step(step, numbers, constants) for step in stage.steps])


def _step(step: Step, numbers: _Numbers, constants: Constants) -> dict[str, Any]:
    attributes = {"kind": step.kind, **step.attributes}
    if isinstance(step.operand, Stage):
        attributes |= {"operand": "stage", "source": numbers[step.operand]}
    elif step.operand:
        kind = "image" if step.varies_by_pixel else "pixel"
        attributes |= {"operand": kind, "constants": constants.place(kind, step.operand)}
    return attributes
