// A step of a recurrence takes a few microseconds, less than Python needs for a launcher. So one kernel does a whole
// step, and one launcher all the steps.
#include "writer/families/families.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Statement::Kind;

Expr sigmoid(const Expr& x) { return call("tl.sigmoid", {x}); }
Expr tanh(const Expr& x) { return call("libdevice.tanh", {x}); }

std::vector<std::string> gates_of(Cell cell) {
  if (cell == Cell::Gru) return {"reset", "update", "new"};
  return {"input_gate", "forget_gate", "candidate", "output_gate"};
}

Function step_kernel(Cell cell, const Style& style) {
  Function kernel;
  const auto parameter = [&](const Expr& variable) { return kernel.parameters.emplace_back(variable); };
  const Expr projected = parameter(new_variable("projected_ptr"));
  const Expr hidden = parameter(new_variable("hidden_ptr"));
  const Expr memory = cell == Cell::Lstm ? parameter(new_variable("cell_ptr")) : Expr();
  const Expr weight = parameter(new_variable("weight_ptr"));
  const Expr bias = parameter(new_variable("bias_ptr"));
  const Expr out = parameter(new_variable("out_ptr"));
  const Expr batch = parameter(new_variable("batch"));
  const Expr width = parameter(new_constant("WIDTH"));
  const Expr block_m = parameter(new_constant("BLOCK_M"));
  const Expr block_n = parameter(new_constant("BLOCK_N"));
  const Expr block_k = parameter(new_constant("BLOCK_K"));
  const auto load = [](const Expr& address, const Expr& mask, const Expr& other = {}) {
    return call("tl.load", {address, keyword("mask", mask), keyword("other", other)});
  };

  Body body;
  body.comment("A program takes the same few units of every gate, so it can go on to their new state.");
  const Expr rows = body.let("rows", call("tl.program_id", {0}) * block_m + tile_span(block_m, 0));
  const Expr cols = body.let("units", call("tl.program_id", {1}) * block_n + tile_span(block_n, 1));
  body.blank_line();
  std::vector<Expr> gates;
  for (const std::string& name : gates_of(cell)) gates.push_back(body.declare(name, zeros({block_m, block_n})));
  const Expr start = body.open_loop("start", call("range", {0, width, block_k}));
  const Expr depth = body.let("ks", start + call("tl.arange", {0, block_k}));
  const Expr across = depth.member("[None, :]");
  const Expr down = depth.member("[:, None]");
  const Expr state =
      body.let("hidden", load(hidden + rows * width + across, below(rows, batch) & below(across, width), atom("0.0")));
  const Expr weights = body.let("weight_ptrs", weight + cols * width + down);
  const Expr in_weight = body.let("in_weight", below(cols, width) & below(down, width));
  const auto part = [&](const Expr& address, size_t gate, const Expr& size) {
    return gate == 0 ? address : address + static_cast<int64_t>(gate) * width * size;
  };
  for (size_t i = 0; i < gates.size(); ++i) {
    const Expr tile = body.let("", load(part(weights, i, width), in_weight, atom("0.0")), "weight");
    body.update(gates[i], "", dot(style, state, tile, gates[i]));
  }
  body.close_loop();

  body.blank_line();
  const Expr mask = body.let("mask", below(rows, batch) & below(cols, width));
  const Expr inputs = body.let("projected_ptrs", projected + rows * std::ssize(gates) * width + cols);
  for (size_t i = 0; i < gates.size(); ++i) {
    body.update(gates[i], "+", load(part(bias + cols, i, 1), below(cols, width)));
    if (cell == Cell::Gru && i == 2) body.update(gates[i], "*", sigmoid(gates[0]));
    body.update(gates[i], "+", load(part(inputs, i, 1), mask));
  }
  body.blank_line();
  const Expr offsets = body.let("offsets", rows * width + cols);
  const auto store = [&](const Expr& tensor, const Expr& value) {
    body.add({Kind::Effect, {}, call("tl.store", {tensor + offsets, value, keyword("mask", mask)})});
  };
  if (cell == Cell::Lstm) {
    const Expr kept = body.let("kept", sigmoid(gates[1]) * load(memory + offsets, mask));
    const Expr next = body.let("cell", kept + sigmoid(gates[0]) * tanh(gates[2]));
    store(memory, next);
    store(out, sigmoid(gates[3]) * tanh(next));
  } else {
    body.update(gates[2], "", tanh(gates[2]));
    store(out, gates[2] + sigmoid(gates[1]) * (body.let("previous", load(hidden + offsets, mask)) - gates[2]));
  }
  kernel.body = body.statements();
  return kernel;
}

}  // namespace

Function write_recurrence(Cell cell, const Style& style, std::vector<KernelFunction>& kernels) {
  const Expr kernel =
      kernels.emplace_back(KernelFunction{new_variable(""), "_kernel", step_kernel(cell, style)}).variable;
  Function host;
  const auto parameter = [&](std::string name) { return host.parameters.emplace_back(new_variable(std::move(name))); };
  const Expr projected = parameter("projected");
  const Expr hidden = parameter("hidden");
  const Expr first_memory = cell == Cell::Lstm ? parameter("cell") : Expr();
  const Expr weight = parameter("weight");
  const Expr bias = parameter("bias");

  Body body;
  const Expr steps = new_variable("steps");
  const Expr batch = new_variable("batch");
  body.add({Kind::Assign, tuple({steps, batch, new_variable("_")}), projected.member(".shape")});
  const Expr width = body.let("width", weight.member(".shape[1]"));
  for (const Expr& state : {hidden, first_memory}) {
    if (state) body.add({Kind::Assert, {}, equal(state.member(".shape"), tuple({batch, width}))});
  }
  body.add(
      {Kind::Assert, {}, below(call("max", {projected[0].method("numel"), weight.method("numel")}), atom("2**31"))});
  const Expr states = body.let("states", projected.method("new_empty", {steps + 1, batch, width}));
  body.add({Kind::Effect, {}, states[0].method("copy_", {hidden})});
  const Expr memory =
      first_memory
          ? body.let(
                "cell",
                first_memory.method("to", {atom("torch.float32"), keyword("copy", atom("True"))}).method("contiguous"))
          : Expr();
  const Expr block_m =
      body.let("block_m", call("min", {kRecurrence.rows, call("max", {16, next_power_of_two(batch)})}));
  const Expr block_k = body.let("block_k", quotient(kRecurrence.depth_bytes, weight.method("element_size")));
  const Expr launch =
      body.let("launch", kernel[tuple({ceil_divide(batch, block_m), ceil_divide(width, kRecurrence.cols)})]);
  const Expr dense_weight = body.let("weight", weight.method("contiguous"));
  const Expr dense_bias = body.let("bias", bias.method("contiguous"));
  const Expr inputs = new_variable("inputs");
  const Expr before = new_variable("before");
  const Expr after = new_variable("after");
  const Expr step = launch.method("", {inputs, before, memory, dense_weight, dense_bias, after, batch, width, block_m,
                                       kRecurrence.cols, block_k, keyword("num_stages", kRecurrence.stages)});
  const Expr outputs = states.member("[1:]");
  body.add({.kind = Kind::Loop,
            .target = tuple({inputs, before, after}),
            .value = call("zip", {projected, states, outputs}),
            .body = {{Kind::Effect, {}, step}}});
  body.add({Kind::Return, {}, memory ? tuple({outputs, memory.method("to", {states.member(".dtype")})}) : outputs});
  host.body = body.statements();
  return host;
}

}  // namespace kettlecorn::writer
