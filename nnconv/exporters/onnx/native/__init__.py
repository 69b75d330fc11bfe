"""Lowerings to the domain ai.nnconv: one node, whose model-local function says the same in standard ops."""

from nnconv.exporters.onnx.native import chain, joined, local, nailbed, quantize, response_norm

__all__ = ["chain", "joined", "local", "nailbed", "quantize", "response_norm"]
