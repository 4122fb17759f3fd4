#pragma once

#include <curl/curl.h>

namespace kettlecorn {

// For servers and HTTPS proxies: the file or folder that the environment names, or else the system's file. The wheel's
// libcurl knows only where Debian keeps it.
void set_trusted_certificates(CURL* curl);

}  // namespace kettlecorn
