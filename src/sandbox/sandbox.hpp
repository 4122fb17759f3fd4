#pragma once

#include <string>
#include <vector>

namespace kettlecorn {

// What a confined process may touch. It has no network.
struct SandboxPolicy {
  std::vector<std::string> readable;  // beside the system's own folders
  std::vector<std::string> writable;
  bool gpu = false;
};

// Each layer confines the calling process, which must have one thread, and its descendants. It returns false where the
// kernel does not offer it.

// New user, network, IPC and mount namespaces.
bool enter_namespaces();
// Makes every mount read-only but the writable folders. Needs the namespaces.
bool mount_read_only(const SandboxPolicy& policy);
// Allows only the listed files.
bool restrict_files(const SandboxPolicy& policy);
// Whether restrict_files() also keeps signals inside the sandbox.
bool landlock_scopes_signals();
// Forbids sockets, debugging other processes and leaving the process group.
bool restrict_system_calls(bool signals_are_scoped);

}  // namespace kettlecorn
