// The running process: its identity, environment, threads and clock.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace replaycheck::platform {

uint32_t ProcessId();
uint32_t ThreadId();
std::string HostName();
std::vector<std::string> CommandLine();
// The arguments of main, without the program and in UTF-8.
std::vector<std::string> Arguments(int count, char** words);
// The command lines of its parent, and so on upwards. Windows gives none.
std::vector<std::vector<std::string>> AncestorCommandLines();
std::string ExecutablePath();

// An empty variable counts as unset.
std::optional<std::string> GetVariable(const std::string& name);
void SetVariable(const std::string& name, const std::string& value);
void UnsetVariable(const std::string& name);

// Nanoseconds since the Unix epoch.
uint64_t WallClock();

// Sleeps, with as little delay as the system allows.
void Pause(std::chrono::microseconds length);

// Starts a thread that takes none of the program's signals.
std::thread StartQuietThread(std::function<void()> body);
// The ids of the process's threads, without those of StartQuietThread and of the CUDA driver.
// Empty where they cannot be told apart.
std::vector<uint32_t> ProgramThreads();
// Whether each of the program's other threads sleeps until another thread wakes it, the threads
// of tools are asleep too, and no signal handler or asynchronous I/O may act meanwhile. `tools` are
// those that ProgramThreads cannot tell from the program's.
bool OthersAreParked(std::span<const uint32_t> tools);
// The number of all its threads, at the cost of one system call. Zero where it is not known.
// Not for the forked child of a process that has called it.
uint32_t ThreadCount();
// In nanoseconds; zero for a thread that has ended.
uint64_t CpuTimeOf(uint32_t thread);

// Copies from an address of this process that may not be mapped.
bool ReadOwnMemory(uint64_t address, void* to, size_t size);

// Gives the whole pages among these bytes their memory in one go, where the system can.
void FaultIn(void* bytes, size_t size);

// Maps one page that cannot be used, at that address if it is free.
void OccupyPage(uint64_t address);

// A forked child does not get these whole pages, so a later write never moves them to a copy.
void HideFromForks(void* pages, size_t size);

// For an address in a shared mapping, what names that memory in every process. That is empty
// where the system does not tell.
std::optional<std::string> SharedMappingAt(uint64_t address);

// Sets the standard input back to where the first call found it, so that each run of a program
// reads the same. It does nothing to a pipe or a terminal.
void RewindInput();

// Asks this process to end, as `kill` would.
void Terminate();

// Runs `action` in the child of every later fork.
void OnFork(void (*action)());

// Runs `orderly` with the exit status, while the program's other threads still run. On Windows an
// exit can pass that by, so `last` follows: when those threads are dead, wherever they were, and no
// library may be called or loaded.
bool OnExit(void (*orderly)(uint32_t status), void (*last)());

}  // namespace replaycheck::platform
