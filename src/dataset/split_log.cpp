#include "dataset/split_log.hpp"

#include "store/batch.hpp"
#include "util/json.hpp"

namespace kettlecorn {

void clear_split_log(Store& store) {
  store.database().run_together(R"(
    DROP TABLE IF EXISTS split_rows;
    CREATE TABLE split_rows (problem INTEGER PRIMARY KEY, split_id TEXT, sketch TEXT))");
}

void add_to_split_log(Store& store, const std::vector<SplitRow>& rows) {
  Batch batch(store.database());
  for (const auto& [problem, split_id, text] : rows) {
    store.database().run("INSERT INTO split_rows VALUES (?, ?, ?)", {problem, split_id, text ? dump_json(*text) : ""});
    batch.count();
  }
  batch.finish();
}

std::optional<std::vector<SplitRow>> read_split_log(StoreSnapshot& store) {
  if (!store.has_table("split_rows")) return std::nullopt;
  std::vector<SplitRow> rows;
  store.database().run("SELECT * FROM split_rows ORDER BY problem", {}, [&](const Database::Row& row) {
    rows.push_back({row.integer(0), row.text(1)});
    if (!row.text(2).empty()) rows.back().text = Json::parse(row.text(2)).get<Sketch>();
  });
  return rows;
}

}  // namespace kettlecorn
