#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <thread>

#include "util/error.hpp"
#include "worker/admission.hpp"
#include "worker/call.hpp"
#include "worker/gpus.hpp"
#include "worker/pool.hpp"
#include "worker/process_group.hpp"

namespace kettlecorn {
namespace {

using testing::HasSubstr;
using Kind = Failure::Kind;

struct Script {
  std::string code;
  KC_FIELDS(code)
};
const WorkerCall<Script, Json> kRun("script.run");
const WorkerCall<Script, std::vector<Script>> kRunForScripts("script.run");

// A copy of the package with one more worker module, which runs a test's Python text.
class WorkerTest : public testing::Test {
 protected:
  void SetUp() override {
    const fs::path package = folder_.path() / "kettlecorn";
    fs::create_directories(package / "worker");
    for (const char* file : {"__init__.py", "native.py", "worker/__init__.py", "worker/parent.py", "worker/serve.py",
                             "worker/channel.py", "worker/calls.py", "worker/huge_pages.py"}) {
      fs::copy_file(settings_.package / file, package / file);
    }
    fs::copy(settings_.package / "lib", package / "lib");
    write_file(package / "worker" / "script.py",
               "import os, socket, subprocess, sys, time\n"
               "from kettlecorn.worker import serve\n"
               "def run(code, **names):\n"
               "    exec(code, globals(), names)\n"
               "    return names.get('result')\n");
    settings_.package = package;
    settings_.memory_bytes = 200 << 20;
  }

  Worker spawn(const SpawnOptions& options = {}) { return Pool(settings_, {"script"}).spawn(options); }
  static Reply run(Worker& worker, const std::string& code, double seconds = 60, const CallExtras& extras = {}) {
    return worker.call(kRun, {code}, seconds, extras);
  }
  Failure failure_of(const std::string& code, double seconds = 60) {
    Worker worker = spawn();
    return run(worker, code, seconds).failure.value();
  }

  TempDir folder_;
  TempDir outside_;
  WorkerSettings settings_ = WorkerSettings::from_environment();
};

TEST_F(WorkerTest, ReturnsValuesThatJsonLacks) {
  Worker worker = spawn();
  const Reply reply = run(worker, "print('noise'); result = [float('-inf'), '\\ud800é', 'x' * 3_000_000]");
  EXPECT_EQ(json_number(reply.value()[0]), -INFINITY);
  EXPECT_EQ(reply.value()[1], "?é");
  EXPECT_EQ(reply.value()[2].get<std::string>().size(), 3'000'000);
}

TEST_F(WorkerTest, SurvivesAnException) {
  Worker worker = spawn();
  const Failure failure = run(worker, "\nraise KeyError('k')").failure.value();
  EXPECT_EQ(failure.describe(), "KeyError: 'k'");
  EXPECT_EQ(failure.frames.back().line, 2);
  EXPECT_EQ(run(worker, "result = 1").value(), 1);
}

TEST_F(WorkerTest, NamesAnErrorOfTheGpu) {
  EXPECT_EQ(failure_of("raise RuntimeError('CUDA error: out of memory')").gpu_error, GpuError::OutOfMemory);
}

TEST_F(WorkerTest, AReplyOfAnotherTypeIsAFailure) {
  Worker worker = spawn();
  for (const std::string reply : {"None", "'text'", "[1]", "[{}]", "[{'code': 1}]", "{'code': 'a'}"}) {
    EXPECT_EQ(worker.call(kRunForScripts, {"result = " + reply}, 60).failure.value().kind, Kind::BadReply) << reply;
  }
  EXPECT_EQ(worker.call(kRunForScripts, {"result = [{'code': 'a'}]"}, 60).value().at(0).code, "a");
}

TEST_F(WorkerTest, NamesEachWayOfEnding) {
  EXPECT_EQ(failure_of("time.sleep(60)", 0.2).kind, Kind::Timeout);
  EXPECT_THAT(failure_of("os._exit(0)").message, HasSubstr("with status 0"));
  EXPECT_THAT(failure_of("import ctypes; ctypes.string_at(0)").message, HasSubstr("signal 11"));
  EXPECT_FALSE(failure_of("os.abort()").accident);
  EXPECT_TRUE(failure_of("os.kill(os.getpid(), 15)").accident);
  EXPECT_TRUE(failure_of("raise OSError(28, os.strerror(28))").accident);
  EXPECT_EQ(failure_of("held = b'x' * (400 << 20); time.sleep(60)").kind, Kind::Memory);
  EXPECT_EQ(failure_of("while True: print('x' * 100000)").kind, Kind::Output);
  EXPECT_THAT(failure_of("open('f', 'w').truncate(5 << 30); time.sleep(60)").message, HasSubstr("limit of 4 GiB"));
}

TEST_F(WorkerTest, CountsTheMemoryOfDescendants) {
  const auto* code = "subprocess.run([sys.executable, '-c', 'import time; x = b\"x\" * (400 << 20); time.sleep(60)'])";
  EXPECT_EQ(failure_of(code).kind, Kind::Memory);
}

TEST_F(WorkerTest, EndsDescendantsThatTryToLeave) {
  pid_t child = 0;
  {
    Worker worker = spawn();
    child = run(worker, "result = subprocess.Popen(['sleep', '60'], start_new_session=True).pid").value();
    EXPECT_TRUE(is_alive(child));
  }
  for (int tries = 0; tries < 500 && is_alive(child); ++tries) ::usleep(10'000);
  EXPECT_FALSE(is_alive(child));
}

TEST_F(WorkerTest, AnswersQuestionsAndPassesDescriptors) {
  Worker worker = spawn();
  const Reply made = run(worker,
                         "fd = os.memfd_create('x'); os.write(fd, b'shared')\n"
                         "result = serve.WithDescriptors(None, [fd])");
  const CallExtras extras{.descriptors = {made.descriptors.at(0).get()},
                          .answer = [](const Json& question) { return Reply(Json(question.get<int>() + 1)); }};
  Worker other = spawn();
  EXPECT_EQ(run(other, "result = [os.pread(descriptors[0], 9, 0).decode(), serve.ask(4)[0]]", 60, extras).value(),
            Json({"shared", 5}));
}

TEST_F(WorkerTest, HasNoSecretsInItsEnvironment) {
  ::setenv("KETTLECORN_TEST_TOKEN", "hunter2", 1);
  Worker worker = spawn();
  EXPECT_EQ(run(worker, "result = b'hunter2' in open('/proc/self/environ', 'rb').read()").value(), false);
}

TEST_F(WorkerTest, TellsModelHubsThatItIsOffline) {
  Worker worker = spawn();
  EXPECT_EQ(run(worker, "result = os.environ['HF_HUB_OFFLINE']").value(), "1");
}

TEST_F(WorkerTest, RefusesToRunUnconfined) {
  settings_.skipped_layers = {"landlock", "namespaces"};
  EXPECT_THROW(spawn(), UserError);
  settings_.allow_weak_sandbox = true;
  EXPECT_THAT(spawn().sandbox_layers(), testing::ElementsAre("seccomp"));
}

// The parameter is a layer to do without: the others must hold alone.
class SandboxTest : public WorkerTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    WorkerTest::SetUp();
    settings_.skipped_layers = {GetParam()};
    settings_.allow_weak_sandbox = true;
    if (const auto gap = sandbox_gap(spawn().sandbox_layers()); !gap.empty()) GTEST_SKIP() << gap;
  }
};

TEST_P(SandboxTest, WritesOnlyInItsScratchFolder) {
  write_file(outside_.path() / "kept", "kept");
  Worker worker = spawn();
  EXPECT_FALSE(run(worker, "os.mkdir('a'); open('a/b', 'w').write('mine'); os.rename('a/b', 'c')").failure);
  EXPECT_EQ(read_file(worker.scratch() / "c"), "mine");
  for (const char* action : {"open(p + '/new', 'w')", "open(p + '/kept', 'a')", "os.remove(p + '/kept')"}) {
    EXPECT_TRUE(run(worker, "p = '" + outside_.path().string() + "'; " + action).failure) << action;
  }
  EXPECT_EQ(read_file(outside_.path() / "kept"), "kept");
}

TEST_P(SandboxTest, CannotReachAServerOnLoopback) {
  const Fd server(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(::bind(server.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::listen(server.get(), 1), 0);
  ::getsockname(server.get(), reinterpret_cast<sockaddr*>(&address), &size);
  const std::string port = std::to_string(ntohs(address.sin_port));
  EXPECT_EQ(failure_of("socket.socket().connect(('127.0.0.1', " + port + "))").type, "PermissionError");
}

TEST_P(SandboxTest, CannotSignalOrInspectThisProcess) {
  const std::string pid = std::to_string(::getpid());
  EXPECT_EQ(failure_of("os.kill(" + pid + ", 0)").type, "PermissionError");
  EXPECT_EQ(failure_of("open('/proc/" + pid + "/environ').read()").type, "PermissionError");
}

INSTANTIATE_TEST_SUITE_P(Without, SandboxTest, testing::Values("nothing", "landlock", "namespaces"));

TEST_F(WorkerTest, ReadsOnlyWhatItIsGiven) {
  write_file(outside_.path() / "file", "text");
  const std::string code = "result = open('" + (outside_.path() / "file").string() + "').read()";
  Worker allowed = spawn({.readable = {outside_.path()}});
  if (std::ranges::count(allowed.sandbox_layers(), "landlock") == 0) GTEST_SKIP() << "this kernel has no Landlock";
  EXPECT_EQ(run(allowed, code).value(), "text");
  EXPECT_EQ(failure_of(code).type, "PermissionError");
}

TEST(Gpus, FollowsCudaVisibleDevices) {
  const std::vector<GpuInfo> all = {{.id = "GPU-aa11"}, {.id = "GPU-bb22"}};
  const auto chosen = select_gpus(all, "GPU-bb, 0,7,1");
  ASSERT_EQ(chosen.size(), 2);
  EXPECT_EQ(chosen[0].id, "GPU-bb22");
  EXPECT_EQ(chosen[1].id, "GPU-aa11");
  EXPECT_TRUE(select_gpus(all, "").empty());
}

// Of this total, 256 MiB are kept free.
class AdmissionTest : public WorkerTest {
 protected:
  void SetUp() override {
    WorkerTest::SetUp();
    settings_.memory_bytes = uint64_t{4} << 30;
    limit_total_memory(1000 << 20);
  }
  void TearDown() override { limit_total_memory(0); }

  static void hold(Worker& worker, int mib, const std::string& then = "") {
    run(worker, "global held; held = b'x' * (" + std::to_string(mib) + " << 20)\n" + then, 600).value();
  }
};

TEST_F(AdmissionTest, TheYoungerJobGivesWayAndRunsAgainAfterTheOlder) {
  std::vector<std::string> events;
  std::promise<void> gave_way;
  const auto younger = [&] {
    const bool is_first = events.empty();
    Worker worker = spawn();
    try {
      hold(worker, 400, is_first ? "time.sleep(600)" : "");
    } catch (const InternalError&) {
      events.emplace_back("younger evicted");
      return gave_way.set_value();
    }
    events.emplace_back("younger done");
  };
  std::promise<void> holding;
  std::promise<void> started;
  std::jthread older([&] {
    run_admitted([&] {
      Worker worker = spawn();
      started.set_value();
      holding.get_future().wait();
      hold(worker, 450);
      gave_way.get_future().wait();
      events.push_back("older holds " + run(worker, "result = len(held) >> 20").value().dump());
    });
  });
  started.get_future().wait();
  std::once_flag once;
  run_admitted([&] {
    std::call_once(once, [&] { holding.set_value(); });
    younger();
  });
  older.join();
  EXPECT_THAT(events, testing::ElementsAre("younger evicted", "older holds 450", "younger done"));
}

TEST_F(AdmissionTest, AnIdleWorkerGoesFirstAndItsNextUserRunsAgain) {
  std::optional<Worker> idle;
  run_admitted([&] { hold(idle.emplace(spawn()), 450); });
  int runs = 0;
  run_admitted([&] {
    ++runs;
    Worker worker = spawn();
    hold(worker, 400);
    while (is_alive(idle.value().pid())) run(worker, "time.sleep(0.01)").value();
  });
  EXPECT_EQ(std::exchange(runs, 0), 1);
  run_admitted([&] {
    if (++runs > 1) idle.emplace(spawn());
    EXPECT_FALSE(run(idle.value(), "pass").failure);
  });
  EXPECT_EQ(runs, 2);
}

TEST_F(AdmissionTest, AJobThatDoesNotFitAloneIsOurFailure) {
  int runs = 0;
  const auto job = [&] {
    ++runs;
    Worker worker = spawn();
    hold(worker, 1100, "time.sleep(600)");
  };
  EXPECT_THAT([&] { run_admitted(job); }, testing::ThrowsMessage<InternalError>(HasSubstr("even alone")));
  EXPECT_EQ(runs, 1);
}

TEST_F(AdmissionTest, AJobWaitsForRoomUntilItIsCancelled) {
  bool ran = false;
  run_admitted([&] {
    Worker worker = spawn();
    hold(worker, 400);
    const std::jthread waiting([&](const std::stop_token& stop) { run_admitted([&] { ran = true; }, stop); });
    run(worker, "time.sleep(0.3)").value();
  });
  EXPECT_FALSE(ran);
}

}  // namespace
}  // namespace kettlecorn
