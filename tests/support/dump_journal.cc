// Prints a journal's events, one JSON array a line: the type's name, and then its fields.
#include <iostream>
#include <nlohmann/json.hpp>
#include <typeinfo>

#include "common/journal/format.h"
#include "common/journal/reader.h"
#include "common/platform/files.h"
#include "common/platform/symbols.h"

namespace replaycheck {
namespace {

template <class T>
nlohmann::json ToJson(const T& value) {
  nlohmann::json list = nlohmann::json::array();
  if constexpr (journal::Scalar<T>) {
    return static_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (journal::Record<T>) {
    std::apply([&](const auto&... fields) { (list.push_back(ToJson(fields)), ...); },
               T::Fields(value));
  } else {
    for (const auto& element : value) list.push_back(ToJson(element));
  }
  return list;
}

int Dump(const std::string& path) {
  const auto file = platform::MappedFile::Open(path);
  if (!file.ok() || !journal::Reader::CheckHeader((*file)->bytes()).ok()) return 1;
  const auto print = [](const auto& event) {
    const std::string type = platform::Demangle(std::string("_Z") + typeid(event).name());
    nlohmann::json line = ToJson(event);
    line.insert(line.begin(), type.substr(type.rfind(':') + 1));
    std::cout << line.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
  };
  journal::Reader().Finish((*file)->bytes(), [&](const Event& event) { std::visit(print, event); });
  return 0;
}

}  // namespace
}  // namespace replaycheck

// NOLINTNEXTLINE(bugprone-exception-escape): a test fails on the crash.
int main(int argc, char** argv) { return argc == 2 ? replaycheck::Dump(argv[1]) : 2; }
