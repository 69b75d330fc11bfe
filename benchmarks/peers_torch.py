"""PyTorch as a peer: eager, channels-last and compiled, and on a GPU each of those as a CUDA graph too."""

import copy
import importlib.util
import sys
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch._inductor.config
from nets import convnet, nnabla
from peers import Contenders, Local, Work
from torch import Tensor, nn

import nnconv

Step = Callable[[Tensor, Tensor], Tensor]
"""From samples and labels to the output or the loss."""


def set_up(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch._inductor.config.freezing = True  # folds batch normalisation and packs the weights, for inference


def contenders(work: Work, compiled: bool) -> Contenders:
    torch.compiler.reset()
    net = _module(work)
    layouts = {"eager": torch.contiguous_format} | ({"channels-last": torch.channels_last} if work.x.ndim == 4 else {})
    forms = [(name, layout, False) for name, layout in layouts.items()]
    if compiled:
        forms.append(("compiled", forms[-1][1], True))
    for name, layout, compiles in forms:
        for captures in (False, True)[: 1 + (work.device == "cuda")]:
            own = copy.deepcopy(net).to(work.device, memory_format=layout)
            yield f"PyTorch {name}{' captured' * captures}", _contender(work, own, layout, compiles, captures)


def _contender(work: Work, net: nn.Module, layout: torch.memory_format, compiles: bool, captures: bool) -> Local:
    host = [torch.from_numpy(work.x), torch.from_numpy(work.labels)]
    if work.training:
        step, state = _training_step(net, compiles)
    else:
        forward = torch.compile(net, dynamic=False) if compiles else net
        step, state = torch.inference_mode()(lambda x, labels: forward(x)), list
    if work.device == "cpu":
        return Local(lambda: step(host[0].contiguous(memory_format=layout), host[1]).numpy(), work.training)

    fixed = [host[0].to("cuda", memory_format=layout), host[1].to("cuda")]
    launch = _captured(lambda: step(*fixed), state) if captures else lambda: step(*fixed)

    uploads = [_quickest_upload(*pair) for pair in zip(fixed[: 1 + work.training], host, strict=False)]

    def run() -> Any:
        for upload in uploads:
            upload()
        return launch().cpu().numpy()

    return Local(run, work.training)


def _quickest_upload(target: Tensor, source: Tensor) -> Callable[[], object]:
    """Straight from the array, or through page-locked memory."""
    pinned, landed = source.pin_memory(), torch.empty_like(source, device="cuda")
    landed = target if target.is_contiguous() else landed  # else the host would change the layout

    def upload(staged: bool) -> None:
        landed.copy_(pinned.copy_(source) if staged else source, non_blocking=True)
        if landed is not target:
            target.copy_(landed)

    def seconds(way: Callable[[], object]) -> float:
        return Local(lambda: (way(), torch.cuda.synchronize(), 0)[-1]).least_time(0.03)

    return min(partial(upload, False), partial(upload, True), key=seconds)


def _training_step(net: nn.Module, compiles: bool) -> tuple[Step, Callable[[], list[Tensor]]]:
    """The step, and a function that lists the tensors which it changes."""
    weights = [p for name, p in net.named_parameters() if "bias" not in name]
    biases = [p for name, p in net.named_parameters() if "bias" in name]
    groups = [{"params": weights, "weight_decay": convnet.DECAY}, {"params": biases}]
    solver = torch.optim.SGD(groups, convnet.RATE, convnet.MOMENTUM, fused=True)
    for parameter in net.parameters():
        solver.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def loss_of(x: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(net(x), labels)

    forward = torch.compile(loss_of, dynamic=False) if compiles else loss_of

    def step(x: Tensor, labels: Tensor) -> Tensor:
        solver.zero_grad()
        loss = forward(x, labels)
        loss.backward()
        solver.step()
        return loss.detach()

    return step, lambda: [t for p, kept in solver.state.items() for t in (p.data, kept["momentum_buffer"])]


def _captured(launch: Callable[[], Tensor], state: Callable[[], list[Tensor]]) -> Callable[[], Tensor]:
    before = [tensor.clone() for tensor in state()]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            launch()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = launch()
    for tensor, saved in zip(state(), before, strict=True):
        tensor.copy_(saved)

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def _module(work: Work) -> nn.Module:
    """nnconv's export, which is made of stock layers, except where a person would write something quicker."""
    if work.name == "LSTM":
        return _Lstm(*map(torch.tensor, work.model.parameters.values()))
    graph = work.model.graph.cut(["scores"]) if work.training else work.graph
    path = work.folder / "net.py"
    nnconv.convert(replace(work.model, graph=graph), path)
    spec = importlib.util.spec_from_file_location(f"net_{uuid.uuid4().hex}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # torch.compile finds it by name, once
    exec(compile(path.read_text(), path, "exec"), vars(module))  # cached bytecode might be that of the row before
    # The export's own quantisers also carry gradients, and take their logarithm in double precision.
    vars(module).update(binary_tanh=_binary_tanh, pow2_quantize=_pow2_quantize)
    return module.load()


def _binary_tanh(x: Tensor) -> Tensor:
    return torch.where(x > 0, 1.0, -1.0)


def _pow2_quantize(x: Tensor, least: float, most: float, zero_below: float, negative: float) -> Tensor:
    return torch.where(x < zero_below, 0.0, x.clamp(least, most).log2().round().exp2())


class _Lstm(nn.Module):
    def __init__(self, gates: Tensor, gate_bias: Tensor, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.cells = nn.LSTM(nnabla.LSTM_INPUTS, nnabla.LSTM_UNITS, batch_first=True)
        self.scores = nn.Linear(*weight.shape)
        values = (*gates.T.tensor_split([nnabla.LSTM_INPUTS], 1), gate_bias, 0 * gate_bias, weight.T, bias)
        self.load_state_dict(dict(zip(self.state_dict(), values, strict=True)))

    def forward(self, x: Tensor) -> Tensor:
        _, (h, _) = self.cells(x.unflatten(1, (nnabla.LSTM_STEPS, -1)))
        return self.scores(h[0]).softmax(1)
