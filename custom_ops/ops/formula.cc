#include <algorithm>
#include <bitset>

#include "ops/ops.h"

namespace nnconv {
namespace {

constexpr int kSlots = Formulas::kRegisters + Formulas::kTensors;
constexpr size_t kFields = 5;

// `code` holds five integers for each instruction, and `ends` the count of instructions up to the end of each formula.
Formulas read_program(const Attributes& attributes) {
  const Shape code = attributes.integers("code", 0, UINT8_MAX);
  const Shape ends = attributes.integers("ends", 1, Formulas::kInstructions);
  require(!ends.empty() && ends.size() <= Formulas::kParts && std::is_sorted(ends.begin(), ends.end()) &&
              code.size() == kFields * ends.back(),
          "attribute ends does not divide the code");
  Formulas program{};
  program.parts = static_cast<int>(ends.size());
  std::copy(ends.begin(), ends.end(), program.starts + 1);
  for (int i = 0; i < ends.back(); ++i) {
    const auto field = [&](int k) { return static_cast<uint8_t>(code[i * kFields + k]); };
    require(field(0) <= static_cast<int>(Operation::kWhere), "attribute code holds an unknown operation");
    program.code[i] = {static_cast<Operation>(field(0)), field(1), field(2), field(3), field(4)};
    if (field(1) < Formulas::kRegisters) program.registers = std::max(program.registers, field(1) + 1);
  }
  return program;
}

// Checks one formula against the run's tensors, and makes its outputs. It takes its shape from the input `like`.
void connect(Formulas& program, int part, const Call& call, const std::vector<Tensor>& inputs, const Tensor& like,
             std::bitset<kSlots>& made) {
  const int first_output = Formulas::kRegisters + static_cast<int>(inputs.size());
  const int end = first_output + static_cast<int>(call.outputs());
  const auto input = [&](int slot) {
    return slot >= Formulas::kRegisters && slot < first_output ? &inputs[slot - Formulas::kRegisters] : nullptr;
  };
  std::bitset<UINT8_MAX + 1> written;
  program.lengths[part] = like.count();
  for (int i = program.starts[part]; i < program.starts[part + 1]; ++i) {
    const Instruction& step = program.code[i];
    if (step.operation == Operation::kPick) {
      require(input(step.a) && step.b < input(step.a)->count(), "an instruction picks an element that no input has");
    } else {
      for (const int slot : {step.a, step.b, step.c}) {
        if (input(slot)) expect_shape("an operand", *input(slot), like.shape);
        require(input(slot) || (written[slot] && slot != step.target), "an instruction reads what is not yet written");
      }
    }
    written[step.target] = true;
    if (step.target < Formulas::kRegisters) continue;
    require(step.target >= first_output && step.target < end && !made[step.target],
            "an instruction writes to no new output");
    made[step.target] = true;
    program.tensors[step.target - Formulas::kRegisters] = call.output(like.shape, step.target - first_output);
  }
}

Kernel formulas(const Attributes& attributes) {
  const Formulas program = read_program(attributes);
  return [program, like = attributes.integers("like", program.parts, 0, Formulas::kTensors)](const Call& call) {
    require(call.inputs() + call.outputs() <= Formulas::kTensors, "the node has too many tensors");
    Formulas problem = program;
    std::vector<Tensor> inputs;
    for (size_t i = 0, count = call.inputs(); i < count; ++i) {
      inputs.push_back(call.input(i));
      problem.tensors[i] = const_cast<float*>(inputs[i].data);
    }
    std::bitset<kSlots> made;
    for (int part = 0; part < problem.parts; ++part) {
      require(static_cast<size_t>(like[part]) < inputs.size(), "attribute like names no input");
      connect(problem, part, call, inputs, inputs[like[part]], made);
    }
    require(made.count() == call.outputs(), "an output is never written");
    call.run(problem);
  };
}

}  // namespace

std::vector<Op> formula_ops() { return {{"Formulas", kAnyNumber, formulas, kAnyNumber}}; }

}  // namespace nnconv
