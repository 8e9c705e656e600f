// The events about the process as a whole: its start and end, its machine and libraries, and what
// was not recorded. They are part of the journal, as in events.h.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "common/types/ids.h"

namespace replaycheck {

// Which of the program's NVTX calls are seen: all, those after CUDA has started, or none as another
// tool has them.
enum class NvtxReach : uint8_t { kFull, kAfterCudaStart, kOtherTool };

// Where events come from: CUPTI's callbacks, or hooks on the driver.
enum class Source : uint8_t { kCupti, kDriver };

enum class Os : uint8_t { kLinux, kWindows };

// What the release that recorded the journal could observe. Each value adds to the one before it.
enum class Observations : uint8_t {
  // Holds, stalls and changed words.
  kHolds,
  // The values of polled words, every gate, the host's stores and the program's threads.
  kWords,
};

struct RunStarted {
  std::string version;
  std::vector<std::string> command;
  uint32_t pid = 0;
  Time time = 0;
  NvtxReach nvtx = NvtxReach::kFull;
  bool probe = false;
  // Nothing is recorded until a window opens.
  bool awaits_window = false;
  Source source = Source::kCupti;
  bool inside_ncu = false;
  // When the command was started, or else the library loaded.
  Time began = 0;
  Os os = Os::kLinux;
  Observations observations = Observations::kHolds;
  // What `replaycheck` was asked to run, where that started this process as a child.
  std::vector<std::string> parent_command;
  static auto Fields(auto& e) {
    return std::tie(e.version, e.command, e.pid, e.time, e.nvtx, e.probe, e.awaits_window, e.source,
                    e.inside_ncu, e.began, e.os, e.observations, e.parent_command);
  }

  Time Began() const { return began != 0 ? began : time; }
};

struct RunEnded {
  Time time = 0;
  // The process's exit status, if it was exiting and the system tells it.
  bool has_status = false;
  uint32_t status = 0;
  // The journal had this many bytes before this record, or more if other threads were writing.
  uint64_t bytes_before = 0;
  static auto Fields(auto& e) { return std::tie(e.time, e.has_status, e.status, e.bytes_before); }
};

// How the command that replaycheck started has ended. It is added to a journal afterwards, where
// the process could not say that itself.
struct CommandEnded {
  Time time = 0;
  // The process that the command started, which may be an ancestor of this one.
  uint32_t pid = 0;
  // As a shell gives it.
  uint32_t status = 0;
  bool by_signal = false;
  // --timeout ended it, so the status is not its own.
  bool timed_out = false;
  static auto Fields(auto& e) {
    return std::tie(e.time, e.pid, e.status, e.by_signal, e.timed_out);
  }
};

struct Versions {
  uint32_t driver = 0;
  uint32_t cupti = 0;
  static auto Fields(auto& e) { return std::tie(e.driver, e.cupti); }
};

// The limit that is assumed for a watchdog whose own is not known. It is the shortest default,
// which is that of Windows.
inline constexpr Time kDefaultWatchdog = 2 * kSecond;

// Under WDDM, which WSL has too, the driver sends work to the GPU in batches.
enum class DriverModel : uint8_t { kLinux, kWddm, kTcc };

struct ContextSeen {
  ContextId id{};
  uint32_t device = 0;
  std::string device_name;
  uint32_t sm = 0;
  uint64_t memory = 0;
  // The driver ends kernels that run for long, as it does on a GPU with a display.
  bool watchdog = false;
  DriverModel model = DriverModel::kLinux;
  // How long it lets a kernel run; zero if that is not known.
  Time watchdog_limit = 0;
  static auto Fields(auto& e) {
    return std::tie(e.id, e.device, e.device_name, e.sm, e.memory, e.watchdog, e.model,
                    e.watchdog_limit);
  }
};

// The recording is incomplete, for the reason given.
struct EvidenceLost {
  std::string reason;
  static auto Fields(auto& e) { return std::tie(e.reason); }
};

enum class UnknownKind : uint8_t { kDriverCall, kLaunchAttribute, kMemoryOperation };

// The program used something that this release neither follows nor knows to be harmless.
struct UnknownSeen {
  UnknownKind kind = UnknownKind::kDriverCall;
  // The call's name, or the number of the attribute or operation.
  std::string name;
  static auto Fields(auto& e) { return std::tie(e.kind, e.name); }
};

enum class TriggerKind : uint8_t { kNone, kNvtx, kProfiler, kLaunches, kSeconds, kCommand };

// The capture window opens or closes.
struct WindowEdge {
  bool opens = false;
  TriggerKind by = TriggerKind::kNone;
  Time time = 0;
  uint64_t launches_before = 0;
  // The NVTX range that did it.
  std::string domain;
  std::string name;
  bool push_pop = false;
  static auto Fields(auto& e) {
    return std::tie(e.opens, e.by, e.time, e.launches_before, e.domain, e.name, e.push_pop);
  }
};

// Kernels are no longer timed, or are again.
struct TimingChanged {
  bool on = false;
  static auto Fields(auto& e) { return std::tie(e.on); }
};

// The program called CUPTI for itself.
struct CuptiUsed {
  std::string call;
  // CUPTI refused it, as it does under ncu.
  bool refused = false;
  static auto Fields(auto& e) { return std::tie(e.call, e.refused); }
};

enum class LibraryKind : uint8_t { kDriver, kRuntime, kCupti };
// Why this copy was loaded. For the last four, replaycheck chose it.
enum class Origin : uint8_t {
  kProgram,
  kPreload,
  kLibraryPath,
  kSystem,
  kNamed,
  kBesideRuntime,
  kToolkit,
  kWheel
};

struct LibrarySeen {
  LibraryKind kind = LibraryKind::kDriver;
  std::string path;
  // As its file's name gives it.
  std::string version;
  // The major version of CUDA that it belongs to; zero if its name does not tell.
  uint32_t cuda = 0;
  Origin origin = Origin::kProgram;
  bool for_replaycheck = false;
  static auto Fields(auto& e) {
    return std::tie(e.kind, e.path, e.version, e.cuda, e.origin, e.for_replaycheck);
  }
};

// One of the doctor's checks failed, so ncu will fail on this machine whatever the program.
struct CheckFailed {
  std::string id;
  std::string message;
  std::string fix;
  static auto Fields(auto& e) { return std::tie(e.id, e.message, e.fix); }
};

// The process is a rank of a parallel job.
struct JobSeen {
  // The variable that holds its rank.
  std::string variable;
  uint32_t rank = 0;
  uint32_t size = 0;
  std::string id;
  // No other launch of a job can have had that id.
  bool unique = false;
  std::string host;
  bool one_host = false;
  // The words that start the job if the process's own command follows them.
  std::vector<std::string> launcher;
  // What follows those words instead, where they start a script that hides the process's command.
  std::vector<std::string> script;
  static auto Fields(auto& e) {
    return std::tie(e.variable, e.rank, e.size, e.id, e.unique, e.host, e.one_host, e.launcher,
                    e.script);
  }
};

}  // namespace replaycheck
