#include "sources/git.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "mine/reader.hpp"
#include "sources/licence.hpp"
#include "sources/limits.hpp"
#include "util/accident.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/http.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kSha1Digits = 40;
// No larger file is mined, or read as a task.
constexpr uintmax_t kLargestCompared = 16 << 20;

ProcessResult run_git(const fs::path& folder, const Words& arguments) {
  Environment environment = current_environment();
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}) {
    environment.erase(name);  // set when we are started from a hook
  }
  environment["GIT_TERMINAL_PROMPT"] = "0";
  environment["GIT_NO_LAZY_FETCH"] = "1";
  environment["LC_ALL"] = "C";
  environment.emplace("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
  environment.emplace("GIT_HTTP_LOW_SPEED_LIMIT", "1");
  environment.emplace("GIT_HTTP_LOW_SPEED_TIME", "60");

  Words command = {"git",       "-C", folder.string(),       "-c", "fetch.unpackLimit=1", "-c",
                   "gc.auto=0", "-c", "core.fsmonitor=false"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run_limited(command, environment);
}

std::string explain(const ProcessResult& result, const std::string& url) {
  if (result.timed_out) return "git took longer than the limit of " + format_duration(kMaxFetchSeconds);
  if (result.status == 128 + SIGXFSZ || contains(result.err, fmt::format("died of signal {}", SIGXFSZ))) {
    return "the repository is larger than the limit of " + format_bytes(SourceLimits{}.archive_bytes);
  }
  if (contains(result.err, "could not read Username")) return "no such repository, or it is private";
  if (is_disk_full(result.err)) return "git: the disk is full";
  const std::string text = replace_all(result.err, url, without_credentials(url));
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("fatal: ")) return "git: " + std::string(line.substr(7));
  }
  return "git: " + one_line(text);
}

std::string checked(const ProcessResult& result, const std::string& url) {
  if (result.status == 0) return std::string(trim(result.out));
  throw UserError(explain(result, url));
}

// `owner/repo`, and the page of the commit where the host's layout is known.
Provenance describe_remote(const std::string& remote, const std::string& sha) {
  std::string url = without_credentials(remote);
  while (url.ends_with('/')) url.pop_back();
  if (url.ends_with("/.git")) url.resize(url.size() - 5);
  if (url.ends_with(".git")) url.resize(url.size() - 4);
  const size_t scheme = url.find("://");
  const size_t path = scheme == std::string::npos ? url.find(':') : url.find('/', scheme + 3);
  if (path == std::string::npos || url.starts_with("file://") || url.starts_with('/')) {
    return {.repo_name = fs::path(url).filename().string(), .sha = sha};
  }
  const size_t host_start = scheme == std::string::npos ? url.find('@') + 1 : scheme + 3;
  const std::string host = url.substr(host_start, path - host_start);
  const std::string name = url.substr(path + 1);
  const bool known = host == "github.com" || host == "gitlab.com" || host == "huggingface.co";
  return {.repo_name = name,
          .sha = sha,
          .repo_link = known ? fmt::format("https://{}/{}/tree/{}", host, name, sha) : without_credentials(remote)};
}

bool may_be_commit(const std::string& ref) {
  return ref.size() >= 4 && ref.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
}

// Git may have changed the line ends when it checked the file out.
bool is_blob(const fs::path& file, std::string_view id) {
  const auto matches = [&](const std::string& text) {
    const std::string object = fmt::format("blob {}{}{}", text.size(), '\0', text);
    return (id.size() == kSha1Digits ? sha1_of(object) : sha256_of(object)) == id;
  };
  const std::string text = read_file(file);
  return matches(text) || matches(replace_all(text, "\r\n", "\n"));
}

// Whether code or a licence is new or changed there, or a tracked document or setting is changed. `git status` would
// run the filters that the checkout's configuration names.
bool is_edited(const fs::path& folder, const std::string& name) {
  static const std::set<fs::path> evidence = {".md", ".yaml", ".yml", ".json"};
  std::map<fs::path, std::string_view> blobs;
  std::vector<fs::path> submodules;
  const std::string listing = run_git(folder, {"ls-tree", "-r", "-z", "HEAD", "--", name}).out;
  for (const std::string_view entry : split(listing, '\0')) {  // MODE TYPE ID, a tab, and the path
    const size_t tab = entry.find('\t');
    if (tab == std::string::npos) continue;
    const std::vector<std::string_view> fields = split(entry.substr(0, tab), ' ');
    const fs::path path = folder / entry.substr(tab + 1);
    if (fields.at(1) == "blob") {
      blobs[path] = fields.at(2);
    } else if (const auto inner = fs::exists(path / ".git") ? find_checkout(path) : std::nullopt) {
      if (inner->provenance.sha != fields.at(2)) return true;
      submodules.push_back(path);
    }
  }
  const auto differs = [&](const fs::path& file) {
    const auto holds_it = [&](const fs::path& inner) { return file.native().starts_with(inner.native() + '/'); };
    if (std::ranges::any_of(submodules, holds_it) || ::access(file.c_str(), R_OK) != 0) return false;
    const bool is_copied = file.extension() == ".py" || states_licence(file);
    const auto blob = blobs.find(file);
    if (blob == blobs.end()) return is_copied;
    const bool is_read = (is_copied || evidence.contains(file.extension())) && fs::file_size(file) <= kLargestCompared;
    return is_read && !is_blob(file, blob->second);
  };
  return std::ranges::any_of(name == "." ? mine::list_repository(folder) : std::vector{folder / name}, differs);
}

}  // namespace

Provenance download_commit(const Source& source, const fs::path& file) {
  if (!find_program("git")) throw UserError("git is not installed");
  const std::string& url = source.location;
  const TempDir bare(file.parent_path());
  const auto git = [&](const Words& arguments) { return run_git(bare.path(), arguments); };
  checked(git({"init", "--quiet", "--bare", "--template="}), url);

  std::string commit = "FETCH_HEAD";
  const std::string ref = source.version.empty() ? "HEAD" : source.version;
  ProcessResult fetched = git({"fetch", "--quiet", "--no-tags", "--depth=1", "--", url, ref});
  if (contains(fetched.err, "does not support shallow"))
    fetched = git({"fetch", "--quiet", "--no-tags", "--", url, ref});
  if (fetched.status != 0 && !fetched.timed_out && may_be_commit(ref)) {
    // An abbreviated hash, or a server that gives out only its branches and tags.
    fetched = git({"fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/fetched/*"});
    commit = ref;
  }
  checked(fetched, url);
  const ProcessResult resolved = git({"rev-parse", "--verify", "--quiet", commit + "^{commit}"});
  if (resolved.status != 0) throw UserError(fmt::format("the repository has no commit '{}'", ref));
  const std::string sha(trim(resolved.out));

  write_file(bare.path() / "info/attributes", "* -export-ignore -export-subst -filter -text -ident\n");
  checked(git({"archive", "--format=tar", "--output", fs::absolute(file).string(), sha}), url);
  Provenance provenance = describe_remote(url, sha);
  if (source.github_name.empty()) return provenance;
  provenance.repo_name = source.github_name;
  if (url.starts_with("http")) provenance.repo_link = fmt::format("{}/tree/{}", without_credentials(url), sha);
  return provenance;
}

std::optional<Checkout> find_checkout(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  const fs::path folder = is_folder ? path : path.parent_path();
  const std::string name = is_folder ? "." : path.filename().string();
  if (!find_program("git") || run_git(folder, {"ls-tree", "--name-only", "HEAD", "--", name}).out.empty()) {
    return std::nullopt;
  }
  const auto ask = [&](const Words& arguments) { return std::string(trim(run_git(folder, arguments).out)); };
  const std::string root = ask({"rev-parse", "--show-toplevel"});
  const std::string remote = ask({"config", "--get", "remote.origin.url"});
  if (root.empty()) return std::nullopt;
  Provenance provenance = describe_remote(remote, ask({"rev-parse", "HEAD"}));
  if (provenance.repo_link.empty()) provenance.repo_name = fs::path(root).filename().string();
  if (is_edited(folder, name)) {
    provenance.repo_link = replace_all(provenance.repo_link, "/tree/" + provenance.sha, "");
    provenance.sha += "-dirty";
  }
  return Checkout{root, provenance};
}

}  // namespace kettlecorn
