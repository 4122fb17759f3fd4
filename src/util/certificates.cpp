#include "util/certificates.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "util/files.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kVariables = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
constexpr std::array kSystemFiles = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, Red Hat, Amazon Linux
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",
};

const char* value_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

const char* trusted_path() {
  if (const auto* named = std::ranges::find_if(kVariables, value_of); named != kVariables.end()) {
    return value_of(*named);
  }
  const auto* found = std::ranges::find_if(kSystemFiles, is_plain_file);
  return found != kSystemFiles.end() ? *found : nullptr;
}

}  // namespace

void set_trusted_certificates(CURL* curl) {
  const char* file = trusted_path();
  const char* folder = value_of("SSL_CERT_DIR");
  if (file != nullptr && is_folder(file)) folder = std::exchange(file, nullptr);
  // A null file takes the place of the compiled-in one, whose absence would fail every connection.
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) curl_easy_setopt(curl, option, file);
  if (folder == nullptr) return;
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) curl_easy_setopt(curl, option, folder);
}

}  // namespace kettlecorn
