#include "common/code/wait_loops.h"

#include <algorithm>

namespace replaycheck::code {

std::vector<WaitLoopReader::Exit> WaitLoopReader::ExitsOf(const Loop& loop) const {
  std::vector<Exit> exits;
  for (const uint32_t index : loop.blocks) {
    const Block& block = flow_.blocks[index];
    const bool ends_thread = flow_.steps[block.last - 1].instruction.op == Op::kExit;
    const auto stays = [&](uint32_t next) { return loop.Contains(next); };
    if (!ends_thread && std::ranges::all_of(block.next, stays)) continue;
    const bool when_taken = ends_thread || !stays(block.next[0]);
    exits.push_back({.step = block.last - 1,
                     .when_taken = when_taken,
                     .to_stay = conditions_.ToBranch(index, !when_taken),
                     .always_passed = std::ranges::all_of(loop.latches, [&](uint32_t latch) {
                       return structure_.Dominates(index, latch);
                     })});
  }
  return exits;
}

std::optional<WayOut> WaitLoopReader::WayOutAfter(const Poll& poll,
                                                  const std::vector<Exit>& exits) const {
  const auto exit = std::ranges::lower_bound(exits, poll.step, {}, &Exit::step);
  if (exit == exits.end()) return std::nullopt;
  const Step& step = flow_.steps[exit->step];
  if (step.instruction.op == Op::kIndirectBranch ||
      (exit->when_taken && !step.instruction.OnlyGuarded()))
    return std::nullopt;
  return WayOut{.section = step.section, .offset = step.offset, .when_taken = exit->when_taken};
}

bool WaitLoopReader::ReadCondition(const Test& to_leave, const Poll& poll, PolledWord& word) {
  const Instruction& instruction = flow_.steps[poll.step].instruction;
  const auto& [lower, upper] = steps_[poll.step].loaded;
  WaitCondition until{
      .comparison = to_leave.comparison, .wide = to_leave.wide, .is_signed = to_leave.is_signed};
  ValueId compared = to_leave.left;
  if (const Atom* masked = values_.AsAtom(compared);
      masked != nullptr && masked->kind == Atom::Kind::kAnd && !to_leave.wide &&
      values_.AsConstant(masked->right)) {
    until.mask = *values_.AsConstant(masked->right);
    compared = masked->left;
  }
  const bool on_this_word = values_.AsAtom(lower) != nullptr && compared == lower &&
                            (!to_leave.wide || to_leave.left_upper == upper);
  const bool against_fixed_value =
      values_.Uniform(to_leave.right) && values_.Uniform(to_leave.right_upper);
  // A load that extends the sign of a short word gives another value than the one in memory.
  if (!on_this_word || !against_fixed_value || instruction.is_signed) return false;
  word.until = until;
  word.low = formulas_.Write(to_leave.right);
  word.high = formulas_.Write(to_leave.right_upper);
  return true;
}

bool WaitLoopReader::ReadTimeLimit(const Test& test, const Loop& loop, WaitLoop& wait) {
  const ValueId difference = values_.Subtract(test.left, test.right);
  std::optional<uint32_t> now;
  uint32_t sign = 0;
  uint32_t sum_of_factors = 0;
  for (const auto& [index, scale] : values_[difference].terms) {
    const Atom& atom = values_.atom(index);
    if (atom.kind != Atom::Kind::kClock) continue;
    sum_of_factors += scale;
    if (!loop.Contains(structure_.BlockOf(atom.offset))) continue;
    if (now) return false;
    now = atom.offset;
    sign = scale;
  }
  // The difference is (now - start - ticks), or the negative of that.
  if (!now || sum_of_factors != 0 || (sign != 1 && sign != ~0U)) return false;
  const ValueId ticks =
      values_.Multiply(values_.Without(difference, Atom::Kind::kClock), values_.Constant(-sign));
  if (!values_.Uniform(ticks) || (wait.ticks && ticks != ticks_)) return false;
  ticks_ = ticks;
  wait.ticks = formulas_.Write(ticks);
  wait.nanoseconds = flow_.steps[*now].instruction.detail == kGlobalTimer;
  return true;
}

// Looks for a time limit in every comparison of the loop. That is for a loop whose exit condition
// could not be read, as when it goes through shared memory.
void WaitLoopReader::FindTimeLimit(const Loop& loop, WaitLoop& wait) {
  for (const uint32_t block : loop.blocks) {
    for (uint32_t step = flow_.blocks[block].first; step < flow_.blocks[block].last; ++step) {
      if (flow_.steps[step].instruction.op == Op::kCompare)
        ReadTimeLimit({.left = steps_[step].address, .right = steps_[step].operand}, loop, wait);
    }
  }
}

// Whether each side is fixed for the whole loop, or comes from one of the polls.
bool WaitLoopReader::IsOnlyAbout(const Test& test, std::span<const Poll> polls) const {
  const auto is_polled = [&](const Atom& atom) {
    const Atom* masked = atom.kind == Atom::Kind::kAnd ? values_.AsAtom(atom.left) : &atom;
    return masked != nullptr && std::ranges::any_of(polls, [&](const Poll& poll) {
             return masked == values_.AsAtom(steps_[poll.step].loaded[0]);
           });
  };
  return std::ranges::all_of(std::array{test.left, test.right}, [&](ValueId side) {
    return values_[side].exact && std::ranges::all_of(values_[side].terms, [&](const auto& term) {
             const Atom& atom = values_.atom(term.first);
             return is_polled(atom) || (atom.kind < Atom::Kind::kClock &&
                                        values_[atom.left].exact && values_[atom.right].exact);
           });
  });
}

WaitLoop WaitLoopReader::Read(std::span<const Poll> polls) {
  WaitLoop wait;
  const Loop* loop = polls.front().loop;
  const std::vector<Exit> exits = loop != nullptr ? ExitsOf(*loop) : std::vector<Exit>();
  for (const Poll& poll : polls) {
    PolledWord& word = wait.polls.emplace_back(
        PolledWord{.address = formulas_.Write(steps_[poll.step].address),
                   .size = std::min<uint32_t>(flow_.steps[poll.step].instruction.size, 8)});
    for (const Exit& exit : exits) {
      if (!exit.always_passed || poll.steers_outer_loop) continue;
      for (const Test& to_stay : exit.to_stay.all) {
        if (word.until.Known() || ReadCondition(to_stay.Negated(), poll, word)) break;
        ReadCondition(to_stay.Negated().Mirrored(), poll, word);
      }
    }
  }

  bool understood = !exits.empty() && std::ranges::none_of(polls, &Poll::steers_outer_loop);
  for (const Exit& exit : exits) {
    understood = understood && !exit.to_stay.left_out;
    for (const Test& test : exit.to_stay.all)
      understood = (ReadTimeLimit(test, *loop, wait) || IsOnlyAbout(test, polls)) && understood;
  }
  if (understood) wait.limit = wait.ticks ? WaitLimit::kClock : WaitLimit::kNone;
  wait.way_out = WayOutAfter(polls.front(), exits);
  if (loop != nullptr && !wait.ticks) FindTimeLimit(*loop, wait);
  return wait;
}

}  // namespace replaycheck::code
