#include "common/code/loop_cutter.h"

#include "common/code/cubin.h"
#include "common/code/instruction.h"
#include "common/code/summary.h"

namespace replaycheck::code {

std::optional<std::string> CutWaitLoops(std::string_view cubin, std::string_view kernel) {
  const absl::StatusOr<Cubin> parsed = Cubin::Parse(cubin);
  const Symbol* symbol = parsed.ok() ? parsed->FindKernel(kernel) : nullptr;
  if (symbol == nullptr) return std::nullopt;
  std::string changed(cubin);
  for (const WaitLoop& loop : Summarise(*parsed, *symbol).loops) {
    if (!loop.way_out) continue;
    const size_t start =
        parsed->Contents(loop.way_out->section).data() - cubin.data() + loop.way_out->offset;
    FixGuard(std::span(changed).subspan(start, kInstructionSize), loop.way_out->when_taken);
  }
  return changed != cubin ? std::optional(changed) : std::nullopt;
}

}  // namespace replaycheck::code
