#include "common/platform/truncation_posix.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <tuple>

#include "common/platform/files.h"
#include "common/platform/mappings_posix.h"

namespace replaycheck::platform {
namespace {

constinit std::atomic<char*> guarded_start{nullptr};
constinit std::atomic<size_t> guarded_size{0};
constinit std::atomic<bool> handles_bus_errors{false};
constinit std::atomic<CutFileHandler> cut_file_handler{nullptr};
struct sigaction earlier_action{};

bool ReplaceMappingAt(const void* address) {
  char* const start = guarded_start;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
  return start != nullptr && offset < guarded_size &&
         mmap(start, guarded_size, PROT_READ | PROT_WRITE,
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

// It may allocate, as the signal comes from a read of the mapping, and so never from inside malloc.
std::string FileMappedAt(uintptr_t address) {
  const std::optional<Mapping> mapping = MappingAt(address);
  return mapping && !mapping->path.empty() ? mapping->path : "a file";
}

void OnBusError(int number, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0;
  if (is_fault && ReplaceMappingAt(info->si_addr)) return;
  if (const auto handler = cut_file_handler.load(); handler && info->si_code == BUS_ADRERR)
    handler(FileMappedAt(reinterpret_cast<uintptr_t>(info->si_addr)));
  // On return a fault comes again by itself, and a signal that was sent must be sent again.
  sigaction(number, &earlier_action, nullptr);
  if (!is_fault) std::ignore = raise(number);
}

void HandleBusErrors() {
  if (handles_bus_errors.exchange(true)) return;
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  // Go's runtime requires the second of every handler.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &earlier_action);
}

}  // namespace

void SetCutFileHandler(CutFileHandler handler) {
  cut_file_handler = handler;
  // A program that this one starts must inherit a signal that is ignored.
  struct sigaction now{};
  if (sigaction(SIGBUS, nullptr, &now) == 0 && now.sa_handler != SIG_IGN) HandleBusErrors();
}

void GuardAgainstTruncation(std::span<char> mapping) {
  guarded_size = mapping.size();
  guarded_start = mapping.data();
  HandleBusErrors();
}

void StopGuarding(const char* mapping) {
  if (guarded_start == mapping) guarded_start = nullptr;
}

}  // namespace replaycheck::platform
