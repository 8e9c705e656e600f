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
#include <span>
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

// It is never zero, as zero marks an unfinished record. A last part of a word counts as padded with
// zeros.
inline uint32_t Checksum(uint32_t tag, std::string_view payload) {
  // 2^64 divided by the golden ratio, the usual multiplier for hashing.
  constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  uint64_t sum = tag * kMultiplier;
  const auto add = [&](size_t size) {
    uint64_t word = 0;
    std::memcpy(&word, &payload.front(), size);
    payload.remove_prefix(size);
    sum = (std::rotl(sum, 29) ^ word) * kMultiplier;
  };
  while (payload.size() >= kWord) add(kWord);
  if (!payload.empty()) add(payload.size());
  const auto folded = static_cast<uint32_t>((sum >> 32U) ^ sum);
  return folded == 0 ? 1 : folded;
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
    sink.Number(static_cast<uint64_t>(value));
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

struct SizeCounter {
  static size_t SizeOf(uint64_t number) { return (std::bit_width(number | 1U) + 6) / 7; }
  void Number(uint64_t number) { size += SizeOf(number); }
  void Bytes(std::string_view bytes) { size += bytes.size(); }

  size_t size = 0;
};

// The encoding must fit before `end`. Zeros may be written after it, up to there.
struct Encoder {
  // Every launch is encoded, and its code is seldom in the cache. So there is one copy of this,
  // which takes the steps of DecodeNumber backwards, with no branch on the number's length.
  [[gnu::noinline]] void Number(uint64_t number) {
    const size_t size = SizeCounter::SizeOf(number);
    if (size > kWord || std::cmp_less(end - at, kWord)) {
      for (; number >= 0x80; number >>= 7U) *at++ = static_cast<char>(number | 0x80U);
      *at++ = static_cast<char>(number);
      return;
    }
    uint64_t word = (number & 0x000000000fffffff) | ((number & 0x00fffffff0000000) << 4U);
    word = (word & 0x00003fff00003fff) | ((word & 0x0fffc0000fffc000) << 2U);
    word = (word & 0x007f007f007f007f) | ((word & 0x3f803f803f803f80) << 1U);
    word |= uint64_t{0x0080808080808080} >> (8 * (kWord - size));
    std::memcpy(at, &word, kWord);
    at += size;
  }
  void Bytes(std::string_view bytes) { at += bytes.copy(at, bytes.size()); }

  char* at;
  char* end;
};

template <class T>
size_t EncodedSize(const T& value) {
  SizeCounter counter;
  ForEachField(value, counter);
  return counter.size;
}

// `bytes` must be at least its EncodedSize.
template <class T>
void Encode(const T& value, std::span<char> bytes) {
  Encoder encoder{.at = bytes.data(), .end = bytes.data() + bytes.size()};
  ForEachField(value, encoder);
}

template <class T>
std::string Encode(const T& value) {
  std::string bytes(EncodedSize(value), '\0');
  Encode(value, bytes);
  return bytes;
}

// The whole record of an event. The writer builds the same in place.
template <class T>
std::string RecordOf(const T& event) {
  std::string record = std::string(sizeof(RecordHeader), '\0') + Encode(event);
  record.resize((record.size() + kWord - 1) / kWord * kWord);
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
