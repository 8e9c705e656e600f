#include "inject/cupti/library.h"

#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/platform/library.h"
#include "common/platform/process.h"
#include "inject/log.h"

namespace replaycheck::inject {
namespace {

namespace fs = std::filesystem;

// CUDA 12.0. From CUDA 13 the number has the form 130001.
constexpr uint32_t kOldestVersion = 18;
constexpr uint32_t kNewestOfCuda12 = 28;

std::vector<fs::path> ToolkitFolders() {
  std::vector<fs::path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const auto root = platform::GetVariable(variable)) roots.emplace_back(*root);
  }
  const std::string path = platform::GetVariable("PATH").value_or("");
  for (const std::string& folder : std::vector<std::string>(absl::StrSplit(path, ':'))) {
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

// A second copy in one process can break the first, so the program's own comes first, and then the
// one that it would load later: that beside its runtime, as in NVIDIA's wheels.
std::vector<std::string> Candidates(int driver_version) {
  std::vector<std::string> names = {"libcupti.so.12"};
  if (driver_version >= 13000) names.insert(names.begin(), "libcupti.so.13");
  std::vector<std::string> loaded;
  std::vector<std::string> candidates;
  for (const std::string& library : platform::LoadedLibraries()) {
    const fs::path path(library);
    const std::string name = path.filename().string();
    if (name.starts_with("libcupti.so")) loaded.push_back(library);
    if (!name.starts_with("libcudart.so.")) continue;
    const std::string twin =
        "libcupti.so." + name.substr(std::string_view("libcudart.so.").size(), 2);
    candidates.push_back((path.parent_path() / twin).string());
    candidates.push_back((path.parent_path() / "../../cuda_cupti/lib" / twin).string());
  }
  if (!loaded.empty()) return loaded;
  const std::vector<fs::path> folders = ToolkitFolders();
  for (const std::string& name : names) {
    candidates.push_back(name);
    for (const fs::path& folder : folders) candidates.push_back((folder / name).string());
  }
  return candidates;
}

absl::StatusOr<Cupti> Open(const std::string& path) {
  const absl::StatusOr<platform::Library> library = platform::Library::Load(path);
  if (!library.ok()) return library.status();
  Cupti cupti;
  const bool whole = library->Find("cuptiGetVersion", cupti.get_version) &&
                     library->Find("cuptiGetResultString", cupti.get_result_string) &&
                     library->Find("cuptiSubscribe", cupti.subscribe) &&
                     library->Find("cuptiEnableCallback", cupti.enable_callback) &&
                     library->Find("cuptiGetCallbackName", cupti.get_callback_name) &&
                     library->Find("cuptiGetGraphNodeId", cupti.get_graph_node_id) &&
                     library->Find("cuptiActivityRegisterCallbacks", cupti.register_buffers) &&
                     library->Find("cuptiActivityEnable", cupti.enable_activity) &&
                     library->Find("cuptiActivityDisable", cupti.disable_activity) &&
                     library->Find("cuptiActivityGetNextRecord", cupti.next_record) &&
                     library->Find("cuptiActivityGetNumDroppedRecords", cupti.dropped_records) &&
                     library->Find("cuptiActivityFlushAll", cupti.flush);
  if (!whole || cupti.get_version(&cupti.version) != CUPTI_SUCCESS ||
      cupti.version < kOldestVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " is not the CUPTI of CUDA 12 or later"));
  }
  Log(absl::StrCat("using ", path, ", CUPTI version ", cupti.version));
  return cupti;
}

}  // namespace

absl::StatusOr<Cupti> Cupti::Load(const std::string& path, int driver_version) {
  if (!path.empty()) {
    absl::StatusOr<Cupti> cupti = Open(path);
    if (cupti.ok()) return cupti;
    return absl::NotFoundError(
        absl::StrCat("cannot use the CUPTI that was named: ", cupti.status().message()));
  }
  for (const std::string& candidate : Candidates(driver_version)) {
    absl::StatusOr<Cupti> cupti = Open(candidate);
    if (!absl::IsNotFound(cupti.status())) return cupti;
  }
  return absl::NotFoundError(
      "CUPTI was not found; install the CUDA toolkit, or name libcupti.so with --cupti or "
      "REPLAYCHECK_CUPTI");
}

std::string Cupti::Explain(CUptiResult result) const {
  const char* text = nullptr;
  get_result_string(result, &text);
  return text != nullptr ? text : absl::StrCat("CUPTI error ", result);
}

bool Cupti::KnownRecords() const { return version <= kNewestOfCuda12 || version / 10000 == 13; }

}  // namespace replaycheck::inject
