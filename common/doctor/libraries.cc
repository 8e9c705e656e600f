#include "common/doctor/libraries.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "common/doctor/system.h"
#include "common/platform/library.h"

namespace replaycheck::doctor {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> ToolkitFolders() {
  std::vector<fs::path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    roots.emplace_back(System::Variable(variable));
  for (const std::string& folder : System::Paths("PATH")) {
    if (std::error_code error; fs::exists(fs::path(folder) / "nvcc", error))
      roots.push_back(fs::path(folder) / "..");
  }
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda"});
  std::vector<fs::path> folders;
  for (const fs::path& root : roots) {
    if (root.is_relative()) continue;
    for (const char* below : {"lib64", "extras/CUPTI/lib64", "lib"})
      folders.push_back(root / below);
  }
  return folders;
}

std::string SuffixOf(const fs::path& path) {
  const std::string name = path.filename().string();
  const size_t at = name.find(".so.");
  return at == std::string::npos ? "" : name.substr(at + 4);
}

// The loader keeps no record of it, so it is inferred from the folder.
Origin OriginOf(const fs::path& path) {
  const auto among = [](const std::vector<std::string>& paths, const fs::path& wanted) {
    return std::ranges::any_of(paths, [&](const std::string& other) {
      std::error_code error;
      return fs::equivalent(other, wanted, error);
    });
  };
  if (among(System::Paths("LD_PRELOAD"), path)) return Origin::kPreload;
  if (among(System::Paths("LD_LIBRARY_PATH"), path.parent_path())) return Origin::kLibraryPath;
  const bool listed = absl::StrContains(System().Read("/etc/ld.so.cache"), path.string());
  return listed || among({"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu"},
                         path.parent_path())
             ? Origin::kSystem
             : Origin::kProgram;
}

}  // namespace

// A second copy in one process can break the first, so the program's own comes first, and then the
// one that it would load later: that beside its runtime, as in NVIDIA's wheels.
std::vector<Candidate> CuptiCandidates(const std::string& named, int driver_version) {
  if (!named.empty()) return {{.path = named, .origin = Origin::kNamed}};
  std::vector<std::string> names = {"libcupti.so.12"};
  if (driver_version >= 13000) names.insert(names.begin(), "libcupti.so.13");
  std::vector<Candidate> loaded;
  std::vector<Candidate> candidates;
  for (const std::string& library : platform::LoadedLibraries()) {
    const fs::path path(library);
    const std::string name = path.filename().string();
    if (name.starts_with("libcupti.so")) loaded.push_back({.path = library});
    if (!name.starts_with("libcudart.so.")) continue;
    const std::string twin = "libcupti.so." + SuffixOf(path).substr(0, 2);
    for (const fs::path& folder : {path.parent_path(), path.parent_path() / "../../cuda_cupti/lib"})
      candidates.push_back({.path = (folder / twin).string(), .origin = Origin::kBesideRuntime});
  }
  if (!loaded.empty()) return loaded;
  const std::vector<fs::path> folders = ToolkitFolders();
  for (const std::string& name : names) {
    candidates.push_back({.path = name});
    for (const fs::path& folder : folders)
      candidates.push_back({.path = (folder / name).string(), .origin = Origin::kToolkit});
  }
  return candidates;
}

std::optional<LibrarySeen> Identify(const std::string& path) {
  constexpr uint32_t kFirstYear = 2000;
  const std::string name = fs::path(path).filename().string();
  LibrarySeen library{.path = path};
  if (name.starts_with("libcudart")) {
    library.kind = LibraryKind::kRuntime;
  } else if (name.starts_with("libcupti")) {
    library.kind = LibraryKind::kCupti;
  } else if (!name.starts_with("libcuda.so")) {
    return std::nullopt;
  }
  std::error_code error;
  library.version = SuffixOf(fs::canonical(path, error));
  library.origin = OriginOf(path);
  // CUPTI's full name counts years.
  const auto major = static_cast<uint32_t>(std::strtoul(SuffixOf(path).c_str(), nullptr, 10));
  if (library.kind != LibraryKind::kDriver && major < kFirstYear) library.cuda = major;
  return library;
}

}  // namespace replaycheck::doctor
