#include "common/code/waits.h"

#include <algorithm>
#include <bitset>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace replaycheck::code {
namespace {

// Besides registers, a polled value can travel through these.
constexpr size_t kSharedMemory = kRegisterCount;
constexpr size_t kBlockVote = kRegisterCount + 1;
constexpr size_t kFirstStackBit = kRegisterCount + 2;
constexpr size_t kStackBits = 256;
using Taint = std::bitset<kFirstStackBit + kStackBits>;

// Traces what one load feeds, within the cycle that holds it.
class Tracer {
 public:
  Tracer(const Flow& flow, const std::vector<StepValues>& steps, uint32_t source)
      : flow_(flow), steps_(steps), source_(source) {}

  bool SteersLoop(uint32_t start) {
    absl::flat_hash_map<uint32_t, Taint> entries;
    std::set<uint32_t> waiting = {start};
    while (!waiting.empty()) {
      const uint32_t index = waiting.extract(waiting.begin()).value();
      const Block& block = flow_.blocks[index];
      taint_ = entries[index];
      for (uint32_t step = block.first; step < block.last; ++step) Execute(step);
      for (const uint32_t next : block.next) {
        Taint& entry = entries[next];
        if (flow_.blocks[next].cycle != block.cycle || (entry | taint_) == entry) continue;
        entry |= taint_;
        waiting.insert(next);
      }
    }
    return steers_ && !retries_;
  }

 private:
  bool Has(uint32_t reg) const { return reg < kRegisterCount && taint_[reg]; }

  void Mark(const Instruction& instruction, uint32_t reg, bool tainted) {
    if (reg < kRegisterCount && (tainted || !instruction.conditional)) taint_[reg] = tainted;
  }

  size_t StackBit(uint32_t step) const {
    return kFirstStackBit + (steps_[step].slot.value_or(0) / 4 % kStackBits);
  }

  void Execute(uint32_t step) {
    const Instruction& instruction = flow_.steps[step].instruction;
    bool tainted =
        Has(instruction.a.reg) || Has(instruction.b.reg) || Has(instruction.c.reg) ||
        std::ranges::any_of(instruction.predicates_in, [&](Register p) { return Has(p); });
    // A debug build reaches shared memory through generic addresses.
    const bool shared = !steps_[step].on_stack && !steps_[step].from_program;
    switch (instruction.op) {
      case Op::kBranch:
      case Op::kIndirectBranch:
      case Op::kExit:
      case Op::kReturn:
        steers_ = steers_ || (tainted && (instruction.conditional || Has(instruction.a.reg)));
        return;
      case Op::kStore:
        if (tainted && steps_[step].on_stack) taint_.set(StackBit(step));
        if (tainted && shared) taint_.set(kSharedMemory);
        return;
      case Op::kLoad:
        tainted = tainted || (steps_[step].on_stack && taint_[StackBit(step)]) ||
                  (shared && taint_[kSharedMemory]);
        break;
      case Op::kBlockVote:
        if (tainted) taint_.set(kBlockVote);
        return;
      case Op::kBlockVoteResult:
        tainted = taint_[kBlockVote];
        break;
      default:
        break;
    }
    if (step == source_) {
      retries_ = instruction.atomic == AtomicKind::kCompareAndSwap && Has(instruction.b.reg);
      tainted = true;
    }
    for (uint32_t word = 0; word < instruction.result_words; ++word) {
      Mark(instruction, instruction.result + word, tainted);
    }
    for (const Register predicate : instruction.predicates_out)
      Mark(instruction, predicate, tainted);
  }

  const Flow& flow_;
  const std::vector<StepValues>& steps_;
  uint32_t source_;
  Taint taint_;
  bool steers_ = false;
  bool retries_ = false;
};

bool CouldPoll(const Instruction& instruction, const StepValues& step, const Values& values,
               bool cycle_pauses) {
  if (instruction.space != Space::kGlobal || instruction.result == kNoRegister || step.on_stack) {
    return false;
  }
  if (instruction.op == Op::kAtomic) {
    if (instruction.atomic != AtomicKind::kCount) return true;
    // Adding nothing is a read, and taking away is how a semaphore is tried.
    const std::optional<uint32_t> amount = values.AsConstant(step.operand);
    return amount && static_cast<int32_t>(*amount) <= 0;
  }
  // A fence or a sleep makes the compiler repeat even a plain load.
  return instruction.op == Op::kLoad &&
         (instruction.strong || (cycle_pauses && values[step.address].exact));
}

std::vector<bool> BlocksThatReach(const Flow& flow, uint32_t target) {
  std::vector<bool> reaches(flow.blocks.size());
  std::vector<uint32_t> stack = {target};
  while (!stack.empty()) {
    const uint32_t block = stack.back();
    stack.pop_back();
    if (reaches[block]) continue;
    reaches[block] = true;
    stack.insert(stack.end(), flow.blocks[block].previous.begin(),
                 flow.blocks[block].previous.end());
  }
  return reaches;
}

}  // namespace

std::vector<uint32_t> FindPolls(const Flow& flow, const std::vector<StepValues>& steps,
                                const Values& values) {
  absl::flat_hash_set<uint32_t> pausing;
  for (const Block& block : flow.blocks) {
    for (uint32_t step = block.first; step < block.last; ++step) {
      const Op op = flow.steps[step].instruction.op;
      if (op == Op::kFence || op == Op::kSleep) pausing.insert(block.cycle);
    }
  }
  std::vector<uint32_t> polls;
  for (uint32_t index = 0; index < flow.blocks.size(); ++index) {
    const Block& block = flow.blocks[index];
    if (block.cycle == 0) continue;
    const bool pauses = pausing.contains(block.cycle);
    for (uint32_t step = block.first; step < block.last; ++step) {
      if (CouldPoll(flow.steps[step].instruction, steps[step], values, pauses) &&
          Tracer(flow, steps, step).SteersLoop(index)) {
        polls.push_back(step);
      }
    }
  }
  return polls;
}

bool AlwaysRuns(const Flow& flow, const std::vector<StepValues>& steps, uint32_t step) {
  const auto home = std::ranges::upper_bound(flow.blocks, step, {}, &Block::first) - 1;
  if (home->cycle != 0 || steps[step].data_dependent) return false;
  const std::vector<bool> reaches = BlocksThatReach(flow, home - flow.blocks.begin());
  for (uint32_t index = 0; index < flow.blocks.size(); ++index) {
    const Block& block = flow.blocks[index];
    if (!reaches[index] || &block == &*home || !steps[block.last - 1].data_dependent) continue;
    if (flow.steps[block.last - 1].instruction.op == Op::kExit ||
        !std::ranges::all_of(block.next, [&](uint32_t next) { return reaches[next]; })) {
      return false;
    }
  }
  return true;
}

}  // namespace replaycheck::code
