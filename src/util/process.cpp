#include "util/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers = transformed(strings, [](std::string& text) { return text.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* search = std::getenv("PATH");
  for (const std::string_view folder : split(search != nullptr ? search : "", ':')) {
    auto path = std::filesystem::path(folder) / name;
    if (!folder.empty() && ::access(path.c_str(), X_OK) == 0 && !is_directory(path)) return path;
  }
  return std::nullopt;
}

pid_t start_process(const std::vector<std::string>& command, const Environment& environment,
                    const std::vector<int>& descriptors) {
  const int first_free = static_cast<int>(descriptors.size()) + 1;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<Fd> copies;  // above the targets, so that placing one cannot overwrite another
  for (const int fd : descriptors) {
    copies.emplace_back(::fcntl(fd, F_DUPFD_CLOEXEC, first_free));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), static_cast<int>(copies.size()));
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, first_free);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = command;
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(std::string(name).append("=").append(value));
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, command.at(0).c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                   pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) throw UserError(command[0] + " is not installed");
  errno = error;
  if (error != 0) throw_errno("cannot start " + command[0]);
  return pid;
}

ProcessResult run_process(const std::vector<std::string>& command, double timeout_seconds,
                          const Environment& environment) {
  std::array<Fd, 2> readers;
  std::array<Fd, 2> writers;
  for (size_t i = 0; i < 2; ++i) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    readers[i] = Fd(ends[0]);
    writers[i] = Fd(ends[1]);
  }
  const pid_t pid = start_process(command, environment, {writers[0].get(), writers[1].get()});
  writers = {};

  ProcessResult result;
  const Stopwatch watch;
  std::array<char, 1 << 14> chunk{};
  while ((readers[0] || readers[1]) && !result.timed_out) {
    std::array<pollfd, 2> polled{{{readers[0].get(), POLLIN, 0}, {readers[1].get(), POLLIN, 0}}};
    ::poll(polled.data(), polled.size(), 100);
    for (size_t i = 0; i < 2; ++i) {
      if (polled[i].revents == 0) continue;
      const ssize_t count = ::read(readers[i].get(), chunk.data(), chunk.size());
      if (count > 0) (i == 0 ? result.out : result.err).append(chunk.data(), count);
      if (count == 0) readers[i].close();
    }
    result.timed_out = watch.seconds() > timeout_seconds;
  }
  if (result.timed_out) ::kill(-pid, SIGKILL);
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace kettlecorn
