#include "inject/recorder/sync_recorder.h"

#include <utility>

#include "common/platform/process.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

// What passes from a sync's entry to its exit.
struct InSync {
  bool active = false;
  // Null for a sync of an event.
  CUcontext context = nullptr;
  const Stream* stream = nullptr;
};
thread_local InSync in_sync;

}  // namespace

void SyncRecorder::Begin(CUcontext context, CUevent event, const Stream* stream) {
  if (window_.waiting()) return;
  probe_.BeforeSync();
  in_sync = {.active = true, .context = event == nullptr ? context : nullptr, .stream = stream};
  SyncBegan sync{.thread = ThisThread(),
                 .time = platform::WallClock(),
                 .event = EventId{reinterpret_cast<uintptr_t>(event)}};
  if (stream != nullptr) sync.stream = stream->id;
  if (event == nullptr && stream == nullptr) {
    sync.context = streams_.IdOf(context);
    probe_.NoteContextSync(sync.context);
  }
  journal_.Append(sync);
}

void SyncRecorder::End(CUresult result) {
  const InSync sync = std::exchange(in_sync, {});
  if (!sync.active) return;
  const bool succeeded = result == CUDA_SUCCESS;
  probe_.AfterSync(sync.context, sync.stream, succeeded);
  journal_.Append(SyncEnded{.thread = ThisThread(),
                            .time = platform::WallClock(),
                            .error = static_cast<uint32_t>(result)});
  if (ncu_.inserter && succeeded) ncu_.inserter->Synced(sync.context, sync.stream);
  if (ncu_.capturer) ncu_.capturer->AfterSync();
}

}  // namespace replaycheck::inject
