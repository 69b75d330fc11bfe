"""The stages of a chain, as custom_ops/chain/chain.h describes them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nnconv.ir import Constant
from nnconv.ops.chain import Image
from nnconv.ops.images import MAX_SIDE


@dataclass(frozen=True)
class Slide:
    """Along one image axis, window i begins at pixel start + i * stride."""

    outputs: int
    start: int = 0
    stride: int = 1
    kernel: int = 1
    dilation: int = 1

    def sampled(self, by: "Slide") -> "Slide":
        """Only the windows that `by`, with its kernel of one, would read."""
        start, stride = self.start + by.start * self.stride, self.stride * by.stride
        return replace(self, outputs=by.outputs, start=start, stride=stride)


class Piece(NamedTuple):
    """Consecutive channels. A source of None is the chain's input."""

    source: "Stage | None"
    first: int
    length: int


@dataclass(frozen=True)
class Step:
    kind: str
    attributes: dict[str, Any] = field(default_factory=dict)
    operand: "Constant | Stage | None" = None

    @property
    def varies_by_pixel(self) -> bool:
        return isinstance(self.operand, Stage) or (self.operand is not None and self.operand.shape[1:] != (1, 1))


@dataclass(eq=False)
class Stage:
    kind: str
    image: Image
    """Of its result."""
    source: "Stage | None" = None
    """None is the chain's input."""
    planes: Image | None = None
    """The shape in which it reads a source that holds planes."""
    attributes: dict[str, Any] = field(default_factory=dict)
    weights: Constant | None = None
    slides: list[Slide] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    owns_source: bool = False
    """Whether nothing else reads it."""

    @property
    def reads(self) -> list["Stage"]:
        sources = [self.source, *(piece.source for piece in self.pieces), *(step.operand for step in self.steps)]
        return [source for source in sources if isinstance(source, Stage)]

    def sample(self, nails: list[Slide]) -> bool:
        """Compute only the pixels that are kept, if it can. Both halves of a separable blur do."""
        if not self._can_sample:
            return False
        earlier = self.source if self.owns_source and self.source and self.source._can_sample else None
        changes = []
        for axis, wanted in enumerate(nails):
            if earlier and self.slides[axis] == Slide(earlier.slides[axis].outputs):
                changes += [(earlier, axis, earlier.slides[axis].sampled(wanted)), (self, axis, Slide(wanted.outputs))]
            else:
                changes.append((self, axis, self.slides[axis].sampled(wanted)))
        if any(max(slide.start, slide.stride) > MAX_SIDE for _, _, slide in changes):
            return False
        for stage, axis, slide in changes:
            stage.slides[axis] = slide
            stage.image = (stage.image[0], *(slide.outputs for slide in stage.slides))
        return True

    @property
    def _can_sample(self) -> bool:
        return bool(self.slides) and self.kind != "LocalConv" and not any(step.varies_by_pixel for step in self.steps)
