#include "synth/program.hpp"

#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::synth {

std::string global_placeholder(size_t index) { return "size" + std::to_string(index); }

Axis Program::add_global(std::string name, int64_t size) {
  globals.push_back({std::move(name), size});
  return {size, "{" + global_placeholder(globals.size() - 1) + "}"};
}

size_t Program::add_input(const TensorShape& shape, std::vector<std::string> names, std::string_view call,
                          const std::vector<Axis>& axes) {
  const std::vector<std::string> formulas = transformed(axes, &Axis::formula);
  values.push_back({shape});
  inputs.push_back({values.size() - 1, std::move(names), replace_all(call, "{shape}", join(formulas, ", "))});
  return values.size() - 1;
}

size_t Program::add_input(const TensorShape& shape) {
  return add_input(shape, {"x", "y", "z", "other"}, "torch.randn({shape})", shape.axes());
}

}  // namespace kettlecorn::synth
