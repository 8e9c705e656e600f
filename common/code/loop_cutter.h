// Changes a kernel's machine code so that each wait loop ends after its first round, whatever it
// has read. That lets a kernel run alone for which no state of memory would do, as one that takes
// a flag back and then waits for it again.
//
//   wait: ATOM.CAS R0, [flag], 1, 0       wait: ATOM.CAS R0, [flag], 1, 0
//         ISETP.NE P0, R0, 1         ->         ISETP.NE P0, R0, 1
//     @P0 BRA wait                         @!PT BRA wait
//
// Only the guards of those branches change, so all addresses, registers and source lines stay.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace replaycheck::code {

// The changed cubin. Unset if it lacks the kernel, or no way out of any wait loop is known.
std::optional<std::string> CutWaitLoops(std::string_view cubin, std::string_view kernel);

}  // namespace replaycheck::code
