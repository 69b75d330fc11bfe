"""Sample files of the kinds that the recorded cases lack: console projects, and cuda-convnet2's layers."""

from nnconv.importers.console.catalog import LAYER_TYPES
from tests.console.projects import SCALE, argument, data, layer, project_text, repeat, unit

CONVNET2 = """[data] type=data dataIdx=0
[labels] type=data dataIdx=1
[crop] type=crop inputs=data channels=3 startX=2 startY=1 sizeX=12
[scaled] type=rscale inputs=crop channels=3 maxScale=1.2 tgtSize=9
[mirror] type=href inputs=scaled channels=3
[conv] type=conv inputs=mirror channels=3 filters=4 filterSize=3 padding=1 stride=1 sumWidth=2 modulesX=9 neuron=log[2]
[across] type=cmpool inputs=conv channels=4 size=2 stride=2 start=0 outputs=2
[pool] type=pool pool=maxabs inputs=across channels=2 sizeX=3 stride=2 start=-1 outputsX=4
[both] type=concat inputs=pool,across
[drop] type=dropout2 inputs=both
[split] type=sfc inputs=drop parts=2 outputs=2 neuron=logistic
[cost] type=cost.bce inputs=labels,split
#params
[conv] epsW=dexp[base=0.1;tgtFactor=10;numSteps=2] epsB=0.1 momW=0.9 momB=0.9 wc=0.001 wball=1 updatePeriod=2
[drop] keep=0.5 enable=true
[split] epsW=exp[base=0.1;tgtFactor=10] epsB=0.1 momW=0.9 momB=0.9 wcNormMax=2
[cost] coeff=1 posWeight=2
"""

_TRAINING = {
    "Config": {"NumOptimizer": 1, "NumMonitor": 1},
    "Dataset": {"Num": 1, "MainIndex": 0},
    "Dataset_0": {"Name": "Training", "URI": "train.csv", "Shuffle": 1, "ImageNormalization": 1, "NumData": 23},
    "Optimizer_0": {
        **{"Optimizer_NetworkName": "Main", "Optimizer_DatasetName": "Training", "SolverName": "Momentum"},
        **{"SolverParameter_0": 0.5, "WeightDecay": 0.1, "UpdateInterval": 2, "RangeFrom": 1, "RangeTo": 3},
        **{"LearningRateScheduler": "Step", "LearningRateMultiplier": 0.5, "LearningRateSteps": "2,4"},
    },
    "Monitor_0": {"Monitor_NetworkName": "MainValidation", "Monitor_DatasetName": "Training"},
    "Executor_0": {"Executor_DatasetName": "Training", "NumEvaluations": 2, "RepeatEvaluationType": 0},
}
_UNITS = [
    *(data("4,6"), argument("n", 7, "Int"), argument("sizes", "3,5", "PIntArray"), layer("P", "Parameter")),
    *repeat("R", "x", "n/3", unit("u", "Scale", "R", k="(n+1)*.5-sizes[1]")),
    layer("a", "Affine", "REnd", pins=["P"], OutShape="Input[0]/2", b__File="C:\\b.txt"),
    layer("loss", "SoftmaxCrossEntropy", "a"),
]
_RECURRENT = [
    *(data("3,2"), layer("step", "RecurrentInput", "x", Axis=0), layer("before", "Delay", "h", Size=2)),
    *(layer("h", "Add2", "step", "before"), layer("all", "RecurrentOutput", "h"), layer("y", "LSTM", "all", Size=2)),
]


def samples():
    """Projects with Units, loops and a training set-up, and one for each layer type with its defaults written out."""
    yield project_text({"Main": _UNITS, "Scale": SCALE}, sections=_TRAINING).encode()
    yield project_text(_RECURRENT).encode()
    for name, kind in LAYER_TYPES.items():
        inputs = ["x", "z"][: max(1, kind.inputs.value[0])]
        defaults = {key: item.default for key, item in kind.properties.items() if item.editable and item.default}
        layers = [*(data("4,6,6", x) for x in inputs), layer("y", name, *inputs, **defaults)]
        yield project_text(layers, executor="Main").encode()
