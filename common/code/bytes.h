// Reads numbers from bytes that come from the target.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace replaycheck::code {

// Zero beyond the end.
template <class T>
T At(std::string_view bytes, uint64_t offset) {
  T value = 0;
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof value) {
    std::memcpy(&value, &bytes[offset], sizeof value);
  }
  return value;
}

}  // namespace replaycheck::code
