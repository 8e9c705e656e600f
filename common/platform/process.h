// The running process: its identity, environment, threads and clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace replaycheck::platform {

uint32_t ProcessId();
uint32_t ThreadId();
std::string HostName();
std::vector<std::string> CommandLine();
// Those of its parent, and so on upwards.
std::vector<std::vector<std::string>> AncestorCommandLines();
std::string ExecutablePath();

// An empty variable counts as unset.
std::optional<std::string> GetVariable(const std::string& name);
void SetVariable(const std::string& name, const std::string& value);
void UnsetVariable(const std::string& name);

// Nanoseconds since the Unix epoch.
uint64_t WallClock();

// Starts a thread that takes none of the program's signals.
std::thread StartQuietThread(std::function<void()> body);
// The ids of the process's threads, without those of StartQuietThread and of the CUDA driver.
std::vector<uint32_t> ProgramThreads();

// Copies from an address of this process that may not be mapped.
bool ReadOwnMemory(uint64_t address, void* to, size_t size);

// For an address in a shared mapping, what names that memory in every process.
std::optional<std::string> SharedMappingAt(uint64_t address);

// Asks this process to end, as `kill` would.
void Terminate();

// Runs `action` in the child of every later fork.
void OnFork(void (*action)());

}  // namespace replaycheck::platform
