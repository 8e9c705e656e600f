#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <random>
#include <sstream>

#include "common/code/binding.h"
#include "common/code/loop_cutter.h"
#include "common/code/summary.h"

namespace replaycheck::code {
namespace {

constexpr Address kFirst = 0x7f0000001000;
constexpr Address kSecond = 0x7f0000002000;
constexpr Address kGlobal = 0x7f0000003000;
constexpr Address kLoaded = 0x7f0000004000;

// One build of tests/code/kernels.cu.
class Build {
 public:
  explicit Build(const std::string& name)
      : bytes_(Read(name)), cubin_(Cubin::Parse(bytes_).value()) {}

  const std::string& bytes() const { return bytes_; }
  const Cubin& cubin() const { return cubin_; }

  KernelCode Code(std::string_view kernel) const {
    const Symbol* symbol = cubin_.FindKernel(kernel);
    REQUIRE(symbol != nullptr);
    return Summarise(cubin_, *symbol);
  }

  // Memory holds kLoaded at kFirst + 16, and cannot be read elsewhere. With `threads`, the grid is
  // known, and has three blocks.
  Action Launch(std::string_view kernel, std::array<uint64_t, 3> arguments = {kFirst, kSecond},
                uint32_t threads = 0) const {
    const KernelCode code = Code(kernel);
    const std::vector<Address> globals(code.globals.size(), kGlobal);
    const auto read = [](Address at, size_t /*size*/) {
      return at == kFirst + 16 ? std::optional(kLoaded) : std::nullopt;
    };
    Action action{.grid = {3, 1, 1}, .block = {threads, 1, 1}};
    Binder(code).Bind(
        {.packed = {reinterpret_cast<const char*>(arguments.data()), sizeof arguments},
         .globals = globals,
         .read = read},
        action);
    return action;
  }

 private:
  static std::string Read(const std::string& name) {
    std::ostringstream bytes;
    bytes << std::ifstream(CUBIN_FOLDER "/" + name + ".cubin", std::ios::binary).rdbuf();
    return bytes.str();
  }

  std::string bytes_;
  Cubin cubin_;
};

std::string EachArchitecture() {
  return GENERATE(as<std::string>(), "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100",
                  "sm_120");
}

// The address and size of each access with that use.
using Spans = std::vector<std::pair<Address, uint64_t>>;
Spans With(AccessFlags use, const Action& action) {
  Spans spans;
  for (const MemoryAccess& access : action.accesses) {
    if (access.Has(use)) spans.emplace_back(access.address, access.size);
  }
  return spans;
}

TEST_CASE("Exactly the kernels that wait are seen to") {
  const std::string name = EachArchitecture() + GENERATE(as<std::string>(), "", "_debug");
  const Build build(name);
  int kernels = 0;
  for (const Symbol& symbol : build.cubin().symbols()) {
    if (!symbol.kernel) continue;
    CAPTURE(name, symbol.name);
    ++kernels;
    const KernelCode code = build.Code(symbol.name);
    // Without optimisation the grid barrier cannot be told from a wait of the program's own.
    const bool barrier = name.ends_with("_debug") && symbol.name == "runs_grid_sync";
    CHECK(code.waits == (barrier || !symbol.name.starts_with("runs_")));
    CHECK(code.opaque.empty() == (symbol.name != "calls_pointer"));
  }
  CHECK(kernels == 38);
}

TEST_CASE("A kernel whose wait loops are cut waits no longer, and only their guards change") {
  const std::string name = EachArchitecture();
  const Build build(name);
  for (const Symbol& symbol : build.cubin().symbols()) {
    if (!symbol.kernel || symbol.name == "calls_pointer") continue;
    CAPTURE(name, symbol.name);
    const KernelCode code = build.Code(symbol.name);
    const std::optional<std::string> cut = CutWaitLoops(build.bytes(), symbol.name);
    CHECK(cut.has_value() == code.waits);
    if (!cut) continue;
    const Cubin cubin = Cubin::Parse(*cut).value();
    CHECK_FALSE(Summarise(cubin, *cubin.FindKernel(symbol.name)).waits);
    size_t changed_bytes = 0;
    for (size_t i = 0; i < cut->size(); ++i) changed_bytes += (*cut)[i] != build.bytes()[i] ? 1 : 0;
    CHECK(changed_bytes <= code.loops.size());
  }
}

TEST_CASE("The polled address comes from the arguments, a global or a loaded pointer") {
  const std::string name = EachArchitecture() + GENERATE(as<std::string>(), "", "_debug");
  CAPTURE(name);
  const Build build(name);
  CHECK(With(kPolls, build.Launch("waits_volatile")) == Spans{{kSecond + 8, 4}});
  CHECK(With(kPolls, build.Launch("waits_wide")) == Spans{{kFirst, 8}});
  CHECK(With(kPolls, build.Launch("waits_byte")) == Spans{{kFirst + 3, 1}});
  CHECK(With(kPolls, build.Launch("waits_in_callee")) == Spans{{kSecond, 4}});
  CHECK(With(kPolls, build.Launch("waits_in_struct", {4, kFirst, kSecond})) == Spans{{kSecond, 4}});
  CHECK(With(kPolls, build.Launch("waits_behind_pointer")) == Spans{{kLoaded + 4, 4}});
  CHECK(With(kPolls, build.Launch("waits_global")) == Spans{{kGlobal, 4}});
  CHECK(With(kPolls, build.Launch("waits_for_rank", {kFirst, 2})) == Spans{{kFirst + 12, 4}});
  CHECK(With(kPolls, build.Launch("waits_per_thread")) == Spans{{kFirst, 0}});
  CHECK((build.Launch("waits_behind_pointer", {kSecond}).flags & kHiddenPolls) != 0);
}

TEST_CASE("A lock is the kernel's own, and a neighbour's flag is not") {
  const Build build(EachArchitecture());
  CHECK(With(kSelfWritten, build.Launch("waits_lock")) == Spans{{kFirst, 4}});
  CHECK(With(kSelfWritten, build.Launch("waits_for_rank", {kFirst, 2})).empty());
}

TEST_CASE("A pointer is followed through shared memory, and an index spans the grid") {
  const Build build(EachArchitecture());
  const Action staged = build.Launch("waits_staged");
  CHECK(With(kPolls, staged) == Spans{{kLoaded, 4}});
  CHECK((staged.flags & kHiddenPolls) == 0);
  CHECK(With(kPolls, build.Launch("waits_per_thread", {kFirst}, 32)) == Spans{{kFirst, 128}});
  CHECK(With(kPolls, build.Launch("waits_fenced_per_block", {kFirst}, 32)) == Spans{{kFirst, 12}});
}

TEST_CASE("A wait's test and its time limit are read from the code") {
  const Build build(EachArchitecture());
  const KernelCode code = build.Code("waits_for_turn_or_time");
  const std::array<uint64_t, 3> arguments = {kFirst, 5, 20 * kMillisecond};
  const std::vector<BoundLoop> loops = BindLoops(
      code, {.packed = {reinterpret_cast<const char*>(arguments.data()), sizeof arguments}}, {});
  REQUIRE(!loops.empty());
  CHECK(code.Limit() == WaitLimit::kClock);
  CHECK(loops[0].limit == 20 * kMillisecond);
  CHECK(loops[0].limit_is_whole);
  const WaitCondition& until = loops[0].polls.at(0).until;
  CHECK((until.HoldsFor(5) && until.HoldsFor(6) && !until.HoldsFor(4) && !until.HoldsFor(~0U)));
  // A count of tries is a limit that is not known.
  CHECK(build.Code("waits_volatile").Limit() == WaitLimit::kUnknown);
}

TEST_CASE("A wait loop has its source line, where the cubin has lines") {
  const std::string name = EachArchitecture();
  const LoopSite bare = Build(name).Code("waits_byte").loops.at(0).site;
  CHECK((bare.offset != 0 && bare.file.empty()));
  const LoopSite site = Build(name + "_debug").Code("waits_byte").loops.at(0).site;
  std::ifstream source(site.file);
  std::string line;
  for (uint32_t number = 0; number < site.line; ++number) std::getline(source, line);
  CHECK(line == "  WHILE(!flag[3]) {}");
}

// The same kernel, with a term that adds nothing in each address, so that Binder has no shortcut.
KernelCode WithLongerFormulas(KernelCode code) {
  for (AccessPattern& access : code.accesses) {
    std::vector<Term>& terms = access.address.terms;
    if (terms.size() == 1 && terms[0].kind == Term::Kind::kArgument)
      terms.push_back({.scale = 0, .index = terms[0].index, .wide = terms[0].wide});
  }
  return code;
}

TEST_CASE("A launch has the same accesses with and without shortcuts, in both forms of arguments") {
  const std::string name = EachArchitecture();
  const Build build(name);
  constexpr auto kValues = std::to_array<uint64_t>({kFirst, kSecond, kFirst + 4, 0, 7, UINT64_MAX});
  const unsigned seed = GENERATE(1, 2);
  std::mt19937 random(seed);
  size_t accesses = 0;
  for (const Symbol& symbol : build.cubin().symbols()) {
    if (!symbol.kernel) continue;
    const KernelCode code = build.Code(symbol.name);
    const KernelCode longer = WithLongerFormulas(code);
    for (uint32_t threads = 0; threads < 32; ++threads) {
      std::array<uint64_t, 64> words{};
      std::ranges::generate(words, [&] { return kValues[random() % kValues.size()]; });
      const std::string_view packed(reinterpret_cast<const char*>(words.data()), sizeof words);
      std::vector<const void*> pointers;
      pointers.reserve(code.parameters.size());
      for (const Parameter& parameter : code.parameters)
        pointers.push_back(&packed.at(parameter.offset));
      const auto bind = [&](const KernelCode& kernel, const Binding& binding) {
        Action action{.grid = {3, 1, 1}, .block = {threads, 1, 1}};
        Binder(kernel).Bind(binding, action);
        return action;
      };
      CAPTURE(name, seed, symbol.name, threads);
      const Action expected = bind(longer, {.packed = packed});
      accesses += expected.accesses.size();
      REQUIRE(bind(code, {.packed = packed}) == expected);
      REQUIRE(bind(code, {.arguments = pointers.data()}) == expected);
      // Arguments that are cut short or missing are not read.
      const Binding cut{.packed = packed.substr(0, threads)};
      REQUIRE(bind(code, cut) == bind(longer, cut));
      if (!pointers.empty()) pointers[threads % pointers.size()] = nullptr;
      const Binding missing{.arguments = pointers.data()};
      REQUIRE(bind(code, missing) == bind(longer, missing));
    }
  }
  CHECK(accesses > 500);
}

TEST_CASE("Reads and writes are told apart") {
  const Action copy = Build(EachArchitecture()).Launch("runs_copy");
  CHECK(With(kReads, copy) == Spans{{kFirst, 0}});
  CHECK(With(kWrites, copy) == Spans{{kSecond, 0}});
}

TEST_CASE("A signal has its value, and is certain only if every launch makes it") {
  const Build build(EachArchitecture());
  const std::array<uint64_t, 2> arguments = {kFirst, kSecond + 7};
  const Binding binding{
      .packed = {reinterpret_cast<const char*>(arguments.data()), sizeof arguments}};
  const std::vector<KnownStore> always = KnownStores(build.Code("runs_signal"), binding, {});
  const std::vector<KnownStore> sometimes =
      KnownStores(build.Code("runs_signal_on_error"), binding, {});
  REQUIRE(always.size() == 1);
  REQUIRE(sometimes.size() == 1);
  CHECK(always[0].value == static_cast<uint32_t>(kSecond + 7));
  CHECK(always[0].certain);
  CHECK(!sometimes[0].certain);
}

TEST_CASE("Code of an unknown architecture may wait on any argument") {
  std::string bytes = Build("sm_100").bytes();
  constexpr size_t kSmInFlags = 49;
  bytes[kSmInFlags] = static_cast<char>(200);
  const Cubin cubin = Cubin::Parse(bytes).value();
  const KernelCode code = Summarise(cubin, *cubin.FindKernel("runs_copy"));
  CHECK(code.waits);
  CHECK(!code.opaque.empty());
}

TEST_CASE("What is no whole cubin is refused") {
  const std::string bytes = Build("sm_90").bytes();
  for (const size_t length : {size_t{0}, size_t{3}, size_t{63}, size_t{64}, bytes.size() / 2}) {
    CHECK(!Cubin::Parse(bytes.substr(0, length)).ok());
  }
}

}  // namespace
}  // namespace replaycheck::code
