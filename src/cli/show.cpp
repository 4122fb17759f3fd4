#include "report/show.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "report/report.hpp"
#include "util/console.hpp"

namespace kettlecorn {

std::function<int()> declare_show(Arguments& arguments) {
  struct Flags : ShowOptions {
    fs::path folder;
    std::string kind;
  };
  const auto flags = std::make_shared<Flags>();
  arguments.add("folder", flags->folder, "The run folder of a build, an eval or an audit")
      .required()
      .placeholder("DIR");
  arguments
      .add("name", flags->name,
           "A class's name, or a row's uuid or id; for an eval or an audit, a task's name or number")
      .required()
      .placeholder("NAME");
  arguments.add("--in", flags->within, "Take only the matches whose source, file or sample has this text")
      .placeholder("TEXT");
  arguments.add("--nth", flags->nth, "Take only the Nth match, counting from 1; 0 takes all")
      .range(0, 1e15)
      .placeholder("N");
  arguments.flag("--task", flags->task, "Print the task's code");
  arguments.flag("--candidate", flags->candidate, "Print the candidate's code: a pair's Triton side, or an answer");
  arguments.flag("--json", flags->json, "Print one line of JSON for each match");
  arguments.add("--of", flags->kind, "Which run, if the folder holds several").placeholder("build|eval|audit");
  return [=] {
    flags->to_terminal = ::isatty(STDOUT_FILENO) != 0;
    StoreSnapshot store(flags->folder);
    const std::string text = show(store, choose_run(store, flags->kind), *flags);
    !flags->json && (flags->task || flags->candidate) ? print_verbatim(text) : fmt::print("{}", text);
    return 0;
  };
}

}  // namespace kettlecorn
