// A few bytes of the program's memory that the probe watches for a change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "common/types/events.h"
#include "inject/allocations.h"
#include "inject/probe/inspector.h"

namespace replaycheck::inject {

struct Words {
  Touch touch;
  MemoryKind memory = MemoryKind::kUnknown;
  std::string first;

  static std::optional<Words> Start(const Touch& touch, const Context& context,
                                    const Allocations& allocations, Inspector& inspector) {
    std::optional<std::string> bytes =
        inspector.Read(context, touch.address, allocations.Clamp(touch.address, touch.Reach()));
    if (!bytes) return std::nullopt;
    return Words{
        .touch = touch, .memory = allocations.Classify(touch.address), .first = std::move(*bytes)};
  }

  static uint32_t WordAt(const std::string& bytes, size_t offset) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[offset], std::min(sizeof word, bytes.size() - offset));
    return word;
  }

  WordChanged Report(WorkId work, Change change, size_t offset, uint32_t after, Time time) const {
    return {.work = work,
            .change = change,
            .address = touch.address + offset,
            .memory = memory,
            .before = WordAt(first, offset),
            .after = after,
            .time = time};
  }
};

}  // namespace replaycheck::inject
