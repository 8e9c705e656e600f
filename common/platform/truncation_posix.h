// Lets a process live on when someone cuts a file that it has mapped for writing. The source file
// also has SetCutFileHandler, for files that are only read.
#pragma once

#include <span>

namespace replaycheck::platform {

// A use of a page that the file no longer has raises SIGBUS. From then on, all of `mapping` is
// private memory that starts as zeros. Any other SIGBUS does what it did before. Only the latest
// mapping is guarded.
void GuardAgainstTruncation(std::span<char> mapping);
// Before it is unmapped.
void StopGuarding(const char* mapping);

}  // namespace replaycheck::platform
