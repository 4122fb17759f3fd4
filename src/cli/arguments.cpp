#include "cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "util/accident.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/version.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {

Argument& Argument::required() {
  option_->required()->default_str("");
  return *this;
}

Argument& Argument::range(double low, double high) {
  option_->check(CLI::Validator(
      [low, high](const std::string& text) -> std::string {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= low && value <= high ? ""
                                             : fmt::format("{} is not a number from {:g} to {:g}", text, low, high);
      },
      ""));
  return *this;
}

Argument& Argument::placeholder(const std::string& name) {
  option_->type_name(name);
  return *this;
}

bool GivenFlags::has(const std::string& name) const {
  const CLI::Option* option = app_->get_option_no_throw(name);
  return option != nullptr && option->count() > 0;
}

bool GivenFlags::has_any(const FlagNames& names) const {
  return std::ranges::any_of(names, [this](const std::string& name) { return has(name); });
}

std::string GivenFlags::complaint(const FlagNames& names, const std::string& why) const {
  FlagNames given = names;
  std::erase_if(given, [this](const std::string& name) { return !has(name); });
  return join(given, ", ") + (given.size() == 1 ? " has" : " have") + " no effect " + why;
}

void GivenFlags::refuse(const FlagNames& names, const std::string& why) const {
  if (has_any(names)) throw UserError(complaint(names, why));
}

void GivenFlags::remark(const FlagNames& names, const std::string& why) const {
  if (has_any(names)) std::fprintf(stderr, "kettlecorn: %s\n", complaint(names, why).c_str());
}

void Arguments::after_parsing(const std::function<void()>& check) { app_->callback(check); }

void Arguments::describe(const std::string& name, const std::string& help) {
  app_->get_option(name)->description(help);
}

FlagNames Arguments::flags_declared_by(const std::function<void()>& declare) {
  const size_t before = app_->get_options().size();
  declare();
  const std::vector<CLI::Option*> options = app_->get_options();
  FlagNames names;
  for (size_t i = before; i < options.size(); ++i) names.push_back(options[i]->get_name());
  return names;
}

void Arguments::exclude(const FlagNames& names, const std::string& why) {
  for (const std::string& name : names) {
    app_->get_option(name)->group("")->each([flags = given(), names, why](const auto&) { flags.refuse(names, why); });
  }
}

template <class T>
Argument Arguments::add(const std::string& name, T& target, const std::string& help) {
  if constexpr (std::is_same_v<T, std::filesystem::path>) {
    // CLI11 would read a path from a stream, which stops at a space.
    const auto assign = [&target](const std::string& text) { target = text; };
    return Argument(app_->add_option_function<std::string>(name, assign, help)->type_name("PATH"));
  } else {
    CLI::Option* option = app_->add_option(name, target, help);
    if constexpr (std::is_arithmetic_v<T>) option->capture_default_str();
    if constexpr (std::is_same_v<T, std::vector<int>>) option->delimiter(',');
    return Argument(option);
  }
}

template Argument Arguments::add(const std::string&, std::string&, const std::string&);
template Argument Arguments::add(const std::string&, std::filesystem::path&, const std::string&);
template Argument Arguments::add(const std::string&, int&, const std::string&);
template Argument Arguments::add(const std::string&, int64_t&, const std::string&);
template Argument Arguments::add(const std::string&, uint64_t&, const std::string&);
template Argument Arguments::add(const std::string&, double&, const std::string&);
template Argument Arguments::add(const std::string&, std::vector<std::string>&, const std::string&);
template Argument Arguments::add(const std::string&, std::vector<int>&, const std::string&);

void Arguments::flag(const std::string& name, bool& target, const std::string& help, bool value) {
  app_->add_flag_callback(
      name, [&target, value] { target = value; }, help);
}

Argument Arguments::add_choice(const std::string& name, const std::vector<std::string>& choices, size_t initial,
                               const std::string& help, const std::function<void(size_t)>& choose) {
  const auto assign = [choices, choose](const std::string& text) {
    choose(std::ranges::find(choices, text) - choices.begin());
  };
  CLI::Option* option = app_->add_option_function<std::string>(name, assign, help);
  return Argument(option->check(CLI::IsMember(choices))->default_str(choices.at(initial))->type_name(""));
}

Argument Arguments::add_choices(const std::string& name, const std::vector<std::string>& choices,
                                const std::string& help,
                                const std::function<void(const std::vector<size_t>&)>& choose) {
  const auto assign = [choices, choose](const std::vector<std::string>& texts) {
    std::vector<size_t> indices;
    for (size_t index = 0; index < choices.size(); ++index) {
      if (std::ranges::count(texts, choices[index]) > 0) indices.push_back(index);
    }
    choose(indices);
  };
  CLI::Option* option = app_->add_option_function<std::vector<std::string>>(name, assign, help);
  option->delimiter(',')->allow_extra_args(false)->transform(
      [](const std::string& text) { return std::string(trim(text)); });
  return Argument(option->check(CLI::IsMember(choices))->default_str(choices.front())->type_name(""));
}

int run_command_line(std::span<const Command> commands, int argc, const char* const* argv) {
  escape_standard_streams();
  CLI::App app("Training data, scores and rewards for language models that write GPU kernels.", "kettlecorn");
  app.set_version_flag("--version", "kettlecorn " + std::string(version()));
  app.add_flag_callback(
      "--build-id", [] { throw CLI::CallForVersion(build_id(), 0); },
      "Print the digest of this build, which stored results are keyed on, and exit");
  app.require_subcommand(0, 1);
  std::vector<std::pair<CLI::App*, std::function<int()>>> declared;
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    Arguments arguments(subcommand);
    declared.emplace_back(subcommand, command.declare(arguments));
  }
  const auto fail = [](const char* message, int status) {
    std::fprintf(stderr, "kettlecorn: %s\n", message);
    return status;
  };
  try {
    app.parse(argc, argv);
    for (const auto& [subcommand, run] : declared) {
      if (!subcommand->parsed()) continue;
      const int status = run();
      if (std::fflush(stdout) != 0 && errno != EPIPE) throw_errno("cannot write the output");
      return status;
    }
    std::fputs(app.help().c_str(), stderr);
    return 2;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail((std::string(error.what()) + " (see --help)").c_str(), 2);
  } catch (const UserError& error) {
    return fail(error.what(), is_disk_full(error.what()) ? 3 : 2);
  } catch (const std::exception& error) {
    return fail(error.what(), 3);
  }
}

}  // namespace kettlecorn
