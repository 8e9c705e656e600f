#include "tools/replay/replay.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/capsule/answers.h"
#include "common/capsule/files.h"
#include "common/code/cubin.h"
#include "common/code/loop_cutter.h"
#include "common/text/console.h"
#include "tools/replay/gpu.h"

namespace replaycheck::tools {
namespace {

using capsule::Answers;
using capsule::Spans;
using capsule::State;

// A trial gets this much of the GPU's time, and a few times as long as the kernel's work can take.
constexpr Time kLeastPatience = 100 * kMillisecond;
constexpr Time kSlowdownInTrial = 3;
// Enough for a kernel to start and read its counters.
constexpr Time kTimeToReachWait = 30 * kMillisecond;
// A kernel that waits in rounds can undo an answer, so it is given this often.
constexpr int kFeedings = 20;

absl::StatusOr<capsule::Original> ReadMemory(const std::string& folder,
                                             const capsule::Manifest& manifest) {
  capsule::Original original;
  for (const capsule::Region& region : manifest.regions) {
    absl::StatusOr<std::string> before = capsule::ReadBlob(folder, region.before);
    if (!before.ok()) return before.status();
    absl::StatusOr<std::string> change = capsule::ReadBlob(folder, region.change);
    if (!change.ok()) return change.status();
    capsule::ExclusiveOr(*before, *change);
    original.before.push_back(std::move(*before));
    original.after.push_back(std::move(*change));
  }
  return original;
}

absl::Status LoadKernel(const std::string& folder, const capsule::Manifest& manifest,
                        bool cut_waits, ReplayGpu& gpu) {
  const absl::StatusOr<std::string> bytes = capsule::ReadBlob(folder, manifest.cubin);
  if (!bytes.ok()) return bytes.status();
  // The driver is given no size, and trusts the offsets in a cubin.
  const absl::StatusOr<code::Cubin> cubin = code::Cubin::Parse(*bytes);
  if (!cubin.ok() || cubin->FindKernel(manifest.symbol) == nullptr)
    return absl::DataLossError("it is damaged: its cubin does not have its kernel");
  if (!cut_waits) return gpu.LoadKernel(*bytes);
  const std::optional<std::string> cut = code::CutWaitLoops(*bytes, manifest.symbol);
  return cut ? gpu.LoadKernel(*cut) : capsule::NoFixedAnswer();
}

bool HasAnswers(uint32_t region, const Spans& answers) {
  return std::ranges::count(answers, region, &capsule::Span::region) != 0;
}

class Replayer {
 public:
  Replayer(const capsule::Manifest& manifest, const capsule::Original& original,
           const ReplayGpu& gpu, Time timeout)
      : manifest_(manifest), original_(original), gpu_(gpu), timeout_(timeout) {}

  absl::Status Run(const Spans& answers) const {
    const absl::StatusOr<bool> finished = Launch(answers, /*patience=*/std::nullopt);
    if (!finished.ok()) return finished.status();
    if (*finished) return absl::OkStatus();
    if (manifest_.duration > timeout_ && !manifest_.waits)
      return absl::DeadlineExceededError("it took longer than --timeout in the program too");
    return absl::AbortedError("it did not end within --timeout");
  }

  absl::StatusOr<State> RunAndRead(const Spans& answers) const {
    if (absl::Status status = Run(answers); !status.ok()) return status;
    return gpu_.Read();
  }

  // The flags that free the kernel, and the data that they guard.
  absl::StatusOr<Spans> Learn() const {
    // The real duration includes the waiting. A trial that finishes shows how long the work takes.
    Time work = manifest_.duration;
    const auto timed = [&](absl::StatusOr<bool> finished) {
      if (finished.value_or(false)) work = std::min(work, gpu_.Duration());
      return finished;
    };
    absl::StatusOr<Spans> answers = capsule::FindAnswers(
        manifest_, capsule::Differences(original_.before, original_.after),
        [&](const Spans& guess) { return timed(Trial(guess, work)); },
        [&](const Spans& guess) { return timed(TrialWithFeeding(guess, work)); });
    if (!answers.ok()) return answers;
    absl::StatusOr<Spans> with_data = WithGuardedData(*answers);
    if (!with_data.ok()) return with_data;
    // A kernel that has given up its wait leaves the polled word other than it should. This is
    // asked with the data in place, as a poll that is only guessed may cover the kernel's output.
    const absl::StatusOr<State> left = RunAndRead(*with_data);
    if (!left.ok()) return left.status();
    const absl::StatusOr<Spans> flags = AddIfItFinishes(
        *answers, capsule::PolledAmong(capsule::Differences(original_.after, *left), manifest_,
                                       /*own_too=*/true));
    if (!flags.ok()) return flags.status();
    return *flags == *answers ? with_data : WithGuardedData(*flags);
  }

  // A kernel whose waits are cut needs no flags. It gets only the data of the host or a peer, as
  // anything else that it leaves unwritten may be its own work.
  absl::StatusOr<Spans> LearnData() const {
    const absl::StatusOr<bool> finished = Trial({}, manifest_.duration);
    if (!finished.ok()) return finished.status();
    if (!*finished) return capsule::NoFixedAnswer();
    const absl::StatusOr<State> left = RunAndRead({});
    if (!left.ok()) return left.status();
    return AddIfItFinishes(
        {}, capsule::WritableFromOutside(capsule::Unwritten(original_, *left), manifest_));
  }

 private:
  // Adds the data that the flags guard: what changed in the real launch, and the kernel never
  // writes.
  absl::StatusOr<Spans> WithGuardedData(const Spans& flags) const {
    if (flags.empty()) return flags;
    const absl::StatusOr<State> without_data = RunAndRead(flags);
    if (!without_data.ok()) return without_data.status();
    absl::StatusOr<Spans> all =
        AddIfItFinishes(flags, capsule::Unwritten(original_, *without_data));
    if (!all.ok() || *all == flags) return all;
    const absl::StatusOr<State> with_all = RunAndRead(*all);
    if (!with_all.ok()) return with_all.status();
    if (*with_all == original_.after) return all;
    // A sum that the kernel adds to must not be there from the start.
    return AddIfItFinishes(flags, capsule::LeftAlone(original_, *without_data, *with_all));
  }

  absl::StatusOr<Spans> AddIfItFinishes(const Spans& answers, Spans more) const {
    if (more.empty()) return answers;
    more.insert(more.end(), answers.begin(), answers.end());
    const absl::StatusOr<bool> finished = Trial(more, manifest_.duration);
    if (!finished.ok()) return finished.status();
    return *finished ? more : answers;
  }

  absl::StatusOr<bool> Launch(const Spans& answers, std::optional<Time> patience) const {
    absl::Status status;
    for (uint32_t region = 0; region < original_.before.size(); ++region) {
      // A copy is made only where there is an answer, as a region can be gigabytes.
      std::string answered;
      if (HasAnswers(region, answers)) {
        answered = original_.before[region];
        PutAnswers(region, answers, answered);
      }
      status.Update(gpu_.Write(region, answered.empty() ? original_.before[region] : answered));
    }
    if (status.ok()) status = gpu_.Launch();
    if (!status.ok()) return status;
    return gpu_.Await(timeout_, patience);
  }

  static Time PatienceFor(Time work) { return kLeastPatience + (kSlowdownInTrial * work); }

  absl::StatusOr<bool> Trial(const Spans& answers, Time work) const {
    return FreeIfStuck(Launch(answers, PatienceFor(work)));
  }

  absl::StatusOr<bool> TrialWithFeeding(const Spans& answers, Time work) const {
    absl::StatusOr<bool> early = Launch({}, kTimeToReachWait);
    if (!early.ok() || *early) return early;
    for (uint32_t region = 0; region < original_.after.size(); ++region) {
      if (absl::Status status = Feed(region, answers); !status.ok()) return status;
    }
    return FreeIfStuck(gpu_.Await(timeout_, PatienceFor(work)));
  }

  // One copy for all spans, as there can be thousands. What lies between them is written back.
  absl::Status Feed(uint32_t region, const Spans& answers) const {
    if (!HasAnswers(region, answers)) return absl::OkStatus();
    absl::StatusOr<std::string> bytes = gpu_.Read(region);
    if (!bytes.ok()) return bytes.status();
    PutAnswers(region, answers, *bytes);
    return gpu_.Write(region, *bytes);
  }

  void PutAnswers(uint32_t region, const Spans& answers, std::string& bytes) const {
    for (const capsule::Span& span : answers) {
      if (span.region == region)
        original_.after[region].copy(&bytes[span.offset], span.size, span.offset);
    }
  }

  // No kernel can be ended from outside. One that is stuck gets all that the real launch left.
  absl::StatusOr<bool> FreeIfStuck(absl::StatusOr<bool> finished) const {
    if (!finished.ok() || *finished) return finished;
    for (int feeding = 0; feeding < kFeedings; ++feeding) {
      for (uint32_t region = 0; region < original_.after.size(); ++region) {
        if (original_.after[region] == original_.before[region]) continue;
        if (absl::Status status = gpu_.Write(region, original_.after[region]); !status.ok())
          return status;
      }
      finished = gpu_.Await(std::max(timeout_ / kFeedings, kLeastPatience), kLeastPatience);
      if (!finished.ok()) return finished;
      if (*finished) return false;
    }
    return capsule::NoFixedAnswer();
  }

  const capsule::Manifest& manifest_;
  const capsule::Original& original_;
  const ReplayGpu& gpu_;
  const Time timeout_;
};

absl::StatusOr<Answers> LearnAndStore(const std::string& folder, const capsule::Manifest& manifest,
                                      const Replayer& replayer, bool cut_waits) {
  if (!manifest.waits) return Answers();
  const absl::StatusOr<Spans> spans = cut_waits ? replayer.LearnData() : replayer.Learn();
  if (!spans.ok()) return spans.status();
  Answers found{.spans = *spans, .cuts_waits = cut_waits};
  if (const absl::Status status = capsule::WriteAnswers(folder, manifest, found); !status.ok())
    text::Complain(
        absl::StrCat("the answers cannot be stored, so the next replay must find them again: ",
                     status.message()));
  return found;
}

}  // namespace

absl::StatusOr<Replayed> Replay(const std::string& folder, const capsule::Manifest& manifest,
                                const ReplayOptions& options) {
  const std::optional<Answers> stored = capsule::ReadAnswers(folder, manifest);
  const bool cut_waits = stored ? stored->cuts_waits : options.cut_waits;
  ReplayGpu gpu(manifest);
  if (options.fence_addresses) gpu.FenceAddresses();
  // This comes first, before any large buffer of this process can take the addresses.
  absl::Status status = gpu.MapMemory();
  if (status.ok()) status = LoadKernel(folder, manifest, cut_waits, gpu);
  if (!status.ok()) return status;
  const absl::StatusOr<capsule::Original> original = ReadMemory(folder, manifest);
  if (!original.ok()) return original.status();
  const Replayer replayer(manifest, *original, gpu, options.timeout);

  gpu.SetProfiling(false);
  const absl::StatusOr<Answers> answers =
      stored ? *stored : LearnAndStore(folder, manifest, replayer, cut_waits);
  if (!answers.ok()) return answers.status();
  const absl::StatusOr<State> first = replayer.RunAndRead(answers->spans);
  if (!first.ok()) return first.status();
  capsule::Likeness likeness;
  if (*first != original->after) {
    const absl::StatusOr<State> second = replayer.RunAndRead(answers->spans);
    if (!second.ok()) return second.status();
    likeness = capsule::Compare(manifest, *original, *answers, *first, *second);
  }

  gpu.SetProfiling(true);
  std::vector<Time> durations;
  while (durations.size() < options.repeat) {
    status = replayer.Run(answers->spans);
    if (!status.ok()) return status;
    durations.push_back(gpu.Duration());
  }
  std::ranges::sort(durations);
  gpu.Release();
  return Replayed{.likeness = likeness,
                  .duration = durations[durations.size() / 2],
                  .answer_bytes = capsule::BytesIn(answers->spans),
                  .waits_are_cut = cut_waits,
                  .gpu = gpu.name()};
}

}  // namespace replaycheck::tools
