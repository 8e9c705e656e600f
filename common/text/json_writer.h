// Writes JSON piece by piece, in the form of Dump in json.h. It is for large documents, whose tree
// would take several times the memory of their text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace replaycheck::text {

class JsonWriter {
 public:
  void BeginObject() { Begin('{'); }
  void EndObject() { End('}'); }
  void BeginList() { Begin('['); }
  void EndList() { End(']'); }

  // One of these comes before each value: the first in an object, and the second in a list.
  void Key(std::string_view key);
  void Item();

  void String(std::string_view value);
  void Bool(bool value) { text_ += value ? "true" : "false"; }
  void Integer(int64_t value);
  void Unsigned(uint64_t value);
  void Double(double value);

  std::string Finish() &&;

 private:
  void Begin(char bracket);
  void End(char bracket);
  void NewLine();

  std::string text_;
  size_t depth_ = 0;
  // The innermost open object or list has nothing in it yet.
  bool empty_ = true;
};

}  // namespace replaycheck::text
