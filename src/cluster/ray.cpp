#include "cluster/ray.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/assignment.hpp"
#include "cluster/collected_shards.hpp"
#include "cluster/ray_link.hpp"
#include "cluster/shard_scheduler.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/version.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kShardsPerNode = 4;
constexpr double kQuietSeconds = 60;

struct Node {
  std::string name;
  int cores = 0;
  int gpus = 0;
};
using Nodes = std::map<std::string, Node>;  // by Ray's id

Nodes usable_nodes(const Json& event, Device device) {
  Nodes nodes;
  for (const Json& json : event.at("nodes")) {
    const Node node = {json.at("name"), json.at("cores"), device == Device::Cpu ? 0 : json.at("gpus").get<int>()};
    if (node.cores > 0 && (node.gpus > 0 || device != Device::Cuda)) nodes[json.at("id")] = node;
  }
  return nodes;
}

std::vector<std::string> own_arguments() {
  const std::string line = read_file("/proc/self/cmdline");
  const std::vector<std::string_view> words = split(line, '\0');
  return {words.begin() + 1, words.end() - 1};
}

class Dispatcher {
 public:
  Dispatcher(RayLink& link, Run& run, CollectedShards& collected, Device device)
      : link_(&link), run_(&run), collected_(&collected), device_(device), scheduler_(waiting_shards()) {}

  void run(Nodes nodes) {
    update_nodes(std::move(nodes));
    while (!scheduler_.over()) {
      if (const auto event = link_->receive()) handle(*event);
      while (const auto placement = scheduler_.next()) start(*placement);
      watch_idleness();
    }
    if (scheduler_.given_up() == 0) return;
    throw InternalError(fmt::format("{} failed {} times, and the same command tries again. The last failure: {}",
                                    format_count(scheduler_.given_up(), "shard"), ShardScheduler::kTriesOfShard,
                                    failure_));
  }

 private:
  std::deque<int64_t> waiting_shards() {
    status_.expect(collected_->count());
    std::deque<int64_t> shards;
    for (int64_t shard = 0; shard < collected_->count(); ++shard) {
      collected_->has(shard) ? status_.advance(true, true) : shards.push_back(shard);
    }
    return shards;
  }

  void update_nodes(Nodes nodes) {
    alive_ = std::move(nodes);
    for (const auto& [id, node] : alive_) {
      if (known_.emplace(id, node).second) reserve(id);
    }
  }

  void reserve(const std::string& id) {
    link_->send({{"order", "reserve"}, {"node", id}, {"cores", known_[id].cores}, {"gpus", known_[id].gpus}});
  }

  void start(const ShardScheduler::Placement& placement) {
    const Node& node = known_[placement.node];
    const Assignment assignment = {.shard = {placement.shard, collected_->count()},
                                   .device = node.gpus > 0 ? Device::Cuda : Device::Cpu,
                                   .cores = node.cores,
                                   .seed = run_->judge().options().seed};
    link_->send({{"order", "run"},
                 {"node", placement.node},
                 {"assignment", assignment_to_json(assignment)},
                 {"folder", collected_->folder(placement.shard).string()}});
  }

  void report_failure(const std::string& id, const std::string& message, bool users_fault) {
    const auto shard = scheduler_.shard_on(id);
    failure_ = fmt::format("{}{}: {}", shard ? fmt::format("shard {} on ", *shard) : "", known_[id].name, message);
    users_fault_ = users_fault;
    status_.note(failure_);
  }

  void on_ready(const std::string& id, const Json& event) {
    const Versions& ours = run_->jobs().versions();
    for (const auto& [name, wanted] : {std::pair{"kettlecorn", std::string(version())},
                                       {"build", build_id()},
                                       {"torch", ours.torch},
                                       {"triton", ours.triton}}) {
      const std::string found = event.at("versions").at(name);
      if (found == wanted) continue;
      report_failure(
          id, fmt::format("it has {} {}, and this machine {}", name, found.empty() ? "missing" : found, wanted), true);
      scheduler_.retire(id);
      return;
    }
    std::set<int64_t> unfinished;
    for (const std::string name : event.at("begun")) {
      const int64_t shard = parse_integer(name.substr(0, name.find('-'))).value_or(-1);
      if (Shard{shard, collected_->count()}.name() == name) unfinished.insert(shard);
    }
    scheduler_.ready(id, std::move(unfinished));
  }

  void handle(const Json& event) {
    const std::string kind = event.at("event");
    const std::string id = event.value("node", "");
    if (kind == "error") throw InternalError(event.at("message").get<std::string>() + "; the same command resumes");
    if (kind == "nodes") update_nodes(usable_nodes(event, device_));
    if (kind == "ready") on_ready(id, event);
    // Shards that share a source each print the same notes about it.
    if (kind == "note" && noted_.insert(hash64(event.at("message").dump())).second) {
      status_.note(event.at("message").get<std::string>());
    }
    if (kind == "done") {
      collected_->add(scheduler_.shard_on(id).value_or(-1));
      scheduler_.succeeded(id);
      status_.advance(true, false);
    }
    if (kind == "failed") {
      report_failure(id, event.at("message"), event.at("status") == 2);
      scheduler_.failed(id);
    }
    if (kind == "lost") {
      report_failure(id, "lost: " + event.at("message").get<std::string>(), false);
      scheduler_.lost(id);
      if (event.at("alive") && !scheduler_.is_retired(id)) reserve(id);
    }
  }

  void watch_idleness() {
    if (scheduler_.running() > 0 || scheduler_.over()) {
      idle_ = {};
      return;
    }
    const auto retired = [&](const auto& entry) { return scheduler_.is_retired(entry.first); };
    if (!alive_.empty() && std::ranges::all_of(alive_, retired)) {
      if (users_fault_) throw UserError("no node can do the work: " + failure_);
      throw InternalError("no node can do the work: " + failure_);
    }
    if (idle_.seconds() < kQuietSeconds) return;
    status_.note(alive_.empty() ? "waiting for a node to join" : "waiting for a node whose cores are all free");
    idle_ = {};
  }

  RayLink* link_;
  Run* run_;
  CollectedShards* collected_;
  Device device_;
  StatusLine status_{"shards", "collected"};
  ShardScheduler scheduler_;
  Nodes alive_;
  Nodes known_;
  std::set<uint64_t> noted_;
  std::string failure_;
  bool users_fault_ = false;
  Stopwatch idle_;
};

Json connect(RayLink& link, const std::string& address) {
  link.send({{"address", address}});
  std::optional<Json> event;
  while (!event) event = link.receive();
  if (event->at("event") == "error") throw UserError(event->at("message"));
  return *event;
}

CollectedShards collect_shards(const RayJob& job, Run& run) {
  RayLink link(job.run.workers, run.store().scratch() / "ray.log");
  const Json cluster = connect(link, job.address);
  Device device = job.run.judge.device;
  if (device == Device::Auto && (job.kind == RunKind::Eval || job.kind == RunKind::Trajectories)) {
    device = usable_nodes(cluster, Device::Cuda).empty() ? Device::Cpu : Device::Cuda;
  }
  const Nodes nodes = usable_nodes(cluster, device);
  if (nodes.empty()) {
    throw UserError(fmt::format("no node of {} offers {}", job.address, device == Device::Cuda ? "a GPU" : "a core"));
  }

  std::vector<fs::path> inputs = job.inputs;
  for (const Source& source : job.sources) {
    if (source.kind == Source::Kind::Path || source.kind == Source::Kind::Tasks) inputs.emplace_back(source.location);
  }
  const Json command = {{"arguments", own_arguments()},
                        {"directory", fs::current_path().string()},
                        {"sources", sources_to_json(job.sources)}};
  // A head that has been restarted may have another address.
  const std::string identity = hash_hex({replace_all(dump_json(command), job.address, ""), dump_json(run.describe()),
                                         kDevices.of(device), stamp_files(inputs)});
  CollectedShards collected(run.store(), identity, job.shards, kShardsPerNode * std::ssize(nodes));
  link.send({{"order", "command"}, {"name", collected.name()}, {"command", command}});
  Dispatcher(link, run, collected, device).run(nodes);
  return collected;
}

}  // namespace

void run_on_ray(const RayJob& job, const std::function<void(const Parts&, Run&)>& merge) {
  RunOptions here = job.run;
  here.judge.device = Device::Cpu;  // nothing is judged on this machine
  Run run(here);
  CollectedShards collected = collect_shards(job, run);
  std::vector<fs::path> folders;
  folders.reserve(collected.count());
  for (int64_t shard = 0; shard < collected.count(); ++shard) folders.push_back(collected.folder(shard));
  try {
    merge(find_parts(folders, false), run);
  } catch (const UserError&) {
    collected.close();  // if the shards disagree, only running them again can help
    throw;
  }
  collected.close();
}

}  // namespace kettlecorn
