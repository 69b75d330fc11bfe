"""Writing the body of `forward`. Each op has a form: a function that returns its source."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from nnconv.errors import ModelError, Problems
from nnconv.exporters.torch import helpers
from nnconv.exporters.torch.expressions import Binding, Expression, call, number
from nnconv.exporters.torch.members import Members
from nnconv.exporters.torch.names import Names, identifier
from nnconv.exporters.torch.statements import plan_statements
from nnconv.exporters.torch.views import View, statistics, view_of
from nnconv.ir import Array, Batch, Constant, Dim, Graph, Node, Op, Origin, Shape, Value, constant

Form = Callable[..., Expression | str]
"""Called with the writer, the op and its inputs. It writes each input at most once; a string needs no brackets."""

FORMS: dict[type[Op], Form] = {}


def writes[F: Form](*types: type[Op]) -> Callable[[F], F]:
    def register(form: F) -> F:
        FORMS.update(dict.fromkeys(types, form))
        return form

    return register


class Writer:
    def __init__(self, graph: Graph, parameters: Mapping[str, Array]) -> None:
        self.graph = graph
        self.members = Members(parameters, statistics(graph))
        self.helpers: set[str] = set()
        names = Names(["self", "torch", "nn", "F", "batch", "device", *helpers.sources()])
        self._statements = plan_statements(graph, names)
        self.inputs = [self._statements.variables[value] for value in graph.inputs]
        self._known: dict[Value, Expression] = {
            value: Expression(name) for value, name in zip(graph.inputs, self.inputs, strict=True)
        }
        self._origin = Origin()
        self._names_its_layer = False
        self._preamble: dict[str, str | None] = {}
        self.body = self._write_body()

    @property
    def takes_batch(self) -> bool:
        """Whether the caller gives the batch size, as no input tells it."""
        return self._preamble.get("batch", "") is None

    def tensor(self, value: Value, binding: int = Binding.COMPARISON) -> str:
        expression = self._expression(value)
        return f"{expression.within(Binding.ATOM)}.float()" if expression.boolean else expression.within(binding)

    def operand(self, value: Value, binding: int = Binding.COMPARISON) -> str:
        """A tensor, or a plain number in place of a constant scalar."""
        if not isinstance(value, Constant) or value.shape:
            return self.tensor(value, binding)
        text = number(value.array)
        return Expression(text, Binding.SIGN if text.startswith("-") else Binding.ATOM).within(binding)

    def condition(self, value: Value) -> str:
        expression = self._expression(value)
        return expression.text if expression.boolean else f"{expression.within(Binding.SUM)} != 0"

    def indices(self, value: Value) -> str:
        if isinstance(value, Constant):
            return f"self.{self.members.constant(value, f'{self._origin.layer} indices', 'int64')}"
        return self.method(value, "long")

    def method(self, value: Value, name: str, *arguments: object, **keywords: object) -> str:
        return call(f"{self.tensor(value, Binding.ATOM)}.{name}", *arguments, **keywords)

    def helper(self, name: str, *arguments: object, **keywords: object) -> str:
        """A call of a function or class of helpers.py.txt."""
        self.helpers.add(name)
        return call(name, *arguments, **keywords)

    def layer(self, constructor: str, x: Value, training: bool | None = None, **slots: Value | None) -> str:
        """The call of a layer that keeps `slots` as its tensors. `training` is its mode in the source, if any."""
        held = {slot: value for slot, value in slots.items() if value}
        attribute = self.members.layer(self._origin.layer, constructor, training, held)
        self._names_its_layer = True
        return f"self.{attribute}({self.tensor(x)})"

    def size(self, dim: Dim) -> str:
        if not isinstance(dim, Batch):
            return str(dim)
        if "batch" not in self._preamble:
            sizes = (
                f"{name}.shape[{axis}]" + f" // {size.times}" * (size.times > 1)
                for value, name in zip(self.graph.inputs, self.inputs, strict=True)
                for axis, size in enumerate(value.shape)
                if isinstance(size, Batch)
            )
            self._preamble["batch"] = next(sizes, None)
        return "batch" if dim.times == 1 else f"{dim.times} * batch"

    def device(self) -> str:
        if "device" not in self._preamble:
            anchor = self.inputs[0] if self.inputs else self.tensor(constant(0, "anchor"))
            self._preamble["device"] = f"{anchor}.device"
        return "device"

    def _write_body(self) -> list[str]:
        problems, lines = Problems(), []
        for node in self._statements.nodes:
            variable = self._statements.variables[node.output]
            self._known[node.output] = Expression(variable)
            self._origin, self._names_its_layer = node.origin, False
            with problems.at(node.origin):
                expression = self._form(node)
                self._known[node.output] = Expression(variable, boolean=expression.boolean)
                layer = identifier(node.origin.layer)
                named = self._names_its_layer or variable == layer or not node.origin.layer
                lines.append(f"{variable} = {expression.text}" + ("" if named else f"  # {layer}"))
        problems.raise_if_any()
        self._origin = Origin()
        if self.graph.updates:
            lines += ["if self.training:", *(f"    {self._update(*item)}" for item in self.graph.updates.items())]
        lines.append(f"return {', '.join(map(self.tensor, self.graph.outputs.values()))}")
        return [*(f"{name} = {text}" for name, text in self._preamble.items() if text), *lines]

    def _update(self, name: str, value: Value) -> str:
        home = self.members.home(View(name, ()), value.shape)
        leaf = self._leaf(value.shape, self.method(value, "detach"))
        return f"self.{home.key} = {self._nested(home.view.forward(leaf)).text}"

    def _expression(self, value: Value) -> Expression:
        if view := view_of(value):
            return self._stored(view, value.shape)
        if isinstance(value, Constant):
            return Expression(f"self.{self.members.constant(value, value.name or f'{self._origin.layer} constant')}")
        return self._nested(value)

    def _nested(self, value: Value) -> Expression:
        return self._form(value.node) if value.node and value not in self._known else self._known[value]

    def _stored(self, view: View, shape: Shape) -> Expression:
        home = self.members.home(replace(view, detached=False), shape)
        detach = view.detached and view.name not in self.members.statistics
        leaf = self._leaf(home.shape, f"self.{home.key}" + ".detach()" * detach)
        return self._nested(leaf if view.steps == home.view.steps else view.forward(home.view.backward(leaf)))

    def _leaf(self, shape: Shape, text: str) -> Value:
        value = Value(shape)
        self._known[value] = Expression(text)
        return value

    def _form(self, node: Node) -> Expression:
        if type(node.op) not in FORMS:
            raise ModelError(f"{type(node.op).__name__} has no PyTorch form")
        result = FORMS[type(node.op)](self, node.op, *node.inputs)
        return Expression(result) if isinstance(result, str) else result
