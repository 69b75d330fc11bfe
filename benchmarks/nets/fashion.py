"""Two nets for Fashion-MNIST, with their training settings: a cuda-convnet definition and a binary console project."""

from pathlib import Path

from nets import console

BATCH = 100

LAYERS = """
[data] type=data dataIdx=0
[labels] type=data dataIdx=1
[c1] type=conv inputs=data channels=1 filters=16 filterSize=5 padding=2 initW=0.003 neuron=relu
[p1] type=pool pool=max inputs=c1 channels=16 sizeX=3 stride=2
[n1] type=cmrnorm inputs=p1 channels=16 size=5
[c2] type=conv inputs=n1 channels=16 filters=32 filterSize=3 padding=1 initW=0.08 neuron=relu
[n2] type=cmrnorm inputs=c2 channels=32 size=5
[p2] type=pool pool=max inputs=n2 channels=32 sizeX=3 stride=2
[l3] type=local inputs=p2 channels=32 filters=16 filterSize=3 padding=1 initW=0.06 neuron=relu
[out] type=fc inputs=l3 outputs=10 initW=0.03
[probs] type=softmax inputs=out
[logprob] type=cost.logreg inputs=labels,probs
"""

RATES = {"c1": 0.0001, "c2": 0.02, "l3": 0.05, "out": 0.02}

BIAS_RATE, MOMENTUM, DECAY, FALL, SCALE, POWER = 0.02, 0.9, 0.0005, 50, 0.01, 0.75

BINARY_LAYERS = [
    ("x", "Input", {"Size": "1,28,28"}),
    *(
        layer
        for n, maps in ((1, 32), (2, 32))
        for layer in (
            (f"w{n}", "BinaryConnectConvolution", {"OutMaps": maps, "KernelShape": "5,5", "WithBias": False}),
            (f"p{n}", "MaxPooling", {"KernelShape": "2,2"}),
            (f"n{n}", "BatchNormalization", {}),
            (f"b{n}", "BinaryTanh", {}),
        )
    ),
    ("w3", "BinaryConnectAffine", {"OutShape": 256, "WithBias": False}),
    ("n3", "BatchNormalization", {}),
    ("b3", "BinaryTanh", {}),
    ("w4", "BinaryConnectAffine", {"OutShape": 10, "WithBias": False}),
    ("n4", "BatchNormalization", {}),
    ("loss", "SoftmaxCrossEntropy", {}),
]

ALPHA, EPSILON = 0.003, 0.0001


def write_definition(folder: Path) -> Path:
    def falling(rate: float) -> str:
        return f"exp[base={rate:f};tgtFactor={FALL}]"

    learning = f"epsB={falling(BIAS_RATE)}\nmomW={MOMENTUM}\nmomB={MOMENTUM}\nwc={DECAY}"
    sections = [f"[{name}]\nepsW={falling(rate)}\n{learning}" for name, rate in RATES.items()]
    sections += [f"[{name}] scale={SCALE} pow={POWER}" for name in ("n1", "n2")]
    (folder / "net-params.cfg").write_text("\n".join([*sections, "[logprob] coeff=1"]))
    (folder / "net.cfg").write_text(LAYERS)
    return folder / "net.cfg"


def write_project(folder: Path) -> Path:
    solver = {"Alpha": ALPHA, "Beta1": 0.9, "Beta2": 0.999, "Epsilon": 1e-8}
    set_up: dict[str, console.Keys] = {
        "Config": {"BatchSize": BATCH, "MaxEpoch": 1, "NumOptimizer": 1, "NumMonitor": 1, "NumExecutor": 1},
        "Dataset": {"Num": 2, "MainIndex": 0},
        "Dataset_0": {"Name": "Training", "Shuffle": 1, "ImageNormalization": 1},
        "Dataset_1": {"Name": "Validation", "ImageNormalization": 1},
        "Optimizer_0": {
            "Optimizer_NetworkName": "Main",
            "Optimizer_DatasetName": "Training",
            "SolverName": "Adam",
            "SolverParameterNum": len(solver),
            **{f"SolverParameterName_{index}": name for index, name in enumerate(solver)},
            **{f"SolverParameter_{index}": value for index, value in enumerate(solver.values())},
            "LearningRateScheduler": "Cosine",
        },
        "Monitor_0": {"Monitor_NetworkName": "MainValidation", "Monitor_DatasetName": "Validation"},
        "Executor_0": {"Executor_NetworkName": "MainRuntime", "Executor_DatasetName": "Validation"},
    }
    inputs = [[], *([name] for name, _, _ in BINARY_LAYERS[:-1])]
    layers = [(name, kind, reads, keys) for (name, kind, keys), reads in zip(BINARY_LAYERS, inputs, strict=True)]
    return console.write_project(folder / "binary.sdcproj", layers, set_up)
