#include "fuzz/parsers.hpp"

#include <array>
#include <fstream>

#include "eval/answers.hpp"
#include "llm/faults.hpp"
#include "llm/template.hpp"
#include "llm/wire.hpp"
#include "sources/licence.hpp"
#include "sources/source.hpp"
#include "sources/spdx.hpp"
#include "spec/reply.hpp"
#include "spec/statements.hpp"
#include "spec/task.hpp"
#include "spec/task_file.hpp"
#include "synth/sampler.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/loose_json.hpp"
#include "util/records.hpp"
#include "worker/settings.hpp"

namespace kettlecorn::fuzz {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

const fs::path& folder() {
  static const TempDir made;
  return made.path();
}

fs::path saved(const char* name, std::string_view bytes) {
  std::ofstream(folder() / name, std::ios::binary) << bytes;
  return folder() / name;
}

template <void (*Parse)(std::string_view)>
void unless_refused(std::string_view bytes) {
  try {
    Parse(bytes);
  } catch (const UserError& error) {
    require(*error.what() != '\0', "a refusal names its cause");
  }
}

void text(std::string_view bytes) {
  const std::string decoded = decode_text_loosely(bytes);
  require(decoded.find('\r') == std::string::npos, "decoded text has only LF line ends");
  static_cast<void>(Json(decoded).dump());  // throws unless it is UTF-8
}

void loose_json(std::string_view bytes) {
  const auto mended = parse_json(to_standard_json(bytes));
  // The library takes a NUL for the end of the text.
  if (bytes.find('\0') != std::string::npos) return;
  if (const auto strict = parse_json(bytes)) require(mended == strict, "standard JSON keeps its meaning");
}

void records(std::string_view bytes) {
  for_each_record(saved("records.jsonl", bytes), [](const Json& record, size_t) { dump_json(record); });
}

void answers(std::string_view bytes) {
  static const std::vector<Task> tasks = {Task({"level1/19_ReLU", 1, 19}, "")};
  for (const Answer& answer : read_answer_file(saved("answers.jsonl", bytes), "choices.0.text", tasks).matched) {
    require(answer.task == 0, "an answer is for a task of the set");
  }
}

void reply(std::string_view bytes) {
  const ReplyParts parts = split_reasoning(bytes);
  require(parts.reasoning.size() + parts.answer.size() <= bytes.size(), "the parts of a reply do not overlap");
  extract_code(bytes);
}

void api_reply(std::string_view bytes) {
  for (const std::string& api : llm::kApis.all()) llm::read_reply(llm::kApis.find(api).value_or(llm::Api()), bytes);
  llm::error_text(bytes);
  for (const long status : {200, 400, 429}) llm::fault_of({.status = status, .body = std::string(bytes)});
  llm::seconds_in_body(bytes);
  llm::lower_limit(llm::Fault::LimitTooLarge, bytes, 8192);
}

void task(std::string_view bytes) {
  const Task parsed({}, std::string(bytes));
  const std::vector<SourceStatement> statements = split_statements(bytes);
  const std::string name = TaskOutline(bytes).entry_point("1_Net");
  const auto has_it = [&](const SourceStatement& statement) { return statement.code.find(name) != std::string::npos; };
  require(name.empty() || std::ranges::any_of(statements, has_it), "the entry point is in the task");
}

void source_list(std::string_view bytes) {
  for (const char* name : {"list.txt", "list.json"}) {
    for (const Source& source : expand_sources({saved(name, bytes)})) {
      require(source.kind != Source::Kind::Git || !source.version.starts_with('-'), "no ref is an option to git");
    }
  }
}

void licence(std::string_view bytes) {
  require(!identify_licence_text(bytes).empty(), "a licence's text has some name");
  identify_licence_name(bytes);
  for (const char* name : {"pyproject.toml", "setup.cfg", "PKG-INFO", "model.py"}) saved(name, bytes);
  LicenceFinder(folder()).of("model.py");
}

void operators(std::string_view bytes) {
  synth::Catalogue catalogue;
  catalogue.extend(bytes, "operators.ini");
  for (const synth::Row& row : catalogue.rows()) synth::sample_examples(row);
}

void prompt_template(std::string_view bytes) {
  static Parser unused({});  // only a Python file needs it
  const llm::Template prompt(saved("prompt.txt", bytes), unused);
  require(prompt.fill("<the task>").find("<the task>") != std::string::npos, "a prompt holds the task");
}

constexpr std::array kTargets = {
    Target{"text", text,
           "\xef\xbb\xbf"
           "caf\xc3\xa9\r\n\xf0\x9f\x8d\xbf\r"},
    Target{"loose_json", loose_json, R"({"a": [1.5e3, NaN, -Infinity, "\ud83c\udf7f \ud83c // \"",], // note
 "b": {"c": null},})"},
    Target{"records", unless_refused<records>, "# note\n{\"a\": [1]}\r\n\n[{\"b\": 2}, {}]"},
    Target{"answers", unless_refused<answers>,
           R"({"level": 1, "problem_id": "19", "sample_id": 2, "choices": [{"text": ["import torch", null]}]}
{"task_id": "level1/19_ReLU", "choices": [{"text": "x"}]})"},
    Target{"reply", reply,
           "<think>a\n```\n</think>So:\n  ```python\n  import torch\n  def k(x):\n    '''```'''\n  ```\n~~~py\n"
           "class ModelNew(nn.Module):\n  f = k(\n1)\n~~~\nDone."},
    Target{
        "api_reply", api_reply,
        R"({"choices": [{"text": "a", "finish_reason": "length", "message": {"content": [{"type": "text", "text": "b"}],
"reasoning": "c"}}], "content": [{"type": "thinking", "thinking": "d"}], "stop_reason": "end_turn",
"usage": {"prompt_tokens": 1, "output_tokens": 2}, "error": {"message": "e"}})"},
    Target{"task", task, "class A(nn.Module):\n  pass\nclass Net(A, B[T]):\n  a = A()\ndef get_inputs():\n"},
    Target{
        "source_list", source_list,
        "[\"pypi:a==1!2.0rc1\", {\"repo_name\": \"a/b\", \"sha\": \"ab12\", \"stars\": 3, \"licenses\": [\"MIT\"]},\n"
        "\"gh:a/b@c\", \"git+https://u:p@host.invalid/a/tree/b\", \"u@host.invalid:a.git#b\", \"..\\\\a.zip\"]"},
    Target{"licence", licence,
           "License: MIT OR (GPL-2.0+ WITH x)\nlicense = {text = \"Apache 2.0\"}\n'License :: OSI Approved :: BSD "
           "License'\n# SPDX-License-Identifier: MIT\nGNU General Public License, version 3"},
    Target{"operators", unless_refused<operators>,
           "[low]  # note\nfamily = linear\nlayouts = matrix, sequence\ninit = nn.Linear({features}, {out}, {b})\n"
           "b = True, False\nweight = 2\n[cut]\nfamily = same\ncode = t = {x} * {k}; t + {y}\nk = 0.1..0.5, 2..4\n"},
    Target{"template", unless_refused<prompt_template>, "<s> d = {}\r\n{{a}} {task} {code} {0}"},
};

}  // namespace

std::span<const Target> targets() { return kTargets; }

}  // namespace kettlecorn::fuzz
