#include "report/page.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>

#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

constexpr int kPageFormat = 1;
constexpr size_t kItemsInBlock = 16;

// The files of page/.
constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(room_in(text), bytes_of(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string pack(std::string_view json) {
  uLongf size = compressBound(json.size());
  std::string deflated(size, '\0');
  if (compress(room_in(deflated), &size, bytes_of(json), json.size()) != Z_OK) {
    throw InternalError("cannot compress the report's data");
  }
  return base64({deflated.data(), size});
}

std::string files_ending_in(std::string_view extension) {
  std::string text;
  for (const auto& [name, content] : kFiles) {
    if (name.ends_with(extension)) text += content;
  }
  return text;
}

// How the page's content security policy names the one script, or the one style, that it allows.
std::string policy_hash(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytes_of(text), text.size(), room_in(digest));
  return "sha256-" + base64(digest);
}

}  // namespace

Page::Page(size_t items, const std::function<void(size_t, Json&, Json&)>& describe)
    : blocks_((items + kItemsInBlock - 1) / kItemsInBlock) {
  parallel_for(blocks_.size(), core_count(), [&](size_t number) {
    Block& block = blocks_[number];
    Json texts = Json::array();
    for (size_t item = number * kItemsInBlock; item < std::min(items, (number + 1) * kItemsInBlock); ++item) {
      Json record = Json::object();
      describe(item, record, texts.emplace_back(Json::object()));
      block.records += (item == 0 ? "" : ",") + dump_json(record);
    }
    block.packed_texts = pack(dump_json(texts));
  });
}

std::string Page::html(const Json& overview) const {
  std::string index = fmt::format(R"({{"format":{},"items_in_block":{},"overview":{},"items":[)", kPageFormat,
                                  kItemsInBlock, dump_json(overview));
  for (const Block& block : blocks_) index += block.records;
  const std::string style = files_ending_in(".css");
  const std::string script = "\"use strict\";\n" + files_ending_in(".js") + "start();\n";
  const std::string frame = fmt::format(
      fmt::runtime(files_ending_in(".html")), fmt::arg("style", style), fmt::arg("style_hash", policy_hash(style)),
      fmt::arg("script", script), fmt::arg("script_hash", policy_hash(script)), fmt::arg("index", pack(index + "]}")));

  const size_t end = frame.rfind("</body>");
  size_t size = frame.size();
  for (const Block& block : blocks_) size += block.packed_texts.size() + 64;
  std::string html = frame.substr(0, end);
  html.reserve(size);
  for (size_t number = 0; const Block& block : blocks_) {
    html += fmt::format("<script type=\"text/plain\" id=\"block-{}\">{}</script>\n", number++, block.packed_texts);
  }
  html += frame.substr(end);
  return html;
}

}  // namespace kettlecorn
