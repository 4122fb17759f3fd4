#include "store/store.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "store/jobs.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

TEST(Store, KeepsResultsAndTheSeedBetweenRuns) {
  const TempDir folder;
  {
    Store store(folder.path());
    store.put("key", std::string("a\0b", 3));
    EXPECT_EQ(store.settle_seed(UINT64_MAX - 1), UINT64_MAX - 1);
    EXPECT_THROW(Store second(folder.path()), UserError);
  }
  Store store(folder.path());
  EXPECT_EQ(store.get("key"), std::string("a\0b", 3));
  EXPECT_EQ(store.get("other"), std::nullopt);
  EXPECT_EQ(store.settle_seed(std::nullopt), UINT64_MAX - 1);
  EXPECT_EQ(store.settle_seed(0), 0);
}

// These statements are format 1. Later releases must go on opening what they make.
TEST(Store, OpensFormatOneAndRefusesALaterOne) {
  const TempDir folder;
  Database(folder.path() / "kettlecorn.sqlite")
      .run_together(
          "CREATE TABLE results (key TEXT PRIMARY KEY, value TEXT NOT NULL); INSERT INTO results VALUES ('seed', '7');"
          "PRAGMA application_id = 1265921123; PRAGMA user_version = 1");
  EXPECT_EQ(Store(folder.path()).settle_seed(std::nullopt), 7);
  Database(folder.path() / "kettlecorn.sqlite").run("PRAGMA user_version = 99");
  EXPECT_THROW(Store later(folder.path()), UserError);
}

TEST(Store, LeavesAFileThatIsNoStoreAlone) {
  const TempDir folder;
  const std::string text(200, 'x');
  write_file(folder.path() / "kettlecorn.sqlite", text);
  EXPECT_THROW(Store store(folder.path()), UserError);
  EXPECT_EQ(read_file(folder.path() / "kettlecorn.sqlite"), text);
}

TEST(Store, ReplacesItsOwnFileButNotOneThatAnotherToolChanged) {
  const TempDir folder;
  Store store(folder.path());
  store.write_beside_others("r.json", "1");
  EXPECT_EQ(store.write_beside_others("r.json", "2").filename(), "r.json");
  write_file(folder.path() / "r.json", "theirs");
  EXPECT_EQ(read_file(store.write_beside_others("r.json", "3")), "3");
  EXPECT_EQ(read_file(folder.path() / "r.json"), "theirs");
}

TEST(Jobs, AResultHoldsForAsLongAsItSays) {
  const TempDir folder;
  Store store(folder.path());
  const WorkerSettings settings = WorkerSettings::from_environment();
  Jobs jobs(store, settings, 10);
  Jobs patient(store, settings, 20);
  const auto reused = [](Jobs& in, const char* value, Keep keep) {
    return in.run({value}, [&] { return JobResult{value, keep}; }).reused;
  };
  const std::vector<std::tuple<const char*, Keep, bool, bool>> cases = {
      {"a row", Keep::Always, true, true},
      {"a timeout", Keep::WhileUnchanged, true, false},
      {"our fault", Keep::Never, false, false}};
  for (const auto& [value, keep, again, with_more_time] : cases) {
    EXPECT_FALSE(reused(jobs, value, keep)) << value;
    EXPECT_EQ(reused(jobs, value, keep), again) << value;
    EXPECT_EQ(reused(patient, value, keep), with_more_time) << value;
  }

  std::atomic<int> runs = 0;
  parallel_for(4, 4, [&](size_t) {
    jobs.run({"shared"}, [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return JobResult{std::to_string(++runs)};
    });
  });
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace kettlecorn
