// Writes one shard of a build with generated rows, as `build` would leave it, for large_dataset.py.
//
// Arguments: the folder, the whole build's classes, the shard's id, and the number of shards. Of every ten classes, one
// has an earlier one's graph and one nearly its text. All texts are also alike in a way that fills the search's
// buckets.
#include <fmt/core.h>

#include <random>

#include "dataset/ledger.hpp"
#include "dataset/sketch.hpp"
#include "run/run.hpp"
#include "run/shard_log.hpp"
#include "store/batch.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kClassesPerSource = 20;
constexpr size_t kCommonValues = 32;

std::string task_text(int64_t number) {
  return fmt::format(
      "import torch\nfrom torch import nn\n\n\nclass Net{0}(nn.Module):\n    def __init__(self, dim):\n"
      "        super().__init__()\n        self.layer = nn.Linear(dim, dim)\n\n    def forward(self, x):\n"
      "        return self.layer(x).relu() * {0}\n\n\ndef get_inputs():\n    return [torch.rand(4, 16)]\n\n\n"
      "def get_init_inputs():\n    return [16]\n",
      number);
}

// About 5 KB.
std::string kernel_text(int64_t number) {
  std::mt19937_64 random(number);
  std::string text =
      "import torch\nimport triton\nimport triton.language as tl\n\n\n@triton.jit\ndef kernel(ptr, x):\n";
  for (int line = 0; line < 60; ++line) {
    text += fmt::format("    tmp{} = tl.load(ptr + {} * x + {}, x < {}, eviction_policy='evict_last')\n", line,
                        random() % 64, random() % 4096, random() % 512);
  }
  return text + fmt::format("\n\nclass Net{}New(torch.nn.Module):\n    pass\n", number);
}

Json signature(int64_t number) {
  const int64_t earlier = number / 20 * 10;
  std::mt19937_64 random(number % 10 == 2 ? earlier : number);
  Sketch text{};
  for (size_t i = kCommonValues; i < text.size(); ++i) text[i] = static_cast<uint16_t>(random());
  if (number % 10 == 2) ++text.back();
  const int64_t graph = 1 + (number % 10 == 1 ? earlier : number);
  return {{"detailed", graph}, {"outline", graph}, {"operators", 1}, {"text", text}};
}

ClassRecord store_class(Jobs& jobs, int64_t number) {
  const std::string name = fmt::format("Net{}", number);
  const std::string task = task_text(number);
  const std::string kernel = kernel_text(number);
  const auto result = [](const Json& value) { return [value] { return JobResult{dump_json(value)}; }; };
  jobs.run({"features", name, task}, result(signature(number)));
  const Json pair = {{"triton_code", kernel}, {"original_triton_code", kernel}, {"ops", {"aten.addmm"}}};
  return {.number = number,
          .source = number / kClassesPerSource,
          .name = name,
          .path = "models.py",
          .licenses = {"MIT"},
          .id = hash_hex({name, task}),
          .task_key = jobs.run({"mine", name}, result({{"entry_point", name}, {"python_code", task}})).key,
          .pair_key = jobs.run({"compile", name}, result(pair)).key,
          .verified_on = "cpu",
          .pure = true};
}

void write_shard(const fs::path& folder, int64_t classes, Shard shard) {
  const RunOptions options = {folder, WorkerSettings::from_environment(), {.device = Device::Cpu}};
  Run run(options);
  ShardLog log(run.store(), RunKind::Build, shard);
  Ledger ledger(run.store());
  Batch batch(run.store().database());
  for (int64_t source = shard.id; source < classes / kClassesPerSource; source += shard.count) {
    const std::string name = fmt::format("owner/repo{}", source);
    ledger.add(SourceRecord{.number = source, .label = "gh:" + name, .repo_name = name});
    log.add({source, source * kClassesPerSource, kClassesPerSource, name});
    for (int64_t i = 0; i < kClassesPerSource; ++i) {
      ledger.add(store_class(run.jobs(), source * kClassesPerSource + i));
      batch.count();
    }
  }
  batch.finish();
  Json settings = run.describe();
  settings["exclude_tasks"] = nullptr;
  settings["keep_benchmarks"] = false;
  log.finish("generated", options.judge, settings);
}

}  // namespace
}  // namespace kettlecorn

int main(int count, char** arguments) {
  if (count != 5) return 2;
  const auto number = [&](int place) { return std::strtoll(arguments[place], nullptr, 10); };
  kettlecorn::write_shard(arguments[1], number(2), {number(3), number(4)});
}
