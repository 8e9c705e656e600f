// A capsule that is not complete yet, and the ways in which it ends. Its owner locks it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "inject/capture/snapshot.h"
#include "inject/objects/streams.h"

namespace replaycheck::inject {

struct OpenCapsule {
  // `node` tells apart the capsules of one graph launch.
  static std::string PathFor(const std::string& folder, const std::string& symbol, WorkId work,
                             std::string_view node);

  // Takes a step with its context current. False if that fails, and the capsule is then refused.
  bool Try(const Driver& driver, const std::function<absl::Status()>& step);
  // Completes it, once its kernel has ended. `overtaken` says that later work has gone on.
  absl::Status SaveAfter(const Driver& driver, const std::atomic<bool>& overtaken);
  // Completes or refuses it. False while its kernel runs.
  bool Close(const Driver& driver);
  // Removes its files, and leaves the reason in their place.
  void Refuse(std::string_view why);

  bool IsLeftOpenBy(ThreadId thread) const { return !ends_with && left_open_by == thread; }

  // The work whose call marks its end. That is its own launch, or a dependent launch that its
  // kernel may need. Unset while that one has not been made, and zero if the kernel has ended
  // without it.
  std::optional<WorkId> ends_with;
  ThreadId left_open_by{};
  std::string symbol;
  // Without an ending. No other has the same.
  std::string path;
  // For how long that call waits for the kernel.
  Clock::duration patience{};
  const Context* context = nullptr;
  CUstream stream = nullptr;
  StreamId stream_id{};
  // These objects are reused, so it is still this stream only while its id is `stream_id`.
  Stream* stream_object = nullptr;
  // Null until the memory has been saved.
  std::unique_ptr<Snapshot> snapshot;
  bool in_graph = false;
  // The kernel may be waiting for a launch after `ends_with`: see dependent_launches.h.
  bool may_need_next = false;
  // Its stream will pause after it.
  bool has_stop_after = false;
  // How many of the calls after its launch have waited for its kernel.
  int later_calls = 0;
  // Around the kernel. Outside a graph, the second is null until its end has been marked.
  CUevent start = nullptr;
  CUevent end = nullptr;
  // Other work, or another branch of its graph, may run before its changes are read.
  bool beside_others = false;
};

}  // namespace replaycheck::inject
