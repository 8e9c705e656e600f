

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <thread>

#include "absl/strings/escaping.h"
#include "common/journal/compact_work.h"
#include "common/journal/format.h"
#include "common/journal/reader.h"
#include "common/journal/writer.h"

namespace replaycheck::journal {
namespace {

using Catch::Matchers::ContainsSubstring;

std::unique_ptr<Writer> NewWriter(uint64_t capacity = uint64_t{16} << 20U) {
  const std::string path = platform::MakeTemporaryFile("journal-test-").value();
  std::unique_ptr<Writer> writer = Writer::Create(path, capacity).value();
  std::filesystem::remove(path);
  return writer;
}

struct Contents {
  std::vector<Event> events;
  Reader reader;
};

Contents ReadAll(std::string_view bytes) {
  Contents contents;
  contents.reader.Finish(bytes, [&](const Event& event) { contents.events.push_back(event); });
  return contents;
}

// Five records, and where each of them ends.
std::string Sample(std::vector<size_t>& ends) {
  const auto writer = NewWriter();
  for (uint32_t i = 1; i <= 5; ++i) {
    writer->Append(KernelSeen{.id = KernelId{i}, .symbol = std::string(size_t{7} * i, 'k')});
    ends.push_back(writer->contents().size());
  }
  return std::string(writer->contents());
}

TEST_CASE("A number of any length reads back, whatever follows it") {
  for (unsigned bits = 0; bits < 64; ++bits) {
    for (const uint64_t number : {uint64_t{1} << bits, ~uint64_t{0} >> bits}) {
      for (const size_t following : {0, 1, 8}) {
        CAPTURE(number, following);
        std::string encoded = Encode(number);
        encoded.append(following, '\xff');
        std::string_view rest = encoded;
        uint64_t decoded = 0;
        REQUIRE(Decode(rest, decoded));
        REQUIRE(decoded == number);
        REQUIRE(rest.size() == following);
      }
    }
  }
}

TEST_CASE("A number of more than ten bytes is refused") {
  const std::string encoded(11, '\x80');
  std::string_view rest = encoded;
  uint64_t decoded = 0;
  CHECK_FALSE(Decode(rest, decoded));
}

TEST_CASE("An event reads back as it was written") {
  const Action action{.kind = WorkKind::kKernel,
                      .kernel = KernelId{7},
                      .grid = {1, 70000, 3},
                      .accesses = {{.address = ~Address{0}, .size = 4, .uses = kPolls}}};
  const std::vector<std::string> command = {"", std::string("a\0\xff", 3)};
  const auto writer = NewWriter();
  writer->Append(RunStarted{.command = command, .probe = true});
  writer->Append(WorkIssued{.id = WorkId{9}, .action = action});

  REQUIRE(Reader::CheckHeader(writer->contents()).ok());
  const std::vector<Event> events = ReadAll(writer->contents()).events;
  REQUIRE(events.size() == 2);
  CHECK(std::get<RunStarted>(events[0]).command == command);
  CHECK(std::get<RunStarted>(events[0]).probe);
  CHECK(std::get<WorkIssued>(events[1]).action == action);
}

TEST_CASE("The bytes of format 1 do not change") {
  const auto writer = NewWriter();
  writer->Append(Versions{.driver = 13000, .cupti = 1});
  CHECK(writer->contents().substr(0, 20) ==
        std::string_view("\x89RCJ\r\n\x1a\n\1\0\0\0\0\0\0\0\3\2\0\0", 20));
  CHECK(writer->contents().substr(24) == std::string_view("\xc8\x65\1\0\0\0\0\0", 8));
}

TEST_CASE("The writer stores the record of an event, up to the longest launch and beyond") {
  const auto writer = NewWriter();
  std::string expected(writer->contents());
  const auto append = [&](const auto& event) {
    writer->Append(event);
    expected += RecordOf(event);
  };
  WorkIssued work{.id = WorkId{UINT64_MAX},
                  .time = UINT64_MAX,
                  .action = {.grid = {UINT32_MAX, 1U << 28U, 128}}};
  for (size_t count = 0; count < 2 * kMaxAccesses; ++count) {
    append(work);
    append(EvidenceLost{std::string(1000 + count, '\xff')});
    work.action.accesses.push_back(
        {.address = UINT64_MAX >> count, .size = UINT64_MAX, .uses = UINT32_MAX >> (count % 32)});
  }
  CHECK(writer->contents() == expected);
  CHECK(ReadAll(writer->contents()).events.size() == 4 * kMaxAccesses);
}

WorkIssued UsualLaunch() {
  return {.id = WorkId{1},
          .call = CallId{2},
          .thread = ThreadId{3},
          .stream = StreamId{4},
          .time = 5,
          .action = {.kind = WorkKind::kMemset,
                     .kernel = KernelId{6},
                     .flags = 7,
                     .grid = {8, 9, 10},
                     .block = {11, 12, 13},
                     .accesses = {{.address = 0x7f00'0000'000e, .size = 15, .uses = 16}},
                     .shared_bytes = 17}};
}

TEST_CASE("The bytes of compact work do not change") {
  const auto writer = NewWriter();
  writer->Append(UsualLaunch());
  CHECK(absl::BytesToHexString(writer->contents().substr(kFileHeaderSize, 4)) == "ff090000");
  CHECK(absl::BytesToHexString(writer->contents().substr(kFileHeaderSize + kWord)) ==
        "0500000000000000"
        "0100000002000000"
        "0300000004000000"
        "0600000011000000"
        "0800000009000a00"
        "0b000c000d030701"
        "0e000000007f1000"
        "0f00000000000000");
}

TEST_CASE("A poll of one of the first 16 loops stays compact") {
  WorkIssued work = UsualLaunch();
  CompactWork compact;
  work.action.accesses[0].uses = kPolls | (15U << kLoopShift);
  REQUIRE(compact.From(work));
  CHECK(absl::BytesToHexString(compact.payload().substr(54, 2)) == "04f0");
  work.action.accesses[0].uses = kPolls | (16U << kLoopShift);
  CHECK_FALSE(compact.From(work));
}

TEST_CASE("Work reads back whichever bit of a field is set, and whatever was read before it") {
  const auto writer = NewWriter();
  std::vector<std::string> expected;
  const auto append = [&](const WorkIssued& work) {
    writer->Append(work);
    expected.push_back(Encode(work));
  };
  WorkIssued work = UsualLaunch();
  const auto try_each_bit = [&]<class Field>(Field& field) {
    const Field usual = field;
    for (unsigned bit = 0; bit < 8 * sizeof field; ++bit) {
      field = static_cast<Field>(uint64_t{1} << bit);
      append(work);
      field = usual;
      append(work);
    }
  };
  Action& action = work.action;
  std::apply(
      [&](auto&... fields) { (try_each_bit(fields), ...); },
      std::tie(work.id, work.call, work.thread, work.stream, work.time, work.site, work.graph,
               action.kind, action.kernel, action.flags, action.shared_bytes,
               action.accesses[0].address, action.accesses[0].size, action.accesses[0].uses));
  std::ranges::for_each(action.grid, try_each_bit);
  std::ranges::for_each(action.block, try_each_bit);
  for (action.accesses.clear(); action.accesses.size() <= kMaxAccesses + 2;
       action.accesses.push_back({.address = action.accesses.size(), .size = 4, .uses = kReads}))
    append(work);

  std::vector<std::string> read;
  for (const Event& event : ReadAll(writer->contents()).events)
    read.push_back(Encode(std::get<WorkIssued>(event)));
  CHECK(read == expected);
}

TEST_CASE("Compact work is refused unless it has the length of its accesses") {
  CompactWork compact;
  REQUIRE(compact.From(UsualLaunch()));
  const std::string longer = std::string(compact.payload()) + std::string(2 * kWord, '\0');
  for (size_t size = 0; size <= longer.size(); size += kWord) {
    WorkIssued work;
    CHECK(CompactWork::Decode(longer.substr(0, size), work) == (size == compact.payload().size()));
  }
}

TEST_CASE("A number of any width has the bytes of LEB128") {
  for (unsigned bits = 0; bits <= 64; ++bits) {
    const uint64_t number = bits == 0 ? 0 : 0xdb6d36a5c93f7e11 >> (64 - bits);
    std::string expected;
    for (unsigned shift = 0; shift == 0 || shift < bits; shift += 7)
      expected += static_cast<char>(((number >> shift) & 0x7fU) | (shift + 7 < bits ? 0x80U : 0U));
    CHECK(Encode(number) == expected);
    if (bits <= 32) CHECK(Encode(static_cast<uint32_t>(number)) == expected);
    std::string_view view = expected;
    uint64_t read = 1;
    CHECK(Decode(view, read));
    CHECK(read == number);
  }
}

TEST_CASE("A field that a record lacks reads as zero") {
  Versions versions{.driver = 1, .cupti = 1};
  std::string_view bytes = "\5";
  REQUIRE(Decode(bytes, versions));
  CHECK(versions.driver == 5);
  CHECK(versions.cupti == 0);
}

TEST_CASE("A journal cut at any byte is read up to the cut") {
  std::vector<size_t> ends;
  const std::string whole = Sample(ends);
  for (size_t cut = 0; cut <= whole.size(); ++cut) {
    CAPTURE(cut);
    const std::string bytes = whole.substr(0, cut);
    REQUIRE(Reader::CheckHeader(bytes).ok() == (cut >= kFileHeaderSize));
    if (cut < kFileHeaderSize) continue;
    const Contents contents = ReadAll(bytes);
    CHECK(std::ssize(contents.events) == std::ranges::upper_bound(ends, cut) - ends.begin());
    CHECK(contents.reader.damage().empty() ==
          (cut == kFileHeaderSize || std::ranges::count(ends, cut) != 0));
  }
}

TEST_CASE("A changed bit is noticed, and the records before it are kept") {
  std::vector<size_t> ends;
  const std::string whole = Sample(ends);
  for (size_t bit = 8 * kFileHeaderSize; bit < 8 * whole.size(); ++bit) {
    CAPTURE(bit);
    std::string bytes = whole;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1U << (bit % 8)));
    const Contents contents = ReadAll(bytes);
    CHECK(!contents.reader.damage().empty());
    CHECK(std::ssize(contents.events) == std::ranges::upper_bound(ends, bit / 8) - ends.begin());
  }
}

TEST_CASE("An unfinished record stops a follower, and is stepped over at the end") {
  std::vector<size_t> ends;
  std::string bytes = Sample(ends);
  bytes.replace(ends[1] + 4, 4, 4, '\0');
  Reader reader;
  int seen = 0;
  reader.Follow(bytes, [&](const Event&) { ++seen; });
  CHECK(seen == 2);
  reader.Finish(bytes, [&](const Event&) { ++seen; });
  CHECK(seen == 4);
  CHECK(reader.unfinished() == 1);
}

TEST_CASE("A later format is refused by its number") {
  std::vector<size_t> ends;
  std::string bytes = Sample(ends);
  bytes[kMagic.size()] = 99;
  CHECK_THAT(std::string(Reader::CheckHeader(bytes).message()), ContainsSubstring("format 99"));
}

TEST_CASE("Reaching the size limit is written down") {
  const auto writer = NewWriter(kMinCapacity);
  for (int i = 0; i < 10'000; ++i) writer->Append(Freed{.address = 1});
  REQUIRE(writer->stopped());
  const std::vector<Event> events = ReadAll(writer->contents()).events;
  CHECK_THAT(std::get<EvidenceLost>(events.back()).reason, ContainsSubstring("size limit"));
}

TEST_CASE("Threads append at once, and each keeps its order") {
  constexpr uint32_t kThreads = 8;
  constexpr uint32_t kEach = 20'000;
  const auto writer = NewWriter();
  {
    std::array<std::jthread, kThreads> threads;
    for (uint32_t thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (uint32_t i = 0; i < kEach; ++i) writer->Append(Versions{.driver = thread, .cupti = i});
      });
    }
  }
  std::vector<uint32_t> next(kThreads);
  Reader().Finish(writer->contents(), [&](const Event& event) {
    const auto& [thread, index] = std::get<Versions>(event);
    if (next.at(thread) == index) ++next[thread];
  });
  CHECK(next == std::vector(kThreads, kEach));
}

}  // namespace
}  // namespace replaycheck::journal
