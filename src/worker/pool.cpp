#include "worker/pool.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/json.hpp"
#include "worker/parent.hpp"

namespace kettlecorn {
namespace {

Json absolute_paths(const std::vector<fs::path>& paths) {
  Json list = Json::array();
  for (const fs::path& path : paths) list.push_back(fs::absolute(path).string());
  return list;
}

}  // namespace

std::string sandbox_gap(const std::vector<std::string>& layers) {
  const auto has = [&](const char* layer) { return std::ranges::count(layers, layer) > 0; };
  if (!has("seccomp")) return "seccomp is not available, so sockets and stray processes cannot be stopped";
  if (!has("landlock") && !has("mounts")) {
    return "neither Landlock nor user namespaces are available, so files cannot be protected";
  }
  return "";
}

Pool::Pool(WorkerSettings settings, std::vector<std::string> modules)
    : settings_(std::move(settings)), modules_(std::move(modules)) {}

std::shared_ptr<Parent> Pool::parent() {
  const std::lock_guard lock(mutex_);
  if (!parent_ || !parent_->alive()) parent_ = std::make_shared<Parent>(settings_, modules_);
  return parent_;
}

void Pool::start() { parent(); }

void Pool::preload(const std::string& module) { parent()->preload(module); }

TempDir Pool::make_folder() { return TempDir(parent()->folder(), "g"); }

Worker Pool::spawn(const SpawnOptions& options) {
  Json sandbox = {{"readable", absolute_paths(options.readable)},
                  {"writable", absolute_paths(options.writable)},
                  {"gpu", !options.gpu.empty()},
                  {"skip", settings_.skipped_layers}};
  if (!options.group.empty()) {
    sandbox["writable"].push_back(options.group.string());
    sandbox.update({{"group", options.group.string()}, {"leader", options.leader ? options.leader->pid() : 0}});
  }
  Worker worker(parent(), {{"sandbox", sandbox}, {"gpu", options.gpu}},
                options.memory_bytes != 0 ? options.memory_bytes : settings_.memory_bytes);
  std::string gap = sandbox_gap(worker.sandbox_layers());
  if (!options.group.empty() && std::ranges::count(worker.sandbox_layers(), "mounts") == 0) {
    gap = "the ranks of a multi-rank task need sockets, and without user namespaces those would reach the network";
  }
  if (!gap.empty() && !settings_.allow_weak_sandbox) {
    throw UserError("cannot sandbox foreign code: " + gap + ". On a disposable machine, pass --allow-weak-sandbox");
  }
  return worker;
}

}  // namespace kettlecorn
