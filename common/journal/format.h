// The journal's framing, and the encoding of an event's fields. docs/journal.md describes both.
//
// A journal is a file header and then records, one for each event. A record is a RecordHeader and
// the event's fields, padded with zeros to whole words. Each event lists its fields in a static
// `Fields` function, from which Encode and Decode work: numbers are LEB128, and strings and lists
// start with their length.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "common/types/events.h"

namespace replaycheck::journal {

static_assert(std::endian::native == std::endian::little);

// As in PNG, the high bit and the line ends show a file that was mangled as text.
inline constexpr std::string_view kMagic = "\x89RCJ\r\n\x1a\n";
inline constexpr uint32_t kVersion = 1;
// The magic, the version, the two bytes of control.h, and padding.
inline constexpr uint64_t kFileHeaderSize = 16;
// Records are aligned to this, so that their headers can be stored and loaded atomically.
inline constexpr uint64_t kWord = 8;
constexpr uint64_t PaddedToWords(uint64_t bytes) { return (bytes + kWord - 1) / kWord * kWord; }
// The writer stops at a larger event, so the reader takes a larger size for damage.
inline constexpr uint64_t kMaxRecordSize = uint64_t{1} << 22U;

// A record starts with two 32-bit numbers. The writer stores `tag` first and `checksum` last, so a
// record without a checksum was never finished, and one without a tag is all zeros.
struct RecordHeader {
  uint32_t tag = 0;
  uint32_t checksum = 0;

  // The low byte is the event's type plus one, so a tag is never zero. The rest is the size in
  // words.
  static uint32_t Tag(size_t type, uint64_t size) { return ((size / kWord) << 8U) | (type + 1); }
  size_t type() const { return (tag & 0xffU) - 1; }
  // In bytes, with the header.
  uint64_t size() const { return (tag >> 8U) * kWord; }
};

// A record's checksum, as its words come.
class Checksummer {
 public:
  explicit Checksummer(uint32_t tag) : sum_(tag * kMultiplier) {}

  void Add(uint64_t word) { sum_ = (std::rotl(sum_, 29) ^ word) * kMultiplier; }
  // It is never zero, as zero marks an unfinished record.
  uint32_t Result() const {
    const auto folded = static_cast<uint32_t>((sum_ >> 32U) ^ sum_);
    return folded == 0 ? 1 : folded;
  }

 private:
  // 2^64 divided by the golden ratio, the usual multiplier for hashing.
  static constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;

  uint64_t sum_;
};

// A last part of a word counts as padded with zeros.
inline uint32_t Checksum(uint32_t tag, std::string_view payload) {
  Checksummer sum(tag);
  const auto add = [&](size_t size) {
    uint64_t word = 0;
    std::memcpy(&word, &payload.front(), size);
    payload.remove_prefix(size);
    sum.Add(word);
  };
  while (payload.size() >= kWord) add(kWord);
  if (!payload.empty()) add(payload.size());
  return sum.Result();
}

// An event's type in the journal: its index in the variant Event.
template <class T, size_t kIndex = 0>
constexpr size_t TypeOf() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<kIndex, Event>>) {
    return kIndex;
  } else {
    return TypeOf<T, kIndex + 1>();
  }
}

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Record = requires(T& value) { T::Fields(value); };
template <class T>
concept Resizable = requires(T& value) { value.clear(); };

// Passes each number and each string of the value to `sink`, in the order of their encoding.
template <class T, class Sink>
void ForEachField(const T& value, Sink& sink) {
  if constexpr (Scalar<T>) {
    sink.Number(value);
  } else if constexpr (Record<T>) {
    std::apply([&](const auto&... fields) { (ForEachField(fields, sink), ...); }, T::Fields(value));
  } else {
    if constexpr (Resizable<T>) sink.Number(value.size());
    if constexpr (std::is_same_v<T, std::string>) {
      sink.Bytes(value);
    } else {
      for (const auto& element : value) ForEachField(element, sink);
    }
  }
}

// Counts no fewer bytes than the fields take, without looking at any number.
struct RoomCounter {
  static constexpr size_t kLongestNumber = 10;

  void Number(Scalar auto /*number*/) { room += kLongestNumber; }
  void Bytes(std::string_view bytes) { room += bytes.size(); }

  // The encoder stores whole words, so it can write this far past the end.
  size_t room = kWord;
};

// Every launch is encoded, and most of its numbers take one byte. The others take the steps of
// DecodeNumber backwards, with no branch on their length.
struct Encoder {
  template <Scalar T>
  void Number(T value) {
    const auto number = static_cast<uint64_t>(value);
    if (number < 0x80) [[likely]] {
      *at++ = static_cast<char>(number);
    } else {
      at = sizeof value <= sizeof(uint32_t) ? Short(number, at) : Long(number, at);
    }
  }
  void Bytes(std::string_view bytes) { at += bytes.copy(at, bytes.size()); }

  char* at;

 private:
  // Each stores a number of at least two bytes at `to`, and returns its end. They are not inlined,
  // as the code of a launch is seldom in the cache, and so had better be small.
  //
  // Both spread the number out to seven bits a byte. To add masked bits three times moves them up
  // by two places, and to add them once moves them up by one.
  [[gnu::hot, gnu::noinline]] static char* Short(uint64_t number, char* to) {
    if (number >> 28U != 0) [[unlikely]]
      return Long(number, to);
    auto groups = static_cast<uint32_t>(number);
    groups += (groups & 0x0fffc000) * 3;
    groups += groups & 0x3f803f80;
    return Store(groups, to);
  }
  [[gnu::hot, gnu::noinline]] static char* Long(uint64_t number, char* to) {
    uint64_t groups = (number & 0x000000000fffffff) | ((number & 0x00fffffff0000000) << 4U);
    groups += (groups & 0x0fffc0000fffc000) * 3;
    groups += groups & 0x3f803f803f803f80;
    const uint64_t rest = number >> 56U;
    if (rest == 0) return Store(groups, to);
    // The highest bit of all is also the ninth byte's mark that a tenth follows.
    const std::array<uint64_t, 2> words = {groups | kMoreFollows, rest | ((rest & 0x80) << 1U)};
    std::memcpy(to, words.data(), RoomCounter::kLongestNumber);
    return to + kWord + 1 + (rest >> 7U);
  }
  // `groups` has seven bits of the number in each byte.
  static char* Store(uint64_t groups, char* to) {
    const unsigned last = (std::bit_width(groups | 1U) - 1U) / 8U;
    const uint64_t word = groups | (kMoreFollows & ((uint64_t{1} << (8 * last)) - 1));
    std::memcpy(to, &word, kWord);
    return to + last + 1;
  }

  static constexpr uint64_t kMoreFollows = 0x8080808080808080;
};

// The size of a buffer that Encode can use.
template <class T>
size_t RoomFor(const T& value) {
  RoomCounter counter;
  ForEachField(value, counter);
  return counter.room;
}

// Returns the end of the encoding. Up to a word after that may be overwritten.
template <class T>
char* Encode(const T& value, char* buffer) {
  Encoder encoder{buffer};
  ForEachField(value, encoder);
  return encoder.at;
}

template <class T>
std::string Encode(const T& value) {
  std::string bytes(RoomFor(value), '\0');
  bytes.resize(Encode(value, bytes.data()) - bytes.data());
  return bytes;
}

// The whole record of an event. The writer stores the same.
template <class T>
std::string RecordOf(const T& event) {
  std::string record = std::string(sizeof(RecordHeader), '\0') + Encode(event);
  record.resize(PaddedToWords(record.size()));
  RecordHeader header{.tag = RecordHeader::Tag(TypeOf<T>(), record.size())};
  header.checksum = Checksum(header.tag, std::string_view(record).substr(sizeof header));
  std::memcpy(record.data(), &header, sizeof header);
  return record;
}

// Takes a LEB128 number from the front of `bytes`. `number` must start as zero. Returns false if
// the number is too long for 64 bits.
[[gnu::always_inline]] inline bool DecodeNumber(std::string_view& bytes, uint64_t& number) {
  if (!bytes.empty() && static_cast<uint8_t>(bytes.front()) < 0x80) {
    number = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    return true;
  }
  // Addresses take seven bytes and times nine, so the first eight are decoded without a loop. The
  // first byte with a clear top bit is the number's last. The bytes after that are masked off, and
  // the groups of 7 bits are then pushed together in three steps.
  unsigned shift = 0;
  if (bytes.size() >= kWord) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes.front(), kWord);
    const uint64_t ends = ~word & 0x8080808080808080;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f007f007f) | ((word & 0x7f007f007f007f00) >> 1U);
    word = (word & 0x00003fff00003fff) | ((word & 0x3fff00003fff0000) >> 2U);
    number = (word & 0x000000000fffffff) | ((word & 0x0fffffff00000000) >> 4U);
    if (ends != 0) {
      bytes.remove_prefix((std::countr_zero(ends) / 8) + 1);
      return true;
    }
    bytes.remove_prefix(kWord);
    shift = 7 * kWord;
  }
  for (; !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    if (shift >= 64) return false;
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return true;
}

template <Scalar T>
[[gnu::always_inline]] inline bool Decode(std::string_view& bytes, T& value) {
  uint64_t number = 0;
  const bool fits = DecodeNumber(bytes, number);
  value = static_cast<T>(number);
  return fits;
}

// Takes the value from the front of `bytes`. Fields past their end are zero, so a record from an
// earlier release reads with defaults for the fields added since.
template <class T>
bool Decode(std::string_view& bytes, T& value) {
  if constexpr (Record<T>) {
    return std::apply([&](auto&... fields) { return (Decode(bytes, fields) && ...); },
                      T::Fields(value));
  } else {
    if constexpr (Resizable<T>) {
      uint64_t size = 0;
      if (!Decode(bytes, size) || size > bytes.size()) return false;
      value.resize(size);
    }
    if constexpr (std::is_same_v<T, std::string>) {
      bytes.remove_prefix(bytes.copy(value.data(), value.size()));
    } else {
      for (auto& element : value) {
        if (!Decode(bytes, element)) return false;
      }
    }
    return true;
  }
}

}  // namespace replaycheck::journal
