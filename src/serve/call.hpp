// What the Service's own files share.
#pragma once

#include "serve/service.hpp"
#include "util/json.hpp"

namespace kettlecorn::env {

// A request over HTTP, or a message on a WebSocket.
struct Service::Call {
  Caller caller;
  // `type` is that of a WebSocket's reply.
  std::function<void(const char* type, const Json& data)> send;
  std::function<void(const Refusal&)> refuse;
};

struct Service::Route {
  std::string_view method;
  std::string path;
  const char* summary;
  void (Service::*serve)(const Call&, const Json&);  // null where it is answered before its body is read as an object
};

}  // namespace kettlecorn::env
