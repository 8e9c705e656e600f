#include "common/journal/reader.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/journal/compact_work.h"
#include "common/journal/format.h"
#include "common/platform/prefetch.h"

namespace replaycheck::journal {
namespace {

// Makes `event` one of this type. If it is already, its buffers are used again.
template <size_t kType>
auto& Become(Event& event) {
  return event.index() == kType ? std::get<kType>(event) : event.emplace<kType>();
}

// With all calls inlined, `bytes` stays in registers.
template <size_t kType>
[[gnu::flatten]] bool DecodeAs(std::string_view bytes, Event& event) {
  return Decode(bytes, Become<kType>(event));
}

template <size_t... kTypes>
bool DecodeEvent(size_t type, std::string_view payload, Event& event,
                 std::index_sequence<kTypes...> /*types*/) {
  static_assert(sizeof...(kTypes) <= kCompactWorkType);
  if (type == kCompactWorkType)
    return CompactWork::Decode(payload, Become<TypeOf<WorkIssued>()>(event));
  using Decoder = bool (*)(std::string_view, Event&);
  static constexpr std::array<Decoder, sizeof...(kTypes)> kDecoders = {DecodeAs<kTypes>...};
  return type < kDecoders.size() && kDecoders[type](payload, event);
}

// The checksum is read first: once it is there, so is the rest.
RecordHeader LoadHeader(std::string_view record) {
  // atomic_ref needs the cast, and only loads.
  auto* shared = reinterpret_cast<RecordHeader*>(const_cast<char*>(&record.front()));
  const uint32_t checksum = std::atomic_ref(shared->checksum).load(std::memory_order_acquire);
  return {.tag = std::atomic_ref(shared->tag).load(std::memory_order_relaxed),
          .checksum = checksum};
}

// A journal is read once, so none of it is in the cache. A usual record has two cache lines.
void PrefetchLaterRecords(std::string_view rest) {
  constexpr size_t kAhead = 1024;
  if (rest.size() <= kAhead + platform::kCacheLine) return;
  platform::Prefetch(&rest[kAhead]);
  platform::Prefetch(&rest[kAhead + platform::kCacheLine]);
}

}  // namespace

absl::Status Reader::CheckHeader(std::string_view bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("it is empty");
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    return absl::InvalidArgumentError("it is not a replaycheck journal");
  }
  if (bytes.size() < kFileHeaderSize) return absl::DataLossError("it ends inside its header");
  uint32_t version = 0;
  std::memcpy(&version, &bytes[kMagic.size()], sizeof version);
  if (version == kVersion) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("it has journal format ", version,
                                                 ", and this replaycheck reads format ", kVersion));
}

void Reader::Follow(std::string_view bytes, Visitor visit) {
  Read(bytes, /*final=*/false, bytes.size(), visit);
}

void Reader::Finish(std::string_view bytes, Visitor visit) {
  Read(bytes, /*final=*/true, bytes.size(), visit);
}

bool Reader::Advance(std::string_view bytes, uint64_t length, Visitor visit) {
  Read(bytes, /*final=*/true, position_ + length, visit);
  return damage_.empty() && position_ < bytes.size();
}

void Reader::Read(std::string_view bytes, bool final, uint64_t until, Visitor visit) {
  position_ = std::max(position_, kFileHeaderSize);
  const auto fail = [&](const char* what) { damage_ = absl::StrCat(what, " at byte ", position_); };
  // A gap of zeros is an unfinished record if anything follows it, and otherwise unused space.
  bool in_gap = false;
  while (damage_.empty() && position_ < bytes.size()) {
    const std::string_view rest = bytes.substr(position_);
    if (rest.size() < sizeof(RecordHeader)) return fail("the journal is cut short");
    PrefetchLaterRecords(rest);
    const RecordHeader header = LoadHeader(rest);
    if (header.checksum == 0 && !final) return;
    if (header.tag == 0 && header.checksum == 0) {
      in_gap = true;
      position_ += kWord;
      continue;
    }
    if (std::exchange(in_gap, false)) ++unfinished_;
    if (header.size() < kWord || header.size() > kMaxRecordSize)
      return fail("the journal is damaged");
    if (header.size() > rest.size()) return fail("the journal is cut short");
    const std::string_view payload = rest.substr(kWord, header.size() - kWord);
    if (header.checksum == 0) {
      ++unfinished_;
    } else if (header.checksum != Checksum(header.tag, payload)) {
      return fail("the journal is damaged");
    } else if (DecodeEvent(header.type(), payload, event_,
                           std::make_index_sequence<std::variant_size_v<Event>>())) {
      // The checksums cannot show that whole records are gone.
      if (const auto* end = std::get_if<RunEnded>(&event_); end && position_ < end->bytes_before)
        return fail("a part of the journal is missing before its end");
      visit(event_);
    } else {
      return fail("the journal has a record that this replaycheck does not know");
    }
    position_ += header.size();
    if (position_ >= until) return;
  }
}

}  // namespace replaycheck::journal
