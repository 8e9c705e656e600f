#include "common/platform/files.h"

#include <array>
#include <filesystem>
#include <fstream>

#include "common/platform/errno_status.h"

namespace replaycheck::platform {

absl::StatusOr<std::string> ReadWhole(const std::string& path) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) return FromErrno(EISDIR);
  // Only as a path is the name taken for UTF-8 on Windows.
  std::ifstream file(std::filesystem::path(path), std::ios::binary);
  if (!file) return FromErrno();
  std::string bytes;
  std::error_code error;
  if (const uintmax_t size = std::filesystem::file_size(path, error); !error) bytes.reserve(size);
  for (std::array<char, 4096> piece{}; file; bytes.append(piece.data(), file.gcount()))
    file.read(piece.data(), piece.size());
  if (file.bad()) return FromErrno();
  return bytes;
}

}  // namespace replaycheck::platform
