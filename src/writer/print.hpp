// Lays out the tree of code.hpp as Python.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "writer/code.hpp"

namespace kettlecorn::writer {

using NameOf = std::function<std::string(Variable*)>;

std::string text_of(const Expr& expr, const NameOf& name);
// With a final newline. Without `with_tuning`, the schedule's choices and the comments are left out.
std::string text_of(const Function& function, const std::string& function_name, const NameOf& name,
                    bool with_tuning = true, const std::string& margin = "");

// `opening`, the items and `closing`, on several lines if they do not fit on one. With a final newline.
std::string wrapped(const std::string& margin, const std::string& opening, const std::vector<std::string>& items,
                    const std::string& closing);

inline constexpr size_t kLineLength = 120;

}  // namespace kettlecorn::writer
