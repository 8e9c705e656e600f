// Prints what the decoder makes of a cubin, one instruction a line, to compare with nvdisasm.
#include <iostream>

#include "common/code/cubin.h"
#include "common/code/instruction.h"
#include "common/platform/files.h"

namespace replaycheck::code {
namespace {

std::string_view KindOf(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kLoad:
      return "load";
    case Op::kStore:
      return "store";
    case Op::kAtomic:
      return "atomic";
    case Op::kLoadConstant:
      return "constant";
    case Op::kBranch:
      return "branch";
    case Op::kIndirectBranch:
      return "jump";
    case Op::kCall:
    case Op::kIndirectCall:
      return "call";
    case Op::kReturn:
      return "return";
    case Op::kExit:
      return "exit";
    case Op::kFence:
      return "fence";
    case Op::kSleep:
      return "sleep";
    case Op::kClock:
      return "clock";
    default:
      return "other";
  }
}

int Dump(const std::string& path) {
  const auto file = platform::MappedFile::Open(path);
  const Cubin cubin = Cubin::Parse(file.value()->bytes()).value();
  for (const Symbol& symbol : cubin.symbols()) {
    if (!symbol.function || symbol.value != 0) continue;
    const std::string_view text = cubin.Contents(symbol.section);
    for (size_t offset = 0; offset < text.size(); offset += kInstructionSize) {
      const Instruction i = Decode(text, offset, cubin.sm());
      std::cout << symbol.name << ' ' << offset << ' ' << KindOf(i) << ' ' << i.conditional << ' '
                << i.strong << ' ' << i.result << ' ' << i.a.reg << ' ' << i.offset << ' '
                << int{i.size} << ' ' << i.target << '\n';
    }
  }
  return 0;
}

}  // namespace
}  // namespace replaycheck::code

// NOLINTNEXTLINE(bugprone-exception-escape): a test fails on the crash.
int main(int argc, char** argv) { return argc == 2 ? replaycheck::code::Dump(argv[1]) : 2; }
