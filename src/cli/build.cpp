#include "pipeline/build.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/run_flags.hpp"

namespace kettlecorn {

std::function<int()> declare_build(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto options = std::make_shared<BuildOptions>();
  arguments
      .add("sources", options->sources,
           "A folder, a .py file, a zip or tar archive, a git URL, gh:OWNER/REPO[@REF], pypi:NAME[==VERSION], or a "
           ".txt or .json list of these")
      .placeholder("SOURCE");
  arguments.add("--synthetic-data-dir", options->synthetic_folder, "A folder of ready-made tasks, one .py each")
      .placeholder("DIR");
  arguments
      .add("--exclude-tasks", options->benchmark,
           "Drop whatever matches a task of a benchmark: a KernelBench checkout, a folder of tasks or a Parquet file")
      .placeholder("SET");
  arguments.add("--limit", options->limit, "Take only the first N classes; 0 takes all")
      .range(0, 1e15)
      .placeholder("N");
  flags->declare(arguments, "Where the dataset and the store go; the same command again resumes", false).required();
  return [=] {
    options->run = flags->options();
    const std::string totals = build_dataset(*options);
    if (flags->common.json) {
      fmt::print("{}", read_file(flags->folder / "summary.json"));
    } else {
      fmt::print("{}wrote {}\n", totals, (flags->folder / "datasets/dataset.parquet").string());
    }
    return 0;
  };
}

}  // namespace kettlecorn
