#include <iconv.h>

#include <cstdint>

#include "common/platform/text.h"

namespace replaycheck::platform {

std::string ToUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string from(bytes);
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return from;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return from;
  std::string to(from.size() * 2, '\0');
  char* in = from.data();
  char* out = to.data();
  size_t in_left = from.size();
  size_t out_left = to.size();
  // A broken unit is passed over.
  while (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) &&
         in_left >= 2) {
    in += 2;
    in_left -= 2;
  }
  iconv_close(converter);
  to.resize(to.size() - out_left);
  return to;
}

}  // namespace replaycheck::platform
