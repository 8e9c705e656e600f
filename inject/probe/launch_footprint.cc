#include "inject/probe/launch_footprint.h"

#include <algorithm>
#include <cstring>

namespace replaycheck::inject {
namespace {

// A read of device memory takes about 20 us, so this is 20 ms for the largest graph.
constexpr size_t kMaxReads = 1024;
// The search behind a hidden pointer goes as deep as NCCL needs: a communicator, its channels, and
// the flags that those point to. It reads the first KiB of at most 32 objects, so that it takes
// under a millisecond.
constexpr int kReachDepth = 3;
constexpr size_t kMaxReached = 32;
constexpr uint64_t kBytesOfReached = 1024;

uint64_t NumberAt(const std::string& bytes, size_t offset, size_t size) {
  uint64_t number = 0;
  std::memcpy(&number, &bytes[offset], std::min(size, sizeof number));
  return number;
}

}  // namespace

const code::BoundLoop* LaunchFootprint::ShortestLimit() const {
  const code::BoundLoop* shortest = nullptr;
  for (const code::BoundLoop& loop : loops) {
    if (loop.limit_is_hidden) return nullptr;
    if (loop.limit != 0 && (shortest == nullptr || loop.limit < shortest->limit)) shortest = &loop;
  }
  return shortest;
}

bool LaunchFootprint::Writes(const MemoryAccess& poll) const {
  return std::ranges::any_of(accesses, [&](const MemoryAccess& access) {
    return access.Has(kWrites | kSelfWritten) && !access.Has(kGuessed) && access.Overlaps(poll);
  });
}

const std::string* FootprintReader::Read(Address address, size_t size) {
  auto found = read_.find(std::pair(address, size));
  if (found == read_.end()) {
    if (read_.size() == kMaxReads) return nullptr;
    if (!HostCanWrite(allocations_.KindOf(address))) gpu_.Prepare(context_);
    found = read_.try_emplace({address, size}, gpu_.Read(context_, address, size)).first;
  }
  return found->second ? &*found->second : nullptr;
}

std::optional<uint64_t> FootprintReader::ReadNumber(Address address, size_t size) {
  const std::string* bytes = Read(address, size);
  return bytes == nullptr ? std::nullopt : std::optional(NumberAt(*bytes, 0, size));
}

// Any word that points into a live allocation counts as a pointer.
void FootprintReader::GuessReachableMemory(const KernelCode& code, const code::Binding& binding,
                                           Action& action) {
  std::vector<Address> reached;
  code::ForEachPointer(code, binding, [&](Address pointer) { reached.push_back(pointer); });
  size_t next = 0;
  for (int depth = 0; depth < kReachDepth; ++depth) {
    for (const size_t end = std::min(reached.size(), kMaxReached); next < end; ++next) {
      const Address table = reached[next] - (reached[next] % sizeof(Address));
      if (allocations_.KindOf(table) == MemoryKind::kUnknown) continue;
      const std::string* bytes = Read(table, allocations_.Clamp(table, kBytesOfReached));
      for (size_t at = 0; bytes != nullptr && at + sizeof(Address) <= bytes->size();
           at += sizeof(Address)) {
        const Address pointer = NumberAt(*bytes, at, sizeof pointer);
        if (!allocations_.pages().allocated.MayHave(pointer)) continue;
        const MemoryKind memory = allocations_.KindOf(pointer);
        if (memory == MemoryKind::kUnknown || std::ranges::count(reached, pointer) != 0) continue;
        reached.push_back(pointer);
        code::AddGuess(pointer, HostCanWrite(memory) || memory == MemoryKind::kIpc, action);
      }
    }
  }
}

void FootprintReader::Add(const Action& action, bool waits) {
  for (const MemoryAccess& access : action.accesses) {
    if (access.Has(kPolls | kWrites)) footprint_.accesses.push_back(access);
  }
  footprint_.flags |= action.flags;
  footprint_.waits = footprint_.waits || waits;
  footprint_.risks.Add(allocations_.RisksOf(action, waits));
}

void FootprintReader::AddNode(const code::Binder& binder, code::Binding binding, bool conditional,
                              Action& action) {
  const auto read = [this](Address address, size_t size) { return ReadNumber(address, size); };
  binding.read.emplace(read);
  binder.Bind(binding, action);
  const KernelCode& code = binder.code();
  const bool may_store_to_host =
      (action.flags & kHiddenWrites) != 0 && allocations_.AnyHostVisible();
  if ((action.flags & kHiddenPolls) != 0 || may_store_to_host)
    GuessReachableMemory(code, binding, action);
  Add(action, code.waits);
  for (const code::KnownStore& store : code::KnownStores(code, binding, action))
    footprint_.stores.emplace_back(store).certain = store.certain && !conditional;
  if (!code.waits) return;
  footprint_.limit = LessCertain(footprint_.limit, code.Limit());
  std::ranges::move(code::BindLoops(code, binding, action), std::back_inserter(footprint_.loops));
}

void FootprintReader::AddKernel(const code::Binder& binder, const code::Binding& binding,
                                Action& action) {
  AddNode(binder, binding, /*conditional=*/false, action);
  footprint_.only_delays = footprint_.risks.wait == code::WaitRisk::kHost &&
                           code::OnlyDelays(action.flags, action.accesses);
}

void FootprintReader::AddOther(const Action& action) {
  const bool blocks = CanBlockStream(action.kind);
  Add(action, blocks);
  if (action.kind == WorkKind::kHostFunction) footprint_.runs_host_functions = true;
  // Only a hold shows whether such a node lets the graph go on.
  if (blocks) footprint_.loops.push_back({.polls = {{}}});
}

// Of an array, it gives a value only if all its words agree with the first on whether to wait.
PolledValue FootprintReader::ReadPoll(const code::BoundPoll& poll) {
  const MemoryAccess& access = poll.access;
  PolledValue word{.address = access.address};
  const bool can_change = footprint_.Writes(access) || footprint_.runs_host_functions;
  const bool fits_one_read = access.Bounded() && access.size <= GpuReader::kLargestRead;
  if (!poll.until.Known() || !fits_one_read || can_change) return word;
  const std::string* bytes = Read(access.address, allocations_.Clamp(access.address, access.size));
  if (bytes == nullptr || bytes->size() < poll.word_size) return word;
  word.value = NumberAt(*bytes, 0, poll.word_size);
  const size_t spacing = std::max(poll.spacing, poll.word_size);
  for (size_t at = 0; poll.until.HoldsFor(word.value) && at + poll.word_size <= bytes->size();
       at += spacing) {
    if (!poll.until.HoldsFor(NumberAt(*bytes, at, poll.word_size))) return word;
  }
  word.until = poll.until;
  return word;
}

std::vector<PolledValue> FootprintReader::ReadPolledWords() {
  std::vector<PolledValue> words;
  for (uint32_t loop = 0; loop < footprint_.loops.size(); ++loop) {
    const std::vector<code::BoundPoll>& polls = footprint_.loops[loop].polls;
    if (polls.empty()) words.push_back({.loop = loop});
    for (const code::BoundPoll& poll : polls) words.emplace_back(ReadPoll(poll)).loop = loop;
  }
  return words;
}

}  // namespace replaycheck::inject
