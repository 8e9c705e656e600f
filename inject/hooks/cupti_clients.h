// Notices a CUPTI client of the program's own, by hooks on CUPTI's functions. CUPTI takes one
// client, so such a program clashes with ncu, and with this library's CUPTI source. Beside the
// hooks on the driver it works, and the probe's own copies are kept out of its records.
#pragma once

#include <string_view>

#include "common/journal/writer.h"
#include "inject/hooks/thunks.h"

namespace replaycheck::inject::cupti_clients {

// The hook for a function of CUPTI; null for any that needs none.
decltype(hooks::Hook::around) AroundOf(std::string_view name);

// Journals the first such call, also if it has been made already. With `sharing`, the library is a
// client too, whose records the program can take.
void ReportTo(journal::Writer& journal, bool sharing);
// From now on, the program's client does not get the records of this recorder's probe.
void HideCopiesOf(Recorder& recorder);
// For a forked child.
void Disarm();

}  // namespace replaycheck::inject::cupti_clients
