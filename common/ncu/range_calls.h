// The driver calls that range replay refuses to capture.
#pragma once

#include <cstdint>
#include <string_view>

namespace replaycheck::ncu {

enum class RangeSupport : uint8_t {
  kAccepted,
  // The manual leaves it out, which is not always true of ncu itself.
  kUnlisted,
  kRefused,
};

// Takes the driver's own name, with any version or default-stream suffix.
RangeSupport SupportInRange(std::string_view call);

}  // namespace replaycheck::ncu
