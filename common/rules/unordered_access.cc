// Work that uses the same memory has no ordering, so ncu can change which side goes first.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void UnorderedAccess(const Evidence& evidence, Findings& findings) {
  for (const auto& [pair, count] : evidence.pairs) {
    if (pair.kind != model::PairKind::kConflict) continue;
    const model::Work& first = *pair.first;
    const model::Work& second = *pair.second;
    const bool reversed = pair.timing() == model::Timing::kReversed;
    // A kernel's extent is unknown, so two kernels with one pointer may well keep apart. Launches
    // of the same kernel most often do.
    const bool two_kernels = first.kind == second.kind;
    if (two_kernels && !reversed) continue;
    Outcome outcome = reversed ? Outcome::kWrong : Outcome::kOk;
    if (two_kernels) outcome = first.kernel == second.kernel ? Outcome::kOk : Outcome::kUnknown;

    Outcomes outcomes = ncu::WhereSerialised(outcome, pair.Serialised());
    if (first.range != second.range) outcomes.Add(ncu::WhereMarked(outcome));
    // Range replay keeps the overlap of kernels and device copies, but not that of host copies.
    outcomes.Add(ncu::WhereRangeRepeated(outcome, first.range != 0 && pair.host_copy));
    // A range starts with the GPU drained, so it must hold the work that delayed the first side.
    std::vector<Extent> extents;
    if (outcome != Outcome::kOk) extents.push_back({.first = first.head, .last = second.id});
    const bool first_writes = pair.first_touch.Has(kWrites);
    findings.push_back({.rule = Rule::kUnorderedAccess,
                        .confidence = Fails(outcome) ? Confidence::kLikely : Confidence::kPossible,
                        .outcomes = outcomes,
                        .parties = {first.As(first_writes ? Role::kWriter : Role::kReader),
                                    second.As(pair.second_writes ? Role::kWriter : Role::kReader)},
                        .memory = pair.place,
                        .enclosing = Enclosing(first, second.called),
                        .extents = extents,
                        .count = count});
  }
}

}  // namespace replaycheck::rules
