"""Which kernels a training graph may count on, beyond those that every runtime has."""

from dataclasses import dataclass

from nnconv.cores import usable_cores
from nnconv.ir import Graph
from nnconv.passes.conv_blocks import join_cpu_blocks, join_gpu_blocks
from nnconv.passes.label_losses import join_label_losses
from nnconv.runtime.backend import has_gradient_kernels
from nnconv.runtime.devices import Placement
from nnconv.runtime.library import has_cudnn, native_kernels

_ENOUGH_TASKS = 8
"""With fewer images than threads, and than this, onnxruntime's convolution keeps more cores busy."""


@dataclass(frozen=True)
class Kernels:
    """The default is none, as for a graph that is written to a file."""

    runtime_gradients: bool = False
    """onnxruntime-training's."""
    native: str | None = None
    """The op library's: "cpu" or "cuda"."""
    cudnn: bool = False
    tf32: bool = False
    threads: int = 1

    @classmethod
    def on(cls, placement: Placement) -> "Kernels":
        threads = placement.threads or len(usable_cores())
        native = native_kernels(placement.device)
        cudnn = placement.device == "cuda" and native is not None and has_cudnn()
        return cls(has_gradient_kernels(), native, cudnn, placement.tf32, threads)

    def prepare(self, graph: Graph) -> Graph:
        """A forward graph of static shapes, in the form whose gradient suits these kernels."""
        if not self.native or self.runtime_gradients:
            return graph
        if self.native == "cpu":
            return join_cpu_blocks(graph, min(self.threads, _ENOUGH_TASKS))
        return join_label_losses(graph if self.tf32 else join_gpu_blocks(graph))  # only cuDNN computes in TF32
