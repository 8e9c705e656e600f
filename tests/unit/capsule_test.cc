// A capsule's reach, the search for answers, and the classes of fidelity.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <initializer_list>

#include "common/capsule/answers.h"
#include "common/capsule/fidelity.h"
#include "common/capsule/files.h"
#include "common/capsule/reach.h"

namespace replaycheck::capsule {
namespace {

template <class Word>
std::string BytesOfWords(std::initializer_list<Word> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(Word)};
}

std::vector<Address> TakeReached(Reach& reach) {
  std::vector<Address> addresses;
  while (const std::optional<Allocated> next = reach.Next()) addresses.push_back(next->address);
  return addresses;
}

TEST_CASE("Each allocation that a word points into is reached once") {
  Reach reach({{.address = 0x1000, .size = 16},
               {.address = 0x2000, .size = 16},
               {.address = 0x3000, .size = 16}});
  reach.Scan(BytesOfWords<Address>({0xfff, 0x100f, 0x2011, 0x3011, 0x1000}));
  CHECK(TakeReached(reach) == std::vector<Address>{0x1000});
  reach.Scan(BytesOfWords<Address>({0x1008, 0x3000}));
  CHECK(TakeReached(reach) == std::vector<Address>{0x3000});
}

TEST_CASE("The end of an allocation leads to it, unless another starts there") {
  Reach reach({{.address = 0x1000, .size = 16},
               {.address = 0x1010, .size = 16},
               {.address = 0x3000, .size = 7}});
  reach.Scan(BytesOfWords<Address>({0x1010, 0x3007}));
  CHECK(TakeReached(reach) == std::vector<Address>{0x1010, 0x3000});
}

TEST_CASE("An array is followed into the mappings that adjoin it") {
  const auto mapping = [](Address address) {
    return Allocated{.address = address, .size = 0x1000, .kind = MemoryKind::kVirtual};
  };
  Reach reach({mapping(0x1000), mapping(0x2000), mapping(0x3000), mapping(0x5000)});
  reach.Scan(BytesOfWords<Address>({0x2ff0}));
  CHECK(TakeReached(reach) == std::vector<Address>{0x2000, 0x3000});
}

Spans EveryOtherWord(uint64_t count) {
  Spans spans;
  for (uint64_t i = 0; i < count; ++i) spans.push_back({.offset = 8 * i, .size = 4});
  return spans;
}

// For a kernel to which it is the same when its answers come.
absl::StatusOr<Spans> Search(const Manifest& manifest, const Spans& changes, Trial finishes) {
  return FindAnswers(manifest, changes, finishes, finishes);
}

TEST_CASE("Thousands of polled flags take one trial") {
  const Manifest manifest{
      .regions = {{.address = 0x1000}},
      .polls = {{.address = 0x1000, .size = uint64_t{8} * 5000, .uses = kPolls}}};
  int trials = 0;
  const auto answers = Search(manifest, EveryOtherWord(6000), [&](const Spans& given) {
    ++trials;
    return given.size() >= 5000;
  });
  CHECK(answers.value() == EveryOtherWord(5000));
  CHECK(trials == 1);
}

TEST_CASE("A hidden flag is found among the changes in a bounded number of trials") {
  const Spans changes = EveryOtherWord(10000);
  for (const size_t flag : {0, 4321, 9999}) {
    int trials = 0;
    const auto answers = Search({.regions = {{}}}, changes, [&](const Spans& given) {
      ++trials;
      return std::ranges::count(given, changes[flag]) != 0;
    });
    CHECK(answers.value() == Spans{changes[flag]});
    CHECK(trials <= kMaxTrials);
  }
}

TEST_CASE("Thousands of hidden flags are told from the kernel's own output by their writer") {
  const Manifest manifest{
      .regions = {{.address = 0x1000}},
      .writes_of_others = {{.address = 0x1000, .size = uint64_t{8} * 5000, .uses = kWrites}}};
  const Spans flags = EveryOtherWord(5000);
  int trials = 0;
  const auto answers = Search(manifest, EveryOtherWord(9000), [&](const Spans& given) {
    ++trials;
    return std::ranges::count_if(
               given, [&](const Span& span) { return span.offset <= flags.back().offset; }) == 5000;
  });
  CHECK(BytesIn(answers.value()) == BytesIn(flags));
  CHECK(trials <= kMaxTrials);
}

TEST_CASE("A collective is never given its own counter of rounds") {
  const Manifest manifest{.regions = {{}, {.kind = MemoryKind::kPinned}}};
  const Span counter{.size = 4};
  const Span sent{.region = 1, .size = 64};
  const Span received{.region = 1, .offset = 128, .size = 64};
  const auto answers = Search(manifest, {counter, sent, received}, [&](const Spans& given) {
    CHECK(std::ranges::count(given, counter) == 0);
    return std::ranges::count(given, received) != 0;
  });
  CHECK(answers.value() == Spans{received});
}

TEST_CASE("A counter of rounds beside a hidden flag is never in place from the start") {
  const Spans changes = EveryOtherWord(9);
  const auto fed = [&](const Spans& given) { return std::ranges::count(given, changes[6]) != 0; };
  const auto from_start = [&](const Spans& given) {
    CHECK(std::ranges::count(given, changes[2]) == 0);
    return fed(given);
  };
  CHECK(FindAnswers({.regions = {{}}}, changes, from_start, fed).value() == Spans{changes[6]});
}

TEST_CASE("A kernel with a barrier of its own needs no answer, and some can get none") {
  const Manifest manifest{.regions = {{}}, .polls = {{.size = 4, .uses = kPolls | kSelfWritten}}};
  CHECK(Search(manifest, EveryOtherWord(3), [](const Spans&) { return true; }).value().empty());
  CHECK(absl::IsAborted(
      Search(manifest, EveryOtherWord(3), [](const Spans&) { return false; }).status()));
}

TEST_CASE("A replay is faithful only where its differences have a cause") {
  const auto state = [](std::initializer_list<int> words) { return State{BytesOfWords(words)}; };
  const Original original{.before = state({0, 0, 0}), .after = state({1, 2, 3})};
  const auto fidelity = [&](bool waits, const State& first, const State& second) {
    return Compare({.regions = {{}}, .waits = waits}, original, {}, first, second).fidelity;
  };
  CHECK(fidelity(false, original.after, original.after) == Fidelity::kIdentical);
  CHECK(fidelity(false, state({1, 2, 4}), state({1, 2, 5})) == Fidelity::kAsTwoReplays);
  CHECK(fidelity(true, state({1, 2, 0}), state({1, 2, 0})) == Fidelity::kOthersWrote);
  CHECK(fidelity(false, state({1, 2, 0}), state({1, 2, 0})) == Fidelity::kUnfaithful);
  CHECK(fidelity(true, state({1, 2, 4}), state({1, 2, 4})) == Fidelity::kUnfaithful);
  CHECK(fidelity(true, original.before, original.before) == Fidelity::kUnfaithful);
}

TEST_CASE("A polled word that was given as an answer may be counted further, if the work is done") {
  const auto state = [](std::initializer_list<int> words) { return State{BytesOfWords(words)}; };
  const Manifest manifest{
      .regions = {{}}, .waits = true, .polls = {{.size = 4, .uses = kPolls | kSelfWritten}}};
  const auto fidelity = [&](const Spans& answers, const State& replayed) {
    return Compare(manifest, {.before = state({0, 0}), .after = state({2, 7})}, {.spans = answers},
                   replayed, replayed)
        .fidelity;
  };
  CHECK(fidelity({{.size = 4}}, state({3, 7})) == Fidelity::kOthersWrote);
  CHECK(fidelity({{.size = 4}, {.size = 4}}, state({3, 7})) == Fidelity::kOthersWrote);
  CHECK(fidelity({{.size = 8}}, state({3, 7})) == Fidelity::kUnfaithful);
  CHECK(fidelity({{.size = 4}}, state({3, 8})) == Fidelity::kUnfaithful);
  CHECK(fidelity({}, state({3, 7})) == Fidelity::kUnfaithful);
}

TEST_CASE("A bin that only the right input fills is no answer, and that input is") {
  const auto state = [](std::initializer_list<int> words) { return State{BytesOfWords(words)}; };
  // The input is the number of the bin that gets one more.
  const Original original{.before = state({0, 0, 0}), .after = state({1, 0, 1})};
  const State without_input = state({0, 1, 0});
  CHECK(Unwritten(original, without_input) == Spans{{.size = 4}, {.offset = 8, .size = 4}});
  CHECK(LeftAlone(original, without_input, state({1, 0, 2})) == Spans{{.size = 4}});
}

TEST_CASE("Other output is excused only where a peer must have reused its buffer") {
  const auto fidelity = [](size_t input, size_t output, bool from_peer, char untouched = 'u') {
    const auto state = [&](char in, char out, char other) {
      return State{std::string(input, in), std::string(output, out), std::string(4, other)};
    };
    const State replayed = state('i', 'x', untouched);
    return Compare({.regions = {{.shared = from_peer}, {}, {}}, .waits = true},
                   {.before = state('0', '0', 'u'), .after = state('i', 'o', 'u')},
                   {.spans = {{.size = input}}}, replayed, replayed)
        .fidelity;
  };
  CHECK(fidelity(8192, 65536, true) == Fidelity::kOtherInput);
  CHECK(fidelity(8192, 8192, true) == Fidelity::kUnfaithful);
  CHECK(fidelity(4, 65536, true) == Fidelity::kUnfaithful);
  CHECK(fidelity(8192, 65536, false) == Fidelity::kUnfaithful);
  CHECK(fidelity(8192, 65536, true, 'x') == Fidelity::kUnfaithful);
}

TEST_CASE("Cut waits excuse flags that a peer would take back, and no other difference") {
  const auto state = [](int flag, int out) {
    return State{BytesOfWords({flag}), BytesOfWords({out})};
  };
  const auto fidelity = [&](bool cuts_waits, const State& first, const State& second) {
    return Compare({.regions = {{.shared = true}, {}}, .waits = true},
                   {.before = state(0, 0), .after = state(0, 3)}, {.cuts_waits = cuts_waits}, first,
                   second)
        .fidelity;
  };
  CHECK(fidelity(true, state(1, 3), state(1, 3)) == Fidelity::kFlagsLeft);
  CHECK(fidelity(false, state(1, 3), state(1, 3)) == Fidelity::kUnfaithful);
  CHECK(fidelity(true, state(1, 2), state(1, 2)) == Fidelity::kUnfaithful);
  CHECK(fidelity(true, state(1, 2), state(1, 1)) == Fidelity::kUnfaithful);
  CHECK(fidelity(true, state(1, 0), state(1, 0)) == Fidelity::kUnfaithful);
}

TEST_CASE("A request may be left where the host answers, and nowhere else") {
  // The request and the answer are in pinned memory, as is an error flag of another allocation.
  const auto state = [](int request, int answer, int error, int out) {
    return State{BytesOfWords({request, answer}), BytesOfWords({error}), BytesOfWords({out})};
  };
  const auto fidelity = [&](const State& replayed) {
    const Region pinned{.kind = MemoryKind::kPinned};
    return Compare({.regions = {pinned, pinned, {}}, .waits = true},
                   {.before = state(-1, 0, 0, 0), .after = state(-1, 1, 0, 3)},
                   {.spans = {{.offset = 4, .size = 4}}}, replayed, replayed)
        .fidelity;
  };
  CHECK(fidelity(state(8192, 1, 0, 3)) == Fidelity::kFlagsLeft);
  CHECK(fidelity(state(8192, 1, 1, 3)) == Fidelity::kUnfaithful);
  CHECK(fidelity(state(8192, 1, 0, 2)) == Fidelity::kUnfaithful);
  CHECK(fidelity(state(8192, 2, 0, 3)) == Fidelity::kUnfaithful);
}

TEST_CASE("Wrong output beside a flag is not taken for a request") {
  // Two bins and a flag share an allocation. The replay counts in the wrong bin.
  const auto state = [](int first_bin, int second_bin, int flag, int out) {
    return State{BytesOfWords({first_bin, second_bin, flag}), BytesOfWords({out})};
  };
  const auto fidelity = [&](MemoryKind kind, int out) {
    return Compare({.regions = {{.kind = kind}, {}}, .waits = true},
                   {.before = state(0, 0, 0, 0), .after = state(0, 1, 1, out)},
                   {.spans = {{.offset = 4, .size = 8}}}, state(1, 1, 1, out), state(1, 1, 1, out))
        .fidelity;
  };
  CHECK(fidelity(MemoryKind::kPinned, 0) == Fidelity::kUnfaithful);
  CHECK(fidelity(MemoryKind::kManaged, 3) == Fidelity::kUnfaithful);
}

TEST_CASE("A few wrong bytes of output are not put down to a reused buffer") {
  const Original original{.before = {std::string(8192, '0'), std::string(65536, '0')},
                          .after = {std::string(8192, 'i'), std::string(65536, 'o')}};
  State replayed = original.after;
  replayed[1].replace(0, 256, 256, 'x');
  CHECK(Compare({.regions = {{.shared = true}, {}}, .waits = true}, original,
                {.spans = {{.size = 8192}}}, replayed, replayed)
            .fidelity == Fidelity::kUnfaithful);
}

TEST_CASE("A manifest with any byte changed, or with sizes that disagree, is refused") {
  Manifest manifest{.symbol = "gemm", .cubin = {.size = 1, .blocks = {{}}}};
  const std::string bytes = EncodeManifest(manifest);
  CHECK(DecodeManifest(bytes).value().symbol == "gemm");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    ++changed[i];
    CHECK(!DecodeManifest(changed).ok());
    CHECK(!DecodeManifest(bytes.substr(0, i)).ok());
  }
  manifest.cubin.size = kBlockSize + 1;
  CHECK(!DecodeManifest(EncodeManifest(manifest)).ok());
}

}  // namespace
}  // namespace replaycheck::capsule
