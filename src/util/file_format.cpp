#include "util/file_format.hpp"

#include <fstream>

#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

struct Format {
  std::string_view mark;
  const char* name;
};

constexpr Format kByStart[] = {{"PAR1", "a Parquet file"},
                               {"ARROW1", "an Arrow file"},
                               {"\xff\xff\xff\xff", "an Arrow file"},
                               {"SQLite format 3", "an SQLite database"},
                               {"\x1f\x8b", "compressed with gzip"},
                               {"\x28\xb5\x2f\xfd", "compressed with zstd"},
                               {"\xfd\x37zXZ", "compressed with xz"},
                               {"BZh", "compressed with bzip2"},
                               {"PK\x03\x04", "a zip archive or an Excel workbook"},
                               {"\x80\x04", "a Python pickle"},
                               {"\x80\x05", "a Python pickle"},
                               {"version https://git-lfs", "a Git LFS pointer"},
                               {"```", "in a Markdown code fence"},
                               {"{'", "Python's printed form of a dict"},
                               {"[{'", "Python's printed form of a list"}};

constexpr Format kByExtension[] = {{".csv", "a CSV table"}, {".tsv", "a TSV table"}, {".yaml", "YAML"},
                                   {".yml", "YAML"},        {".py", "Python code"},  {".ipynb", "a notebook"},
                                   {".md", "Markdown"},     {".json", "JSON"},       {".jsonl", "JSON Lines"}};

}  // namespace

std::string read_start(const std::filesystem::path& file, size_t bytes) {
  if (!is_plain_file(file)) return "";
  std::string start(bytes, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return start;
}

std::string name_format(const std::filesystem::path& file) {
  const std::string start = read_start(file, 64);
  for (const auto& [mark, name] : kByStart) {
    if (start.starts_with(mark)) return name;
  }
  for (const auto& [extension, name] : kByExtension) {
    if (to_lower(file.extension().string()) == extension) return name;
  }
  return "";
}

}  // namespace kettlecorn
