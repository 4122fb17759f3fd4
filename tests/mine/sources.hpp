#pragma once

#include "mine/fixture.hpp"

namespace kettlecorn {

// A class from its constructor's parameters and lines, and its forward's parameters and result.
inline std::string module(const std::string& name, const std::string& parameters, const std::string& body,
                          const std::string& inputs, const std::string& result) {
  return "class " + name + "(nn.Module):\n    def __init__(self, " + parameters +
         "):\n        super().__init__()\n        " + body + "\n    def forward(self, " + inputs +
         "):\n        return " + result + "\n";
}

inline TestRepository with_source(const std::string& source) {
  return TestRepository(Files{{"net.py", kImports + source}});
}

inline bool is_dropped(const TestRepository& repository, const std::string& name) {
  return std::holds_alternative<Drop>(shared_miner().make_task(repository.slice(name), 60));
}

inline std::string call_of(const std::string& parameters, const std::string& body, const std::string& inputs,
                           const std::string& result) {
  return with_source(module("Net", parameters, body, inputs, result)).call("Net");
}

}  // namespace kettlecorn
