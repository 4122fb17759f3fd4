#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/llm_flags.hpp"
#include "cli/run_flags.hpp"
#include "synth/synthesis.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kMostOperators = 32;

struct SynthFlags {
  synth::SynthOptions options;
  RunFlags run;
  LlmFlags llm;
  std::string core;
  std::string supporting;
  std::vector<std::string> files;
  std::vector<std::string> only;
  bool list = false;
  FlagNames for_model;
};

synth::Range read_range(std::string_view flag, const std::string& text, synth::Range otherwise) {
  if (text.empty()) return otherwise;
  const std::string dashed = replace_all(text, "..", "-");
  const std::vector<std::string_view> ends = split(dashed, '-');
  const auto low = parse_integer(trim(ends.front()));
  const auto high = parse_integer(trim(ends.back()));
  if (ends.size() > 2 || !low || !high || *low > *high || *high > kMostOperators) {
    throw UserError(fmt::format("{}: `{}` is not a count from 0 to {}, or a rising range of them such as 1-3", flag,
                                text, kMostOperators));
  }
  return {*low, *high};
}

synth::Catalogue read_catalogue(const SynthFlags& flags) {
  synth::Catalogue catalogue = synth::Catalogue::built_in();
  for (const std::string& file : flags.files) catalogue.extend(read_text_file(file), file);
  std::vector<std::string> names;
  for (const std::string& list : flags.only) {
    for (const std::string_view name : split(list, ',')) {
      if (!trim(name).empty()) names.emplace_back(trim(name));
    }
  }
  if (!flags.only.empty()) catalogue.keep_only(names);
  return catalogue;
}

void list_operators(const synth::Catalogue& catalogue, bool json) {
  Table table = {{"name", "role", "family", "weight", "code"}};
  Json rows = Json::array();
  for (const synth::Row& row : catalogue.rows()) {
    const std::string role(synth::kRoles.of(row.role));
    const std::string family(synth::kFamilies.of(row.family));
    if (row.weight == 0) continue;
    const std::string code = replace_all(row.spellings.front(), "{self}", row.init);
    table.push_back({row.name, role, family, std::to_string(row.weight), code});
    rows.push_back({{"name", row.name},
                    {"role", role},
                    {"family", family},
                    {"weight", row.weight},
                    {"init", row.init},
                    {"code", row.spellings},
                    {"parameters", row.parameters}});
  }
  fmt::print("{}", json ? dump_json(rows, 2) + "\n" : format_table(table, table.front().size()));
}

int run_synth(SynthFlags& flags) {
  synth::SynthOptions& options = flags.options;
  options.catalogue = read_catalogue(flags);
  const GivenFlags& given = flags.run.common.given;
  if (flags.list) {
    given.remark({"--output", "--count", "--seed", "--size", "--core-ops", "--supporting-ops", "--model"},
                 "with --list-operators, which writes no task");
    list_operators(options.catalogue, flags.run.common.json);
    return 0;
  }
  if (flags.run.folder.empty()) throw UserError("give the folder for the tasks with -o (see --help)");
  options.sampler.core = read_range("--core-ops", flags.core, options.sampler.core);
  options.sampler.supporting = read_range("--supporting-ops", flags.supporting, options.sampler.supporting);
  if (flags.llm.has_model()) options.model = flags.llm.options();
  if (!options.model && !flags.llm.client.base_url.empty()) throw UserError("--base-url needs --model");
  if (!options.model) given.refuse(flags.for_model, "without --model");
  options.run = flags.run.options();
  const synth::SynthReport report = synth::synthesise(options);
  fmt::print("{}", flags.run.common.json ? report.json : report.text);
  if (report.stopped) throw UserError(*report.stopped);
  return 0;
}

}  // namespace

std::function<int()> declare_synth(Arguments& arguments) {
  const auto flags = std::make_shared<SynthFlags>();
  synth::SynthOptions& options = flags->options;
  CommonOptions& common = flags->run.common;
  common.judge.device = Device::Cpu;
  common.given = arguments.given();
  arguments.add("-o,--output,--run-dir", flags->run.folder, "Where the tasks go; the same command again resumes")
      .placeholder("DIR");
  arguments.add("--count", options.count, "How many tasks to write").range(1, 1e7).placeholder("N");
  arguments.add("--seed", common.judge.seed, "The same seed gives the same tasks");
  arguments.choice("--size", options.sampler.size, synth::kTaskSizes, "Small verifies quickly; large can be timed");
  arguments.add("--core-ops", flags->core, "How many products, convolutions and attentions a task has; by default 1-3")
      .placeholder("RANGE");
  arguments.add("--supporting-ops", flags->supporting, "How many other operators; by default 2-8").placeholder("RANGE");
  arguments.add("--operators", flags->files, "Files of rows that extend the catalogue").placeholder("FILE");
  arguments.add("--only", flags->only, "Sample only these operators, such as linear,relu,add").placeholder("NAMES");
  arguments.flag("--list-operators", flags->list, "Print the catalogue, and write nothing");
  arguments.add("--exclude-tasks", options.benchmark, "Besides KernelBench, drop whatever matches a task of this set")
      .placeholder("SET");
  arguments.flag("--keep-benchmarks", options.keep_benchmarks, "Keep what matches a task of KernelBench");
  flags->for_model = arguments.flags_declared_by([&] {
    flags->llm.declare(arguments);
    arguments.add("--tries", options.tries, "With --model, how many replies one sample may take")
        .range(1, 100)
        .placeholder("N");
  });
  arguments.add("--timeout", common.judge.timeout_seconds, "The limit for one check")
      .range(0.1, 1e6)
      .placeholder("SECONDS");
  common.declare_memory(arguments);
  arguments.add("-j,--jobs", common.jobs, "How many checks run at once").range(1, 4096);
  arguments.flag("--allow-weak-sandbox", common.allow_weak_sandbox,
                 "Run even if the kernel cannot confine foreign code");
  arguments.flag("--json", common.json, "Print results as JSON");
  return [flags] { return run_synth(*flags); };
}

}  // namespace kettlecorn
