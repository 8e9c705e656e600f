#include "common/text/json_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text/json.h"

namespace replaycheck::text {
namespace {

bool NeedsJsonEscape(char byte) { return byte < ' ' || byte > '~' || byte == '"' || byte == '\\'; }

}  // namespace

void JsonWriter::Key(std::string_view key) {
  Item();
  String(key);
  text_ += ": ";
}

void JsonWriter::Item() {
  if (!std::exchange(empty_, false)) text_ += ',';
  NewLine();
}

void JsonWriter::String(std::string_view value) {
  if (std::ranges::any_of(value, NeedsJsonEscape)) {
    text_ += DumpValue(value);
    return;
  }
  text_ += '"';
  text_ += value;
  text_ += '"';
}

void JsonWriter::Integer(int64_t value) { text_ += absl::AlphaNum(value).Piece(); }

void JsonWriter::Unsigned(uint64_t value) { text_ += absl::AlphaNum(value).Piece(); }

void JsonWriter::Double(double value) { text_ += DumpValue(value); }

std::string JsonWriter::Finish() && {
  text_ += '\n';
  return std::move(text_);
}

void JsonWriter::Begin(char bracket) {
  text_ += bracket;
  ++depth_;
  empty_ = true;
}

void JsonWriter::End(char bracket) {
  --depth_;
  if (!std::exchange(empty_, false)) NewLine();
  text_ += bracket;
}

void JsonWriter::NewLine() {
  text_ += '\n';
  text_.append(depth_ * kJsonIndent, ' ');
}

}  // namespace replaycheck::text
