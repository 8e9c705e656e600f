#include "common/code/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/code/conditions.h"
#include "common/code/formulas.h"
#include "common/code/lines.h"
#include "common/code/staging.h"
#include "common/code/wait_loops.h"
#include "common/types/events.h"

namespace replaycheck::code {
namespace {

// More distinct addresses than this through one pointer are merged into one array, as a launch has
// room for only kMaxAccesses accesses.
constexpr size_t kMaxWordsPerPointer = 4;

// Only the first loops get a source line. Finding one takes a pass over the cubin's whole line
// table, and a finding names only one loop.
constexpr size_t kMaxLoopsWithLines = 8;

// Some architectures leave cp.async.bulk to a routine of the driver.
bool IsBulkCopy(std::string_view callee) { return callee.starts_with("__cuda_syscall_cp_"); }

// The functions of the device runtime that are known not to wait for other work.
bool NeverWaits(std::string_view callee) {
  constexpr std::array kRuntimeCalls = {"malloc",
                                        "free",
                                        "vprintf",
                                        "__assertfail",
                                        "cudaGraphSetConditional",
                                        "cudaGetCurrentGraphExec"};
  return std::ranges::find(kRuntimeCalls, callee) != kRuntimeCalls.end() || IsBulkCopy(callee) ||
         callee.starts_with("cudaGraphKernelNode");
}

// A call through a pointer stays inside the cubin, so it can wait only if some function there has
// an instruction that can poll.
bool AnyCalleeCouldWait(const Cubin& cubin) {
  for (const Symbol& symbol : cubin.symbols()) {
    if (!symbol.function || symbol.kernel) continue;
    if (symbol.section == 0 && !NeverWaits(symbol.name)) return true;
    const std::string_view section = cubin.Contents(symbol.section);
    const std::string_view text =
        section.substr(std::min<uint64_t>(symbol.value, section.size()), symbol.size);
    for (size_t at = 0; at + kInstructionSize <= text.size(); at += kInstructionSize) {
      const Instruction instruction = Decode(text, at, cubin.sm());
      if ((instruction.strong && instruction.op != Op::kStore) || instruction.op == Op::kSleep) {
        return true;
      }
    }
  }
  return false;
}

// Where in constant bank 0 the driver puts blockDim.x.
uint32_t BlockSizeOffset(int sm) { return sm >= 100 ? 0x360 : 0; }

bool IsGlobalAccess(const Instruction& instruction, const StepValues& found) {
  const Op op = instruction.op;
  return (op == Op::kLoad || op == Op::kStore || op == Op::kAtomic || op == Op::kBulkStore) &&
         instruction.space == Space::kGlobal && !found.on_stack;
}

// Interprets the kernel. If some address cannot be traced to its source, it may have come through
// shared memory, which a second pass follows.
std::vector<StepValues> FollowValues(const Cubin& cubin, const Flow& flow, uint32_t parameter_base,
                                     Values& values) {
  std::vector<StepValues> steps = Interpret(cubin, flow, parameter_base, values);
  bool lost = false;
  for (size_t step = 0; step < steps.size(); ++step) {
    const Instruction& instruction = flow.steps[step].instruction;
    lost = lost || (IsGlobalAccess(instruction, steps[step]) && !steps[step].from_program);
  }
  if (!lost) return steps;
  const SharedMemoryPointers staged(flow, steps, values);
  return staged.empty() ? steps : Interpret(cubin, flow, parameter_base, values, &staged);
}

class Summariser {
 public:
  Summariser(const Cubin& cubin, const Flow& flow, const FunctionInfo& info)
      : cubin_(cubin),
        flow_(flow),
        values_(BlockSizeOffset(cubin.sm())),
        steps_(FollowValues(cubin, flow, info.parameter_base.value_or(~0U), values_)),
        code_{.parameters = info.parameters} {}

  KernelCode Run() {
    AddLoops();
    fenced_ = std::ranges::any_of(flow_.steps, [](const Step& step) {
      return step.instruction.op == Op::kFence && step.instruction.strong;
    });
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      if (flow_.steps[step].opaque_call) AddCall(step);
      if (flow_.steps[step].instruction.op == Op::kTensorStore) code_.hidden_writes = true;
      if (flow_.steps[step].instruction.writes_surface) code_.writes_surfaces = true;
      if (IsGlobalAccess(flow_.steps[step].instruction, steps_[step])) AddAccess(step);
    }
    for (const auto& [key, group] : groups_) Emit(group);
    Trim();
    if (code_.hidden_polls || code_.hidden_signals) NameAllGlobals();
    return std::move(code_);
  }

 private:
  struct Use {
    uint32_t step = 0;
    AccessFlags uses = 0;
    // Several instructions use this address, so the first one's value and guards do not tell all.
    bool repeated = false;
  };
  // The accesses of one kind through one pointer, by address.
  using Group = std::map<ValueId, Use>;

  // Whether the address is in one of the driver's own buffers, such as that of a grid barrier.
  // Those belong to one launch, so no other work can write them.
  bool InDriverBuffer(const StepValues& found) const {
    return !found.from_program && values_.Contains(found.address, Atom::Kind::kDriver) &&
           !values_[found.address].data;
  }

  void AddLoops() {
    std::map<uint32_t, std::vector<Poll>> by_head;
    for (const Poll& poll : FindPolls(flow_, steps_, values_, structure_)) {
      if (InDriverBuffer(steps_[poll.step])) continue;
      by_head[poll.loop != nullptr ? poll.loop->head : structure_.BlockOf(poll.step)].push_back(
          poll);
    }
    WaitLoopReader reader(flow_, steps_, values_, structure_, conditions_, formulas_);
    for (const auto& [head, polls] : by_head) {
      for (const Poll& poll : polls) loop_of_poll_[poll.step] = code_.loops.size();
      WaitLoop& wait = code_.loops.emplace_back(reader.Read(polls));
      // The load is often inlined from a header, and the closing branch is the program's own.
      const Loop* loop = polls.front().loop;
      const Step& closing =
          flow_.steps[loop != nullptr ? flow_.blocks[loop->latches.back()].last - 1
                                      : polls.front().step];
      wait.site = code_.loops.size() <= kMaxLoopsWithLines
                      ? SiteOf(cubin_, closing.section, closing.offset)
                      : LoopSite{.offset = closing.offset};
    }
    code_.waits = !code_.loops.empty();
  }

  // For a call whose body could not be followed: assumes the worst that the callee can do.
  void AddCall(uint32_t step) {
    std::string_view callee;
    const Value& target = values_[steps_[step].address];
    if (const Symbol* symbol = flow_.steps[step].relocation.symbol) {
      callee = symbol->name;
    } else if (target.terms.size() == 1) {
      callee = values_.atom(target.terms[0].first).symbol;
    }
    if (callee == "cudaGraphLaunch") code_.launches_graphs = true;
    if (IsBulkCopy(callee)) code_.hidden_writes = true;
    if (NeverWaits(callee) || saw_unknown_call_) return;
    saw_unknown_call_ = code_.hidden_writes = true;
    if (!AnyCalleeCouldWait(cubin_)) return;
    code_.waits = code_.hidden_polls = code_.hidden_signals = true;
    code_.opaque =
        callee.empty() ? "it has an indirect call" : absl::StrCat("it calls ", std::string(callee));
  }

  AccessFlags UsesOf(uint32_t step) const {
    const Instruction& instruction = flow_.steps[step].instruction;
    const StepValues& found = steps_[step];
    AccessFlags uses = instruction.op == Op::kLoad ? kReads : kWrites;
    if (instruction.op == Op::kAtomic)
      uses = OnlyReads(instruction, found) ? kReads : kWrites | kAtomic;
    if (instruction.strong) uses |= kStrong;
    // In a kernel that fences, a plain store to one fixed address is taken for a flag, as if it
    // were volatile. An array may as well be the data that the flag guards, so it is only marked as
    // fenced.
    if (instruction.op == Op::kStore && fenced_ && !instruction.strong)
      uses |= values_.Uniform(found.address) ? kStrong : kFenced;
    if (loop_of_poll_.contains(step)) uses |= kPolls;
    return uses;
  }

  // Notes an access whose address is not known.
  void NoteHidden(AccessFlags uses) {
    const bool writes = (uses & kWrites) != 0;
    code_.hidden_polls = code_.hidden_polls || (uses & kPolls) != 0;
    code_.hidden_writes = code_.hidden_writes || writes;
    code_.hidden_signals = code_.hidden_signals || (writes && (uses & (kStrong | kFenced)) != 0);
  }

  void AddAccess(uint32_t step) {
    const StepValues& found = steps_[step];
    const AccessFlags uses = UsesOf(step);
    if (InDriverBuffer(found)) return;
    if (!found.from_program) return NoteHidden(uses);
    const auto [use, added] = groups_[{uses, values_.Pointers(found.address)}].try_emplace(
        found.address, Use{.step = step, .uses = uses});
    if (!added) use->second.repeated = true;
  }

  // Whether an atomic serves as a load, as atomicAdd(p, 0) does.
  bool OnlyReads(const Instruction& instruction, const StepValues& found) const {
    return instruction.result != kNoRegister && instruction.atomic != AtomicKind::kCompareAndSwap &&
           instruction.atomic != AtomicKind::kExchange && found.operand == ValueId::kZero;
  }

  // Emits each address of the group, or one array in place of them all.
  void Emit(const Group& group) {
    const auto inexact = [&](const auto& use) { return !values_[use.first].exact; };
    const auto indexed = [&](const auto& use) { return !values_.Uniform(use.first); };
    const bool one_array = group.size() > kMaxWordsPerPointer ||
                           std::ranges::any_of(group, inexact) ||
                           std::ranges::count_if(group, indexed) > 1;
    if (!one_array) {
      for (const auto& [address, use] : group) Emit(address, use);
      return;
    }
    ValueId common = group.begin()->first;
    for (const auto& use : group) common = values_.Join(common, use.first);
    Use first = std::ranges::min_element(group, {}, [](const auto& use) {
                  return use.second.step;
                })->second;
    first.repeated = true;
    Emit(common, first);
  }

  void Emit(ValueId address, const Use& use) {
    const Instruction& instruction = flow_.steps[use.step].instruction;
    AccessPattern access{
        .address = formulas_.Write(address), .size = instruction.size, .uses = use.uses};
    if ((use.uses & kPolls) != 0) access.uses |= loop_of_poll_.at(use.step) << kLoopShift;
    if (access.address.strides.Any()) BoundByGuards(conditions_.ToReach(use.step), access);
    if (instruction.op == Op::kStore && !use.repeated && access.address.exact) {
      const ValueId value = steps_[use.step].operand;
      if (values_.Uniform(value)) access.value = formulas_.Write(value);
      if (access.value && flow_.blocks[structure_.BlockOf(use.step)].cycle == 0)
        access.guards = GuardsOf(conditions_.ToReach(use.step), access);
    }
    code_.accesses.push_back(std::move(access));
  }

  // For an access that is indexed by thread or block. If it is behind `if (index < count)`, this
  // sets its span from that count. It marks it dense if nothing else can keep a thread from making
  // it.
  void BoundByGuards(const PathCondition& tests, AccessPattern& access) {
    bool dense = !tests.left_out;
    const Strides& strides = access.address.strides;
    const uint32_t element = strides.thread != 0 ? strides.thread : strides.block;
    for (Test test : tests.all) {
      if (values_.Uniform(test.left)) test = test.Mirrored();
      if (values_.Uniform(test.left)) continue;
      const Formula index = formulas_.Write(test.left);
      const Strides& by = index.strides;
      // Such as `threadIdx.x == 0` before an access for each block.
      if (index.exact && by == Strides{.thread = 1} && strides.thread == 0) continue;
      const bool below =
          test.comparison == Comparison::kLess || test.comparison == Comparison::kLessOrEqual;
      const bool same_index = strides == Strides{.thread = by.thread * element,
                                                 .block = by.block * element,
                                                 .block_start = by.block_start * element};
      const bool is_bounds_check =
          index.exact && below && same_index && values_.Uniform(test.right);
      if (!is_bounds_check || access.span) {
        dense = false;
        continue;
      }
      ValueId count = values_.Subtract(test.right, test.left);
      if (test.comparison == Comparison::kLessOrEqual)
        count = values_.Add(count, values_.Constant(1));
      for (const Atom::Kind kind :
           {Atom::Kind::kThread, Atom::Kind::kBlock, Atom::Kind::kBlockStart})
        count = values_.Without(count, kind);
      access.span = formulas_.Write(values_.Multiply(count, values_.Constant(element)));
    }
    if (dense) access.uses |= kDense;
  }

  // The comparisons that decide whether a store is made; unset if more than those decides it. For a
  // store to one address, a test on thread indices alone is taken to let some thread through. For
  // an indexed store, it is the first thread that must get through.
  std::optional<std::vector<Guard>> GuardsOf(const PathCondition& tests,
                                             const AccessPattern& store) {
    const bool any_thread = !store.address.strides.Any();
    if (any_thread ? tests.left_out_data : tests.left_out) return std::nullopt;
    std::vector<Guard> guards;
    for (const Test& test : tests.all) {
      if (any_thread && !values_[test.left].data && !values_[test.right].data) continue;
      if (test.wide) return std::nullopt;
      guards.push_back({.comparison = test.comparison,
                        .is_signed = test.is_signed,
                        .left = formulas_.Write(test.left),
                        .right = formulas_.Write(test.right)});
    }
    return guards;
  }

  // A launch has room for kMaxAccesses accesses. Polls are kept first, and then writes. The rest
  // count as hidden.
  void Trim() {
    std::ranges::stable_sort(code_.accesses, {}, [](const AccessPattern& access) {
      return std::tuple((access.uses & kPolls) == 0, (access.uses & kWrites) == 0);
    });
    for (; code_.accesses.size() > kMaxAccesses; code_.accesses.pop_back())
      NoteHidden(code_.accesses.back().uses);
  }

  // A hidden pointer may point to any global variable that the code names, so all of them are
  // listed.
  void NameAllGlobals() {
    for (const Atom& atom : values_.atoms()) {
      if (atom.kind == Atom::Kind::kGlobal) formulas_.GlobalIndex(atom.symbol);
    }
  }

  const Cubin& cubin_;
  const Flow& flow_;
  Values values_;
  std::vector<StepValues> steps_;
  KernelCode code_;
  Structure structure_{flow_};
  Conditions conditions_{flow_, steps_, values_, structure_};
  FormulaWriter formulas_{values_, code_};
  std::map<uint32_t, uint32_t> loop_of_poll_;
  std::map<std::pair<AccessFlags, Value::Terms>, Group> groups_;
  bool fenced_ = false;
  bool saw_unknown_call_ = false;
};

}  // namespace

KernelCode Summarise(const Cubin& cubin, const Symbol& kernel) {
  FunctionInfo info = cubin.InfoOf(kernel.section);
  if (!KnownArchitecture(cubin.sm())) {
    return OpaqueKernel(std::move(info.parameters),
                        absl::StrCat("sm_", cubin.sm(), " is not a known architecture"));
  }
  const absl::StatusOr<Flow> flow = BuildFlow(cubin, kernel);
  if (!flow.ok()) {
    return OpaqueKernel(std::move(info.parameters), std::string(flow.status().message()));
  }
  return Summariser(cubin, *flow, info).Run();
}

KernelCode OpaqueKernel(std::vector<Parameter> parameters, std::string reason) {
  return {.parameters = std::move(parameters),
          .waits = true,
          .hidden_polls = true,
          .hidden_writes = true,
          .hidden_signals = true,
          .opaque = std::move(reason)};
}

}  // namespace replaycheck::code
