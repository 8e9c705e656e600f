#include "common/text/json_writer.h"

#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <utility>

#include "common/text/json.h"

namespace replaycheck::text {
namespace {

TEST_CASE("JSON that is written piece by piece is what its tree gives") {
  JsonWriter writer;
  Json tree;
  writer.BeginObject();
  writer.Key("empty");
  writer.BeginObject();
  writer.EndObject();
  tree["empty"] = Json::object();

  writer.Key("each \"byte\"");
  writer.BeginList();
  for (int byte = 0; byte < 256; ++byte) {
    const std::string word = {'a', static_cast<char>(byte), 'z'};
    writer.Item();
    writer.String(word);
    tree["each \"byte\""].push_back(word);
  }
  writer.EndList();

  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  writer.Key("others");
  writer.BeginList();
  writer.Item();
  writer.Integer(-1);
  writer.Item();
  writer.Unsigned(kLargest);
  writer.Item();
  writer.Double(2);
  writer.Item();
  writer.Bool(false);
  writer.Item();
  writer.BeginList();
  writer.EndList();
  writer.EndList();
  tree["others"] = {-1, kLargest, 2.0, false, Json::array()};

  writer.EndObject();
  const std::string written = std::move(writer).Finish();
  CHECK(written == Dump(tree));
}

}  // namespace
}  // namespace replaycheck::text
