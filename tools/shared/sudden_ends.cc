#include "tools/shared/sudden_ends.h"

#include <cstdlib>
#include <new>

#include "common/platform/files.h"
#include "common/text/console.h"
#include "tools/shared/exit_status.h"

namespace replaycheck::tools {
namespace {

// An exception would not do: a hash table that fails to grow cannot be destroyed safely.
void OnNoMemory() {
  platform::Write(platform::Output::kError, "replaycheck: out of memory\n");
  std::_Exit(kExitUsage);
}

void OnFileCut(const std::string& path) {
  text::Complain(path + " was cut short while it was read; has a new run replaced it?");
  std::_Exit(kExitUsage);
}

}  // namespace

void ExplainSuddenEnds() {
  std::set_new_handler(OnNoMemory);
  platform::SetCutFileHandler(OnFileCut);
}

}  // namespace replaycheck::tools
