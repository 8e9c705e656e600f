// Text files from other systems.
#pragma once

#include <string>
#include <string_view>

namespace replaycheck::platform {

// Text with UTF-16's byte-order mark is converted, as far as it is valid. UTF-8 loses its mark.
std::string ToUtf8(std::string_view bytes);

}  // namespace replaycheck::platform
