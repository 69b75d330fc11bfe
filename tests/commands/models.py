"""Small models in each format, for the commands to run and train."""

import numpy as np
import onnx
from onnx import helper

from tests.convnet.support import write_net

_DEFINITION = """
[data] type=data dataIdx=0
[labels] type=data dataIdx=1
[conv] type=conv inputs=data channels={channels} filters=4 filterSize=3 initW=0.003 neuron=tanh[1,1]
[out] type=fc inputs=conv outputs=3 initW=0.05
[probs] type=softmax inputs=out
[logprob] type=cost.logreg inputs=labels,probs
"""

_PARAMS = """
[conv] epsW=0.00001 epsB=0.01 momW=0.9 momB=0.9 wc=0.001
[out] epsW=0.02 epsB=0.01 momW=0.9 momB=0.9 wc=0.001 {extra}
[logprob] coeff=1
"""

_NETWORK = """
network {{
  name: "{name}" batch_size: 8
  variable {{ name: "Input" type: "Buffer" shape {{ dim: -1 {dims} }} }}
  variable {{ name: "W" type: "Parameter" shape {{ dim: {features} dim: {outputs} }}
              initializer {{ type: "Normal" multiplier: 0.1 }} }}
  variable {{ name: "Affine" type: "Buffer" shape {{ dim: -1 dim: {outputs} }} }}
  variable {{ name: "T" type: "Buffer" shape {{ dim: -1 dim: {targets} }} }}
  variable {{ name: "Loss" type: "Buffer" shape {{ dim: -1 dim: {targets} }} }}
  function {{ name: "Affine" type: "Affine" input: "Input" input: "W" output: "Affine"
              affine_param {{ base_axis: 1 }} }}
  function {{ name: "Loss" input: "Affine" input: "T" output: "Loss" {loss} }}
}}
"""

_SET_UP = r"""
training_config { max_epoch: 3 iter_per_epoch: 5 }
dataset { name: "Training" uri: "C:\\Users\\someone\\data\\train.csv" batch_size: 8 shuffle: true }
dataset { name: "Validation" uri: "C:\\Users\\someone\\data\\valid.csv" batch_size: 8 }
optimizer {
  name: "Optimizer" network_name: "Main" dataset_name: "Training" update_interval: 1
  solver { type: "Adam" adam_param { alpha: 0.05 beta1: 0.9 beta2: 0.999 eps: 1e-8 } }
  data_variable { variable_name: "Input" data_name: "x" }
  data_variable { variable_name: "T" data_name: "y" }
  loss_variable { variable_name: "Loss" }
  parameter_variable { variable_name: "W" learning_rate_multiplier: 1 }
}
monitor {
  name: "valid_error" network_name: "Main" dataset_name: "Validation"
  data_variable { variable_name: "Input" data_name: "x" }
  data_variable { variable_name: "T" data_name: "y" }
  monitor_variable { type: "Error" variable_name: "Loss" }
}
executor {
  name: "Executor" network_name: "Main"
  data_variable { variable_name: "Input" data_name: "x" }
  output_variable { variable_name: "Affine" data_name: "y'" }
  parameter_variable { variable_name: "W" }
}
"""


def small_net(folder, channels=1, extra=""):
    return write_net(folder, _DEFINITION.format(channels=channels), _PARAMS.format(extra=extra))


def linear_network(folder, shape=(4,), outputs=3, regression=False):
    """An NNabla network with the console's training set-up."""
    loss = (
        'type: "SquaredError"' if regression else 'type: "SoftmaxCrossEntropy" softmax_cross_entropy_param { axis: 1 }'
    )
    sizes = {"features": np.prod(shape), "outputs": outputs, "targets": outputs if regression else 1}
    network = _NETWORK.format(name="Main", dims=" ".join(f"dim: {size}" for size in shape), loss=loss, **sizes)
    (folder / "net.nntxt").write_text(network + _SET_UP)
    return folder / "net.nntxt"


def write_onnx(path, nodes, inputs, outputs):
    """A model as another tool would write it. `inputs` and `outputs` map names to a shape, or to (type, shape)."""

    def ports(named):
        typed = {name: form if isinstance(form, tuple) else ("f4", form) for name, form in named.items()}
        types = {name: helper.np_dtype_to_tensor_dtype(np.dtype(kind)) for name, (kind, _) in typed.items()}
        return [helper.make_tensor_value_info(name, types[name], shape) for name, (_, shape) in typed.items()]

    graph = helper.make_graph(nodes, "foreign", ports(inputs), ports(outputs))
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def identity(path, shape):
    return write_onnx(path, [helper.make_node("Identity", ["x"], ["y"])], {"x": shape}, {"y": shape})
