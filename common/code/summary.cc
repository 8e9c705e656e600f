#include "common/code/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/code/flow.h"
#include "common/code/instruction.h"
#include "common/code/interpreter.h"
#include "common/code/values.h"
#include "common/code/waits.h"
#include "common/types/events.h"

namespace replaycheck::code {
namespace {

// More distinct words than this through one pointer count as an array.
constexpr size_t kMaxWordsPerPointer = 4;

bool NeverWaits(std::string_view callee) {
  constexpr std::array kRuntimeCalls = {"malloc", "free", "vprintf", "__assertfail"};
  return std::ranges::find(kRuntimeCalls, callee) != kRuntimeCalls.end();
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

void GuessFromArguments(KernelCode& code) {
  const Uses uses =
      kGuessed | (code.hidden_polls ? kPolls : 0) | (code.hidden_writes ? kWrites : 0);
  if (uses == kGuessed) return;
  for (const Parameter& parameter : code.parameters) {
    if (parameter.offset % 8 != 0) continue;
    for (uint32_t at = 0; at + 8 <= parameter.size && code.accesses.size() < kMaxTouches; at += 8) {
      const Term argument{.index = parameter.offset + at, .wide = true};
      code.accesses.push_back({.address = {.exact = false, .terms = {argument}}, .uses = uses});
    }
  }
}

class Summariser {
 public:
  Summariser(const Cubin& cubin, const Flow& flow, const FunctionInfo& info)
      : cubin_(cubin),
        flow_(flow),
        steps_(Interpret(cubin, flow, info.parameter_base.value_or(~0U), values_)) {
    code_.parameters = info.parameters;
  }

  KernelCode Run() {
    const std::vector<uint32_t> polls = FindPolls(flow_, steps_, values_);
    fenced_ = std::ranges::any_of(flow_.steps, [](const Step& step) {
      return step.instruction.op == Op::kFence && step.instruction.strong;
    });
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      if (flow_.steps[step].leaves) AddCall(step);
      AddAccess(step, std::ranges::binary_search(polls, step));
    }
    for (const auto& [key, group] : groups_) Emit(group);
    Trim();
    GuessFromArguments(code_);
    return std::move(code_);
  }

 private:
  struct Use {
    uint32_t step = 0;
    Uses uses = 0;
    bool repeated = false;
  };
  // The accesses of one kind through one pointer, by address.
  using Group = std::map<ValueId, Use>;

  void AddCall(uint32_t step) {
    std::string_view callee;
    const Value& target = values_[steps_[step].address];
    if (const Symbol* symbol = flow_.steps[step].relocation.symbol) {
      callee = symbol->name;
    } else if (target.terms.size() == 1) {
      callee = values_.atom(target.terms[0].first).symbol;
    }
    if (NeverWaits(callee) || std::exchange(saw_unknown_call_, true)) return;
    code_.hidden_writes = true;
    if (!AnyCalleeCouldWait(cubin_)) return;
    code_.waits = code_.hidden_polls = true;
    code_.opaque =
        callee.empty() ? "it has an indirect call" : absl::StrCat("it calls ", std::string(callee));
  }

  void AddAccess(uint32_t step, bool polls) {
    const Instruction& instruction = flow_.steps[step].instruction;
    const StepValues& found = steps_[step];
    const Op op = instruction.op;
    if ((op != Op::kLoad && op != Op::kStore && op != Op::kAtomic) ||
        instruction.space != Space::kGlobal || found.on_stack) {
      return;
    }
    const Value& address = values_[found.address];
    Uses uses = op == Op::kLoad ? kReads : kWrites;
    if (op == Op::kAtomic) uses = OnlyReads(instruction, found) ? kReads : kWrites | kAtomic;
    // A plain store in a kernel that fences is a signal just as a volatile one is.
    if (instruction.strong || (op == Op::kStore && fenced_ && address.exact)) uses |= kStrong;
    if (polls) uses |= kPolls;
    if (!found.from_program) {
      // The driver's own buffers, such as that of a grid barrier, belong to one launch.
      if (values_.Contains(found.address, Atom::Kind::kDriver) && !address.data) return;
      code_.waits = code_.waits || polls;
      code_.hidden_polls = code_.hidden_polls || polls;
      code_.hidden_writes = code_.hidden_writes || (uses & kWrites) != 0;
      return;
    }
    code_.waits = code_.waits || polls;
    const auto [use, added] = groups_[{uses, values_.Pointers(found.address)}].try_emplace(
        found.address, Use{.step = step, .uses = uses});
    if (!added) use->second.repeated = true;
  }

  bool OnlyReads(const Instruction& instruction, const StepValues& found) const {
    return instruction.result != kNoRegister && instruction.atomic != AtomicKind::kCompareAndSwap &&
           instruction.atomic != AtomicKind::kExchange && found.operand == ValueId::kZero;
  }

  void Emit(const Group& group) {
    const bool array =
        group.size() > kMaxWordsPerPointer ||
        std::ranges::any_of(group, [&](auto& use) { return !values_[use.first].exact; });
    if (array) {
      ValueId common = group.begin()->first;
      for (const auto& use : group) common = values_.Join(common, use.first);
      code_.accesses.push_back({.address = ToFormula(common), .uses = group.begin()->second.uses});
      return;
    }
    for (const auto& [address, use] : group) {
      const Instruction& instruction = flow_.steps[use.step].instruction;
      Access access{.address = ToFormula(address), .size = instruction.size, .uses = use.uses};
      if (instruction.op == Op::kStore && (use.uses & kStrong) != 0 && !use.repeated) {
        if (Formula value = ToFormula(steps_[use.step].operand); value.exact) access.value = value;
        access.certain = AlwaysRuns(flow_, steps_, use.step);
      }
      code_.accesses.push_back(std::move(access));
    }
  }

  // Keeps what matters most, where there is more than a launch may carry.
  void Trim() {
    std::ranges::stable_sort(code_.accesses, {}, [](const Access& access) {
      return std::tuple((access.uses & kPolls) == 0, (access.uses & kWrites) == 0);
    });
    while (code_.accesses.size() > kMaxTouches) {
      const Uses uses = code_.accesses.back().uses;
      code_.hidden_polls = code_.hidden_polls || (uses & kPolls) != 0;
      code_.hidden_writes = code_.hidden_writes || (uses & kWrites) != 0;
      code_.accesses.pop_back();
    }
  }

  Formula ToFormula(ValueId id) {
    const Value& value = values_[id];
    Formula formula{.constant = static_cast<int32_t>(value.constant), .exact = value.exact};
    for (const auto& [index, scale] : value.terms) {
      const Atom& atom = values_.atom(index);
      // A loaded value with a factor is an index, which is not worth a read of the device.
      if (atom.kind == Atom::Kind::kDriver || atom.kind == Atom::Kind::kStack ||
          (atom.kind == Atom::Kind::kLoad && scale != 1)) {
        formula.exact = false;
        continue;
      }
      Term term{.kind = static_cast<Term::Kind>(atom.kind), .scale = static_cast<int32_t>(scale)};
      if (atom.kind == Atom::Kind::kArgument) {
        term.index = atom.offset;
        term.wide = IsWide(atom.offset);
      } else if (atom.kind == Atom::Kind::kGlobal) {
        term.index = GlobalIndex(atom.symbol);
      } else {
        term.operands = {ToFormula(atom.left), ToFormula(atom.right)};
      }
      formula.terms.push_back(std::move(term));
    }
    return formula;
  }

  bool IsWide(uint32_t offset) const {
    return offset % 8 == 0 && std::ranges::any_of(code_.parameters, [&](const Parameter& p) {
             return offset >= p.offset && offset + 8 <= p.offset + p.size;
           });
  }

  uint32_t GlobalIndex(std::string_view name) {
    const size_t index = std::ranges::find(code_.globals, name) - code_.globals.begin();
    if (index == code_.globals.size()) code_.globals.emplace_back(name);
    return index;
  }

  const Cubin& cubin_;
  const Flow& flow_;
  Values values_;
  std::vector<StepValues> steps_;
  std::map<std::pair<Uses, Value::Terms>, Group> groups_;
  bool fenced_ = false;
  bool saw_unknown_call_ = false;
  KernelCode code_;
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
  KernelCode code{.parameters = std::move(parameters),
                  .waits = true,
                  .hidden_polls = true,
                  .hidden_writes = true,
                  .opaque = std::move(reason)};
  GuessFromArguments(code);
  return code;
}

}  // namespace replaycheck::code
