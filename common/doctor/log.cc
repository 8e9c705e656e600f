#include "common/doctor/log.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/doctor/pasted.h"

namespace replaycheck::doctor {
namespace {

struct Signature {
  const char* id;
  // In lower case. Any of those between bars, and of that all the parts between plus signs.
  const char* phrases;
  const char* cause;
  const char* fix;
  bool of_machine = false;
  // It also follows from others, and is then left out.
  bool vague = false;
};

constexpr const char* kRunDoctor =
    "Run `replaycheck doctor`, which names the change for this machine.";

// A line has the first that matches.
constexpr auto kSignatures = std::to_array<Signature>({
    {.id = "counters-held",
     .phrases = "driver resource was unavailable|another profiling tool is already active",
     .cause = "DCGM or another profiler holds the counters, or this user may not have them.",
     .fix = "Run `dcgmi profile --pause`, or end the other profiler.",
     .of_machine = true},
    {.id = "counter-permission",
     .phrases = "err_nvgpuctrperm",
     .cause = "The driver keeps the counters for administrators.",
     .fix = "Profile as root, with --cap-add SYS_ADMIN in a container, or load the driver with "
            "NVreg_RestrictProfilingToAdminUsers=0.",
     .of_machine = true},
    {.id = "stub-driver",
     .phrases = "failed to connect to the cuda driver",
     .cause = "ncu finds no driver, or the stub of the toolkit.",
     .fix = "Take the stubs folder out of LD_LIBRARY_PATH, or install the driver.",
     .of_machine = true},
    {.id = "driver-version",
     .phrases = "driver is not compatible|insufficient driver version|driver is too old|driver "
                "version is insufficient",
     .cause = "The driver is too old for this ncu or this program.",
     .fix = "Update the driver, or install the Nsight Compute of its CUDA version.",
     .of_machine = true},
    {.id = "wsl",
     .phrases = "as it uses the windows subsystem",
     .cause = "This ncu or driver cannot profile under this WSL.",
     .fix = "Use WSL 2, with driver 545 or later.",
     .of_machine = true},
    {.id = "sli",
     .phrases = "active sli group",
     .cause = "ncu cannot profile a GPU in an SLI group.",
     .fix = "Turn SLI off.",
     .of_machine = true},
    {.id = "chip",
     .phrases = "profiling is not supported on device|profiling is not supported on this "
                "device|err_nvcmpgpu",
     .cause = "This ncu does not support the chip, and the program is not at fault.",
     .fix = "Install a Nsight Compute whose --list-chips has it.",
     .of_machine = true},
    {.id = "confidential-computing",
     .phrases = "confidential computing mode detected",
     .cause = "ncu cannot run under confidential computing.",
     .fix = "Profile on a GPU that has it off.",
     .of_machine = true},
    {.id = "clocks",
     .phrases = "lock gpu clock frequencies",
     .cause = "ncu cannot lock the clocks, as under MIG or in a virtual machine.",
     .fix = "Give it --clock-control none.",
     .of_machine = true},
    {.id = "lock-file",
     .phrases = "interprocess lock|interprocesslockfailed|failed to open lock file|failed to "
                "create lock file|failed to open/create lock file",
     .cause = "ncu cannot take its lock file, which often belongs to another user.",
     .fix = "Remove it, or set TMPDIR to a folder of your own.",
     .of_machine = true},
    {.id = "injection-variables",
     .phrases = "since cuda_injection64_path is set",
     .cause = "ncu does not start beside another injected tool.",
     .fix = "Run `unset CUDA_INJECTION64_PATH`.",
     .of_machine = true},
    {.id = "installation",
     .phrases = "librarynotloaded|failed to load nsight compute cuda modules",
     .cause = "ncu cannot load its own libraries, or they do not suit the driver.",
     .fix = kRunDoctor,
     .of_machine = true},
    {.id = "home-folder",
     .phrases = "could not deploy stock|could not determine user home",
     .cause = "ncu cannot write its sections to the home folder.",
     .fix = "Set HOME to a folder that you can write."},
    {.id = "report-file",
     .phrases = "unable to write to file|failed writing to the report file",
     .cause = "The report cannot be written.",
     .fix = "Name another place with -o, or add -f."},
    {.id = "metric-name",
     .phrases = "failed to find metric|no metrics to collect",
     .cause = "A metric or section does not exist for this chip and this ncu.",
     .fix = "Take its name from ncu --query-metrics or --list-sections."},
    {.id = "device-memory",
     .phrases = "insufficient free memory|failed to save context state",
     .cause = "Too little memory is free for the backup or the counters.",
     .fix = "Use --replay-mode application."},
    {.id = "watchdog-timeout",
     .phrases = "error 702|error = 702|code=702|error+(702)|error+code 702|error: "
                "702|launch_timeout|launchtimeout|launch timed out",
     .cause = "The display watchdog ended a pass. Instrumented passes take far longer than the "
              "kernel alone.",
     .fix = "Drop the sections SourceCounters, InstructionStats, MemoryWorkloadAnalysis* and "
            "*RooflineChart, or turn the watchdog off."},
    {.id = "save-restore-cost",
     .phrases = "backing up device memory",
     .cause = "The backup does not fit on the device, so each launch takes many seconds. It is "
              "slow, not hung.",
     .fix = "Use --replay-mode application."},
    {.id = "range-unsupported-api",
     .phrases = "unsupported api",
     .cause = "The range holds a call that range replay cannot capture.",
     .fix = "Use --replay-mode app-range."},
    {.id = "nondeterministic-launches",
     .phrases = "unexpected number of profiled kernels|inconsistent number of profiled kernels",
     .cause = "The program launches other kernels from one run to the next.",
     .fix = "Find them with `replaycheck check --runs 2 ncu ...`."},
    {.id = "cupti-conflict",
     .phrases = "multiple_subscribers",
     .cause = "The program has a CUPTI client of its own.",
     .fix = "Turn its profiler off."},
    {.id = "foreign-cupti",
     .phrases = "could not load library+cupti|failed to load+cupti|undefined "
                "symbol+cupti|access_violation+cupti|nsight+cupti64_|nsight+libcupti",
     .cause = "The program may have loaded a CUPTI that is not its own, such as one in a "
              "profiler's folder.",
     .fix = "Take that folder out of the path. `replaycheck report` lists the copies."},
    {.id = "child-crash",
     .phrases = "ptxas+exited|ptxas+exit code|ptxas failed|ptxas died|ptxas received",
     .cause = "A compiler that the program starts has failed, perhaps as ncu injects itself into "
              "children too.",
     .fix = "Give ncu --target-processes application-only."},
    {.id = "long-launch",
     .phrases = "taking more time than expected|takes longer than expected",
     .cause = "A launch is slow when instrumented, or waits for work that ncu holds back. The log "
              "cannot tell which.",
     .fix = "Run `replaycheck -- PROGRAM`, which can."},
    {.id = "prepare-failed",
     .phrases = "failed to prepare kernel for profiling|failed to prepare range for "
                "profiling|unknown error on device",
     .cause = "ncu failed before the kernel ran, so the program is not at fault. The log does not "
              "give the cause.",
     .fix = "Run `replaycheck doctor`, which checks the chip and finds the sections that fail."},
    {.id = "launch-failed",
     .phrases = "launchfailed",
     .cause = "A kernel failed under ncu: by a fault of its own, the watchdog or a dependency. The "
              "log cannot tell which.",
     .fix = "Run `replaycheck -- PROGRAM`, and compute-sanitizer if that finds nothing.",
     .vague = true},
    {.id = "range-missing",
     .phrases = "no ranges were profiled",
     .cause = "The program has no profiler markers.",
     .fix = "Use `replaycheck profile`, which inserts them.",
     .vague = true},
    {.id = "filter-misses",
     .phrases = "no kernels were profiled|terminated before first instrumented",
     .cause =
         "The filter selects nothing, or the kernels run in a process that ncu does not follow.",
     .fix = "Run `replaycheck check ncu ...` on the same command.",
     .vague = true},
    {.id = "program-failed",
     .phrases = "application returned an error code",
     .cause = "The program itself failed, and the log does not say why.",
     .fix = "Run it without ncu, and then with `replaycheck -- PROGRAM`.",
     .vague = true},
});

const Signature* Match(const std::string& lower) {
  const auto* found = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    const std::vector<std::string> phrases = absl::StrSplit(signature.phrases, '|');
    return std::ranges::any_of(phrases, [&](const std::string& phrase) {
      const std::vector<std::string> parts = absl::StrSplit(phrase, '+');
      return std::ranges::all_of(
          parts, [&](const std::string& part) { return absl::StrContains(lower, part); });
    });
  });
  return found == kSignatures.end() ? nullptr : found;
}

// These only say that what came before has ended the run.
bool Follows(const std::string& lower) {
  return absl::StrContains(lower, "failed to profile") ||
         absl::StrContains(lower, "trying to shutdown") ||
         absl::StrContains(lower, "error occurred while trying to profile") ||
         absl::StrContains(lower, "error was reported by the");
}

}  // namespace

Diagnosis Diagnose(std::string_view log) {
  constexpr size_t kMaxUnexplained = 20;
  Diagnosis diagnosis;
  std::vector<const Signature*> seen;
  std::vector<std::string> followers;
  for (const auto& [number, text] : Messages(log)) {
    const std::string lower = absl::AsciiStrToLower(text);
    const bool error = absl::StrContains(text, "==ERROR==");
    diagnosis.from_ncu = diagnosis.from_ncu || error || absl::StrContains(text, "==PROF==") ||
                         absl::StrContains(text, "==WARNING==");
    if (error && diagnosis.first_error.empty()) diagnosis.first_error = text;
    const Signature* signature = Match(lower);
    if (signature == nullptr) {
      std::vector<std::string>& list = Follows(lower) ? followers : diagnosis.unexplained;
      if (error && list.size() < kMaxUnexplained && std::ranges::count(list, text) == 0)
        list.push_back(text);
    } else if (std::ranges::count(seen, signature) == 0) {
      seen.push_back(signature);
      diagnosis.failures.push_back({.id = signature->id,
                                    .cause = signature->cause,
                                    .fix = signature->fix,
                                    .of_machine = signature->of_machine,
                                    .line = number,
                                    .text = text});
    }
  }
  const auto signature_of = [](const Failure& failure) {
    return std::ranges::find_if(
        kSignatures, [&](const Signature& signature) { return failure.id == signature.id; });
  };
  std::ranges::stable_sort(diagnosis.failures, {}, signature_of);
  if (diagnosis.failures.empty() && diagnosis.unexplained.empty())
    diagnosis.unexplained = followers;
  // A warning alone explains no error.
  const auto decisive = std::ranges::find_if(diagnosis.failures, [](const Failure& failure) {
    return failure.id != "long-launch" && failure.id != "save-restore-cost" &&
           failure.id != "home-folder";
  });
  if (decisive != diagnosis.failures.end()) {
    const std::string first = decisive->id;
    std::erase_if(diagnosis.failures, [&](const Failure& failure) {
      return failure.id != first && (signature_of(failure)->vague ||
                                     (first == "watchdog-timeout" && failure.id == "long-launch"));
    });
  }
  return diagnosis;
}

}  // namespace replaycheck::doctor
