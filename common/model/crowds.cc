#include "common/model/crowds.h"

#include <algorithm>
#include <iterator>

namespace replaycheck::model {

Crowds::Map::iterator Crowds::Find(size_t band, Address address) {
  auto at = crowds_.upper_bound({band, address});
  if (at == crowds_.begin()) return crowds_.end();
  --at;
  return at->first.first == band && address <= at->second.last ? at : crowds_.end();
}

void Crowds::AddToCrowd(const MemoryAccess& access, const Work& work) {
  const auto crowd = Find(AccessIndex<WorkPtr>::BandNumber(access), access.address);
  if (crowd != crowds_.end()) crowd->second.Add(work);
}

std::optional<Address> Crowds::PrecedingUpTo(const EntryRun& run, StreamId stream, Sought sought) {
  auto found = Find(run.band, run.first);
  const bool is_new = found == crowds_.end();
  if (is_new) found = crowds_.try_emplace({run.band, run.first}).first;
  Crowd& crowd = found->second;

  // It takes in the rest of the run, as far as the next crowd.
  const auto next = std::next(found);
  const bool has_next = next != crowds_.end() && next->first.first == run.band;
  const Address last = has_next ? std::min(run.last, next->first.second - 1) : run.last;
  if (is_new || crowd.last < last) {
    const EntryRun rest{
        .band = run.band, .first = is_new ? run.first : crowd.last + 1, .last = last};
    index_.ForEachUserIn(rest, [&](const WorkPtr& work) { crowd.Add(*work); });
    crowd.last = last;
  }
  const auto can_pass = [&](const Clock& entries, bool is_sought) {
    return is_sought ? entries.AllComplete([&](StreamPosition at) { return order_.Complete(at); })
                     : order_.AllPrecede(entries, stream);
  };
  if (!can_pass(crowd.memsets, sought.memset) || !can_pass(crowd.others, sought.other))
    return std::nullopt;
  return crowd.last;
}

}  // namespace replaycheck::model
