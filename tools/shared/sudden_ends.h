// Gives a message and an exit status to the two failures that the command cannot go on from.
#pragma once

namespace replaycheck::tools {

// They are a lack of memory, and a file that is cut while it is read. Call it before any thread
// starts.
void ExplainSuddenEnds();

}  // namespace replaycheck::tools
