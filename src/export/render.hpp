#pragma once

#include "export/format.hpp"
#include "llm/template.hpp"
#include "spec/standard_form.hpp"

namespace kettlecorn::exporting {

struct Rendered {
  std::vector<Record> records;
  std::vector<std::string> dropped;  // a reason for each solution that gave no record
  int64_t without_reasoning = 0;
  int64_t unjudged = 0;
};

// Filters an entry's solutions, and writes out those that are left. Thread-safe.
class Renderer {
 public:
  // `raw`: the entries' own prompts were sent as raw completions.
  Renderer(const Options& options, Parser& parser, bool raw);

  Rendered render(const Entry& entry) const;

 private:
  Rendered render_solutions(const Entry& entry) const;
  Rendered render_conversations(const Entry& entry) const;
  Rendered render_preferences(const Entry& entry) const;

  bool needs_purity(const Entry& entry) const;
  // Each gives the reason to drop the solution, or an empty string.
  std::string filter_reason(const Entry& entry, const Solution& solution) const;
  std::string judge(const Entry& entry, const Task& task, const std::string& code) const;
  std::string prompt_for(const Entry& entry, const Task& task) const;
  std::optional<std::string> answer_for(const Entry& entry, const StandardForm& form, const Solution& solution) const;
  std::string with_reasoning(const Solution& solution, const std::string& answer) const;
  bool is_too_long(std::string_view text) const;
  std::string reply_for(const Solution& solution, const std::string& code) const;

  const Options* options_;
  Parser* parser_;
  std::optional<llm::Template> template_;
  Style style_;
};

}  // namespace kettlecorn::exporting
