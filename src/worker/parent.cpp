#include "worker/parent.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <set>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "worker/process_group.hpp"

namespace kettlecorn {
namespace {

// Imports the package from the given folder without leaving that folder on the path.
constexpr const char* kBootstrap =
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import kettlecorn; del sys.path[0]; "
    "from kettlecorn.worker.parent import main; main()";

// A worker can read its parent's memory, so the parent gets no variable but these.
constexpr std::array kInherited = {"PATH",
                                   "HOME",
                                   "LD_LIBRARY_PATH",
                                   "PYTHONPATH",
                                   "PYTHONHOME",
                                   "PYTHONUSERBASE",
                                   "CC",
                                   "CXX",
                                   "CUDA_HOME",
                                   "CUDA_PATH",
                                   "TRITON_PTXAS_PATH",
                                   "TRITON_LIBCUDA_PATH",
                                   "OPENBLAS_CORETYPE",
                                   "OPENBLAS_L2_SIZE"};

// A page fault costs more than most arithmetic on the page, so tensors' memory is kept, and is taken in huge pages.
constexpr const char* kMallocSettings =
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=134217728";

Environment parent_environment(const fs::path& folder) {
  Environment environment = current_environment();
  std::erase_if(environment, [](const auto& entry) { return std::ranges::count(kInherited, entry.first) == 0; });
  environment.insert({{"LANG", "C.UTF-8"},
                      {"TMPDIR", folder},
                      {"GLIBC_TUNABLES", kMallocSettings},
                      {"PYTHONHASHSEED", "0"},
                      {"SYMPY_CACHE_SIZE", "None"},  // unbounded: lowering asks the same of it again and again
                      {"OMP_NUM_THREADS", "1"},
                      {"MKL_NUM_THREADS", "1"},
                      {"OPENBLAS_NUM_THREADS", "1"},
                      {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                      {"HF_HUB_OFFLINE", "1"},  // or `from_pretrained` retries for minutes without a network
                      {"CUDA_VISIBLE_DEVICES", ""},
                      // Otherwise asking for the GPU count initialises CUDA, which breaks it in every fork.
                      {"PYTORCH_NVML_BASED_CUDA_CHECK", "1"}});
  return environment;
}

struct LateImports {
  std::mutex mutex;
  std::set<std::string> modules;
};

LateImports& late_imports() {
  static LateImports imports;
  return imports;
}

}  // namespace

void import_in_parents(const std::string& module) {
  const std::scoped_lock lock(late_imports().mutex);
  late_imports().modules.insert(module);
}

Parent::Parent(const WorkerSettings& settings, const std::vector<std::string>& modules) : channel_(their_end_) {
  const Fd log(::open((folder() / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!log) throw_errno("cannot write in " + folder().string());
  std::vector<std::string> command = {
      settings.python, "-P", "-c", kBootstrap, fs::absolute(settings.package).parent_path(), folder()};
  command.insert(command.end(), modules.begin(), modules.end());
  pid_ = start_process(command, parent_environment(folder()), {log.get(), log.get(), their_end_.get()});
  their_end_.close();
}

Parent::~Parent() {
  // Its workers have gone, since each holds this object, and it may still be importing.
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Parent::alive() const { return is_alive(pid_) && is_present(folder()); }

Json Parent::request(const Json& message, std::vector<int> descriptors) {
  const std::lock_guard lock(mutex_);
  channel_.send(dump_json(message), std::move(descriptors));
  do {
    if (const auto reply = channel_.take()) return parse_json(reply->text).value();
    pollfd polled{channel_.fd(), channel_.events(), 0};
    ::poll(&polled, 1, -1);
  } while (channel_.pump());
  std::string log;
  std::getline(std::ifstream(folder() / "log"), log, '\0');
  const auto lines = split_lines(trim(log));
  throw InternalError("the Python process that starts workers has ended" +
                      (lines.empty() ? "" : ": " + shorten(lines.back(), 500)) + " (try `kettlecorn doctor`)");
}

void Parent::preload(const std::string& module) {
  const std::scoped_lock lock(late_imports().mutex);
  imports_.insert(module);
}

pid_t Parent::fork(const Json& setup, int channel, int log) {
  std::unique_lock lock(late_imports().mutex);
  imports_.insert(late_imports().modules.begin(), late_imports().modules.end());
  const Json message = {{"fork", setup}, {"imports", imports_}};
  lock.unlock();
  return request(message, {channel, log});
}

int Parent::reap(pid_t worker) { return request({{"reap", worker}}, {}); }

}  // namespace kettlecorn
