"""The protobuf messages of an NNabla file, built at import time from the tables below.

The schema is proto3, so an absent field is 0, false or empty and never the default of nnabla's Python API.

A table row is `name: field, field, ...`. A field is `[number] name [type]`: without a number it follows the one before
it, without a type it is a string, and a type that ends in `*` is repeated. Capitalised types are messages.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

type Message = Any
"""An instance of one of the classes made here. Their fields exist only at run time."""

# Fields numbered 9999 are ours. The text reader leaves in `unknown_param` the name of each argument block that the
# tables lack, and the project compiler marks as `skipped` a Dropout that a derived network bypasses.
_MESSAGES = """
Description: version, global_config GlobalConfig, 10 training_config TrainingConfig, 100 network Network*,
    200 parameter Parameter*, 300 dataset Dataset*, 400 optimizer Optimizer*, 500 monitor Monitor*,
    600 executor Executor*
Shape: dim int*
Parameter: variable_name, 20 shape Shape, 100 data float*, need_grad bool
GlobalConfig: default_context Context
Context: backends string*, array_class, device_id, backend, compute_backend
TrainingConfig: max_epoch int, iter_per_epoch int, 100 save_best bool, 200 monitor_interval int
Network: name, 10 batch_size int, repeat_info RepeatInfo*, 100 variable Variable*, 200 function Function*
RepeatInfo: id, times int
Variable: name, type, repeat_id string*, 20 shape Shape, 100 initializer Initializer
Initializer: 2 type, 10 multiplier float
Function: name, type, repeat_id string*, 10 context Context, 20 input string*, 30 output string*,
    100 repeat_param Repeat, recurrent_param Recurrent, 9999 unknown_param string*
Repeat: repeat_id, times int
Recurrent: repeat_id, length int, axis int
Dataset: name, type, 10 uri, 20 batch_size int, 30 cache_dir, overwrite_cache bool, create_cache_explicitly bool,
    100 shuffle bool, no_image_normalization bool, 200 variable string*
Executor: name, 10 network_name, 20 num_evaluations int, repeat_evaluation_type, 30 need_back_propagation bool,
    50 data_variable Data*, 60 generator_variable Generator*, 70 loss_variable Loss*, 80 output_variable Output*,
    90 parameter_variable Trained*, 101 no_image_normalization bool
Optimizer: name, 3 order int, 10 network_name, 20 dataset_name string*, 30 solver Solver, 40 update_interval int,
    50 data_variable Data*, 60 generator_variable Generator*, 70 loss_variable Loss*, 80 parameter_variable Trained*,
    100 start_iter int, end_iter int
Monitor: name, 10 network_name, 20 dataset_name string*, 50 data_variable Data*, 60 generator_variable Generator*,
    70 monitor_variable Monitored*
Monitored: variable_name, type, data_name, 100 multiplier float
Data: variable_name, 3 data_name
Output: variable_name, type, data_name
Loss: variable_name
Generator: variable_name, type, multiplier float
Trained: variable_name, learning_rate_multiplier float
Solver: 2 type, 10 context Context, 20 weight_decay float, 30 lr_decay float, lr_decay_interval int,
    40 states StateEntry*, 200 lr_scheduler_type, 300 lr_warmup_scheduler_type, 9999 unknown_param string*
StateEntry: key, value State
State: t int, state_parameter BufferEntry*
BufferEntry: key, value Parameter
"""

_WINDOW = "base_axis int, pad Shape, stride Shape, dilation Shape"
_POOL = "kernel Shape, stride Shape, ignore_border bool, pad Shape, channel_last bool"
_AFFINE_FLAGS = "no_scale bool, no_bias bool"
_ADAM = "alpha float, beta1 float, beta2 float, eps float"

# Argument blocks: `number name` stands for the field `<name>_param`. The numbers are those of nnabla 1.39.
_FUNCTION_BLOCKS = f"""
1001 affine, 1030 prelu, 1196 kl_multinomial: base_axis int
1005 convolution: {_WINDOW}, group int, channel_last bool
1007 depthwise_convolution: {_WINDOW}, multiplier int
1008 deconvolution: {_WINDOW}, group int, channel_last bool, output_padding Shape
1009 depthwise_deconvolution: {_WINDOW}, divisor int
1012 max_pooling, 1015 sum_pooling: {_POOL}
1013 average_pooling: {_POOL}, including_pad bool
1016 unpooling: kernel Shape, channel_last bool
1022 relu, 1065 add2, 1067 bc_add2, 1068 sub2, 1069 mul2, 1071 div2, 1072 pow2: inplace bool
1023 leaky_relu: alpha float, inplace bool
1024 softmax, 1025 log_softmax, 1028 crelu, 1133 concatenate, 1134 split, 1135 stack, 1140 broadcast_to,
    1190 softmax_cross_entropy, 1191 categorical_cross_entropy: axis int
1026 elu: alpha double
1027 selu: scale double, alpha double
1029 celu: alpha double, axis int
1037 softplus: beta double
1041 fused_batch_normalization: axes int*, decay_rate float, eps float, batch_stat bool, nonlinearity
1042 batch_normalization: axes int*, decay_rate float, eps float, batch_stat bool, {_AFFINE_FLAGS}
1043 group_normalization: num_groups int, channel_axis int, batch_axis int*, eps float, {_AFFINE_FLAGS}
1044 instance_normalization: channel_axis int, batch_axis int*, eps float, {_AFFINE_FLAGS}
1045 layer_normalization: batch_axis int*, eps float, {_AFFINE_FLAGS}
1046 norm_normalization: p float, axes int*, eps float
1048 tensor_normalization: axes int*, eps float, {_AFFINE_FLAGS}
1049 weight_normalization: dim int, eps float
1050 weight_standardization: channel_axis int, eps float
1051 spectral_norm: dim int, itr int, eps float, test bool, output_u bool
1052 mean_subtraction: base_axis int, update_running_mean bool
1054 clip_grad_by_norm: clip_norm float, axes int*
1055 sum, 1057 mean, 1061 prod: axes int*, keep_dims bool
1056 cumsum, 1062 cumprod: axis int, exclusive bool, reverse bool
1058 max, 1059 min: axes int*, keep_dims bool, with_index bool, only_index bool
1060 norm: p float, axes int*, keep_dims bool
1073 add_scalar, 1074 mul_scalar, 1075 pow_scalar: val double, inplace bool
1076 r_sub_scalar, 1077 r_div_scalar, 1078 r_pow_scalar, 1082 minimum_scalar, 1083 maximum_scalar, 1097 equal_scalar,
    1098 not_equal_scalar, 1099 greater_equal_scalar, 1100 greater_scalar, 1101 less_equal_scalar, 1102 less_scalar,
    1106 reset_nan, 1107 reset_inf: val double
1079 sign: alpha float
1094 logical_and_scalar, 1095 logical_or_scalar, 1096 logical_xor_scalar: val bool
1109 constant: val float, shape Shape
1110 arange: start float, stop float, step float
1116 batch_matmul: transpose_a bool, transpose_b bool
1117 round, 1118 ceil, 1119 floor:
1136 slice: start int*, stop int*, step int*
1137 pad: pad_width int*, mode, constant_value float
1138 transpose, 1143 flip: axes int*
1139 broadcast, 1142 one_hot: shape Shape
1141 tile: reps int*
1144 shift: shifts int*, border_mode
1145 sort: axis int, reverse bool, with_index bool, only_index bool
1146 reshape: shape Shape, inplace bool
1167 interpolate: output_size int*, mode, align_corners bool, half_pixel bool, half_pixel_for_nn bool, channel_last bool
1169 fft, 1170 ifft: signal_ndim int, normalized bool
1173 dropout: p double, seed int, 9999 skipped bool
1176 rand: low float, high float, shape Shape, seed int
1178 randn: mu float, sigma float, shape Shape, seed int
1183 random_crop: shape Shape, base_axis int, seed int
1184 random_flip: axes int*, base_axis int, seed int
1185 random_shift: shifts int*, border_mode, constant_value float, base_axis int, seed int
1186 random_erase: prob float, area_ratios float*, aspect_ratios float*, replacements float*, n int, share bool,
    inplace bool, base_axis int, seed int, channel_last bool, ste_fine_grained bool
1187 image_augmentation: shape Shape, pad Shape, min_scale float, max_scale float, angle float, aspect_ratio float,
    distortion float, flip_lr bool, flip_ud bool, brightness float, brightness_each bool, contrast float,
    contrast_center float, contrast_each bool, noise float, seed int
1194 huber_loss: delta float
1195 epsilon_insensitive_loss: epsilon float
1202 binary_connect_affine, 1204 binary_weight_affine: base_axis int, quantize_zero_to float
1203 binary_connect_convolution, 1205 binary_weight_convolution: {_WINDOW}, group int, quantize_zero_to float
1208 fixed_point_quantize: sign bool, n int, delta float, ste_fine_grained bool
1209 min_max_quantize: decay float, x_min_max bool, ema bool, ste_fine_grained bool, eps float
1210 pow2_quantize: sign bool, with_zero bool, n int, m int, ste_fine_grained bool
1211 prune: rate float
1214 top_n_error: axis int, n int
1217 vat_noise: base_axis int, eps float
"""

_SOLVER_BLOCKS = f"""
100 sgd: lr float
101 sgdw: lr float, momentum float, wd float
102 momentum, 104 nesterov: lr float, momentum float
103 lars: lr float, momentum float, coefficient float, eps float
105 adadelta, 108 rmsprop: lr float, decay float, eps float
106 adagrad: lr float, eps float
107 adabelief: {_ADAM}, wd float, amsgrad bool, weight_decouple bool, fixed_decay bool, rectify bool
110 adam, 113 adamax: {_ADAM}
111 adamw: {_ADAM}, wd float
112 adabound: {_ADAM}, final_lr float, gamma float
114 amsgrad: {_ADAM}, bias_correction bool
115 amsbound: {_ADAM}, final_lr float, gamma float, bias_correction bool
210 polynomial_scheduler: max_iter float, power float
211 cosine_scheduler: max_iter float
212 exponential_scheduler: gamma float, iter_interval int
213 step_scheduler: gamma float, iter_steps int*
310 linear_warmup_scheduler: warmup_iter int
"""

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "string": _Field.TYPE_STRING,
    "int": _Field.TYPE_INT64,
    "bool": _Field.TYPE_BOOL,
    "float": _Field.TYPE_FLOAT,
    "double": _Field.TYPE_DOUBLE,
}


def _rows(table: str) -> Iterator[tuple[str, str]]:
    for row in table.replace("\n    ", " ").strip().splitlines():
        head, _, fields = row.partition(":")
        yield head, fields


def _add_fields(message: descriptor_pb2.DescriptorProto, fields: str) -> None:
    number = 0
    for words in filter(None, map(str.split, fields.split(","))):
        number = int(words.pop(0)) if words[0].isdigit() else number + 1
        name, kind = (*words, "string")[:2]
        field = message.field.add(name=name, number=number)
        field.label = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
        kind = kind.removesuffix("*")
        field.type = _SCALARS.get(kind, _Field.TYPE_MESSAGE)
        if kind not in _SCALARS:
            field.type_name = f".{kind}"


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="nnabla.proto", syntax="proto3")
    messages = {}
    for name, fields in _rows(_MESSAGES):
        messages[name] = file.message_type.add(name=name)
        _add_fields(messages[name], fields)
    for owner, table in (("Function", _FUNCTION_BLOCKS), ("Solver", _SOLVER_BLOCKS)):
        for head, fields in _rows(table):
            for number, name in map(str.split, head.split(",")):
                _add_fields(file.message_type.add(name=f"{name}_param"), fields)
                _add_fields(messages[owner], f"{number} {name}_param {name}_param")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL_OF_MESSAGES = _build_pool()


def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL_OF_MESSAGES.FindMessageTypeByName(name))


Description = _message_class("Description")
"""The top-level message. Nested ones are made through it, as in `description.network.add(name="Main")`."""

BLOCKS: frozenset[str] = frozenset(
    field.name
    for owner in ("Function", "Solver")
    for field in _POOL_OF_MESSAGES.FindMessageTypeByName(owner).fields
    if field.name.endswith("_param") and field.message_type
)
"""The name of every argument block in the schema."""

_BLOCK_OF_TYPE = {name.removesuffix("_param").replace("_", ""): name for name in BLOCKS} | {
    "repeatstart": "repeat_param",
    "repeatend": "repeat_param",
    "recurrentinput": "recurrent_param",
    "recurrentoutput": "recurrent_param",
    "delay": "recurrent_param",
}


def block_name(kind: str) -> str | None:
    """The field that holds the arguments of a function or solver type, or None if it takes none."""
    return _BLOCK_OF_TYPE.get(kind.lower())
