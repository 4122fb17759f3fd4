#include "eval/answers.hpp"

#include <gtest/gtest.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// "task.sample=code" for each answer, or the error's message.
std::string read(const std::string& content, const std::string& field = "reply") {
  const std::vector<Task> tasks = {{{"level1/1_A", 1, 1}, ""}, {{"level1/2_B", 1, 2}, ""}, {{"level2/1_C", 2, 1}, ""}};
  const TempDir folder;
  write_file(folder.path() / "a.jsonl", content);
  try {
    const Answers answers = read_answer_file(folder.path() / "a.jsonl", field, tasks);
    std::vector<std::string> parts = answers.unmatched;
    for (const Answer& answer : answers.matched) {
      parts.push_back(std::to_string(answer.task) + "." + std::to_string(answer.sample) + "=" + one_line(answer.code));
    }
    return join(parts, " ");
  } catch (const UserError& error) {
    return replace_all(error.what(), folder.path().string() + "/", "");
  }
}

TEST(AnswerFile, NamesATaskInAnyOfTheUsualWays) {
  for (const std::string keys :
       {R"("task_id": "level2/1_C")", R"("name": "1_C.py")", R"("level": 2, "problem_id": 1)",
        R"("level": "level_2", "problem_id": 1.0)", R"("id": "chatcmpl-7", "level": "2", "task_id": 1)",
        R"("level": 2, "task_id": "1")"}) {
    EXPECT_EQ(read("{" + keys + R"(, "reply": "x=1"})"), "2.0=x=1") << keys;
  }
}

TEST(AnswerFile, NumbersSamplesAndKeepsFailedReplies) {
  EXPECT_EQ(read(R"({"id": "2_B", "reply": ["a=1", null]}
                    {"id": "1_A", "reply": "No idea, sorry.", "sample_id": 5}
                    {"id": "9_Z", "reply": "z=1"}
                    {"id": "2_B", "reply": "Try:\n```python\nb=1\n```"})"),
            "a.jsonl:3 0.5= 1.0=a=1 1.1= 1.2=b=1");
  EXPECT_EQ(read(R"({"id": "1_A", "choices": [{"text": "a=1"}]})", "choices.0.text"), "0.0=a=1");
}

TEST(AnswerFile, NeedsNoFieldWhereOnlyOneCanBeTheReply) {
  EXPECT_EQ(read(R"({"id": "1_A", "level": "1", "tokens": 3, "out": ["a=1", null]})", ""), "0.0=a=1 0.1=");
  EXPECT_EQ(read(R"({"id": "1_A", "model": "m", "prompt": "p=1\nq=1", "choices": [{"text": null}]}
                    {"id": "2_B", "model": "m", "prompt": "p=1\nq=1", "choices": [{"text": "a=1\nb=1"}]})",
                 ""),
            "0.0= 1.0=a=1 b=1");
  EXPECT_EQ(read(R"({"id": "1_A", "input": "p=1\nq=1", "output": "No."}
                    {"id": "2_B", "input": "p=1\nq=1", "output": "a=1\nb=1"})",
                 ""),
            "a.jsonl: --field must name the reply's field, since it may be any of input, output");
  EXPECT_TRUE(read(R"({"id": "1_A", "prompt": "p=1"})", "").ends_with("none looks like one"));
  EXPECT_EQ(read("\n", ""), "a.jsonl holds no answer");
}

TEST(AnswerFile, IsReadAsPeopleAndPythonWriteIt) {
  const std::string line = R"({"id": "1_A", "loss": NaN, "best": -Infinity, "reply": "NaN=1 #\ud83d\ude00\ud83d"})";
  std::string wide = "\xff\xfe";
  for (const char c : line + "\r\n") wide += {c, '\0'};
  for (const std::string& content :
       {line, "\xef\xbb\xbf# notes\r\n\r\n" + line + "  \r\n\r\n", "[\n" + line + "\n]", wide}) {
    EXPECT_EQ(read(content), "0.0=NaN=1 #\xf0\x9f\x98\x80\xef\xbf\xbd");
  }
}

TEST(AnswerFile, AnErrorNamesTheLineAndTheCause) {
  const std::string good = "{\"id\": \"1_A\", \"reply\": \"\"}\n";
  EXPECT_TRUE(read(good + "{\"id\": ").starts_with("a.jsonl, line 2: not valid JSON"));
  EXPECT_EQ(read(good, "text"), "a.jsonl, line 1: there is no field \"text\"; it has id, reply");
  EXPECT_EQ(read(R"({"problem_id": 1, "reply": ""})"),
            "a.jsonl, line 1: the set has several levels, so \"level\" is needed");
  EXPECT_EQ(read(R"({"level": 1, "problem_id": 1.5, "reply": ""})"),
            "a.jsonl, line 1: \"problem_id\" is 1.5, not a whole number");
  EXPECT_EQ(read(R"({"id": "1_A", "reply": 3})"), "a.jsonl, line 1: \"reply\" is not text, or a list of texts");
  EXPECT_EQ(read(good + R"({"id": "1_A", "sample_id": 0, "reply": ""})"),
            "a.jsonl:1 and a.jsonl:2 are both sample 0 of one task");
  EXPECT_EQ(read("PAR1\x15\x04"), "a.jsonl is a Parquet file, not JSON Lines or a JSON array");
  EXPECT_EQ(read("\x1f\x8b\x08"), "a.jsonl is compressed with gzip, not JSON Lines or a JSON array");
  EXPECT_TRUE(read("```json\n" + good + "```\n").starts_with("a.jsonl is in a Markdown code fence"));
  EXPECT_TRUE(contains(read("{\n  \"id\": \"1_A\"\n}"), "an object goes over several lines"));
  EXPECT_EQ(read("\n"), "a.jsonl holds no answer");
}

}  // namespace
}  // namespace kettlecorn
