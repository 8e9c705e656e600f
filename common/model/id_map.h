// A map for ids that are given out in rising order, such as those of streams and calls.
//
// A hash table scatters its entries, so a large one misses the cache even for the id that came just
// after the last. Here, neighbouring ids share a page, and only the pages are hashed. A page is
// freed with its last value, and a value never moves.
//
// A look-up remembers its page, so even a const map is for one thread at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/platform/prefetch.h"
#include "common/types/ids.h"

namespace replaycheck::model {

template <class Id, class Value>
class IdMap {
 public:
  // Null if the id has no value.
  const Value* Find(Id id) const { return ValueOf(id); }
  Value* Find(Id id) { return ValueOf(id); }

  // Starts to fetch the value of the id after this one, if the two share a page that was just
  // found.
  [[gnu::always_inline]] void PrefetchNext(Id id) const {
    if (InLastPage(id) && SlotNumber(id) + 1 < kIdsInPage)
      platform::PrefetchWhole((*last_page_)[SlotNumber(id) + 1]);
  }

  // Adds a default value if the id has none.
  Value& operator[](Id id) {
    if (Value* known = Find(id)) return *known;
    std::unique_ptr<Page>& page = pages_[PageNumber(id)];
    if (!page) page = std::make_unique<Page>();
    ++size_;
    return (*page)[SlotNumber(id)].emplace(Value());
  }

  void Erase(Id id) {
    const auto page = pages_.find(PageNumber(id));
    if (page == pages_.end()) return;
    last_page_ = nullptr;
    Clear((*page->second)[SlotNumber(id)]);
    if (IsEmpty(*page->second)) pages_.erase(page);
  }

  // Calls `unwanted` with each id and its value, in no particular order. It must not use this map.
  void EraseIf(const auto& unwanted) {
    absl::erase_if(pages_, [&](const auto& entry) {
      const auto& [number, page] = entry;
      for (uint32_t slot = 0; slot < kIdsInPage; ++slot) {
        std::optional<Value>& value = (*page)[slot];
        if (value && unwanted(Id{(number * kIdsInPage) + slot}, *value)) Clear(value);
      }
      return IsEmpty(*page);
    });
    last_page_ = nullptr;
  }

  // Calls `visit` with each id and its value, from the lowest id up.
  void ForEach(const auto& visit) const {
    std::vector<std::pair<uint32_t, const Page*>> in_order;
    in_order.reserve(pages_.size());
    for (const auto& [number, page] : pages_) in_order.emplace_back(number, page.get());
    std::ranges::sort(in_order);
    for (const auto& [number, page] : in_order) {
      for (uint32_t slot = 0; slot < kIdsInPage; ++slot) {
        if (const std::optional<Value>& value = (*page)[slot])
          visit(Id{(number * kIdsInPage) + slot}, *value);
      }
    }
  }

  size_t size() const { return size_; }

 private:
  // It is small, as a single value that lasts keeps its whole page.
  static constexpr uint32_t kIdsInPage = 16;
  using Page = std::array<std::optional<Value>, kIdsInPage>;

  static uint32_t PageNumber(Id id) { return Number(id) / kIdsInPage; }
  static uint32_t SlotNumber(Id id) { return Number(id) % kIdsInPage; }
  static bool IsEmpty(const Page& page) {
    return std::ranges::none_of(page, &std::optional<Value>::has_value);
  }

  // Makes it the last page; false if there is none of that number. It is not inlined, so that
  // ValueOf is small enough to be.
  [[gnu::noinline]] bool FindPage(uint32_t number) const {
    const auto page = pages_.find(number);
    if (page == pages_.end()) return false;
    last_number_ = number;
    last_page_ = page->second.get();
    return true;
  }

  bool InLastPage(Id id) const { return last_page_ != nullptr && last_number_ == PageNumber(id); }

  Value* ValueOf(Id id) const {
    if (!InLastPage(id) && !FindPage(PageNumber(id))) return nullptr;
    std::optional<Value>& value = (*last_page_)[SlotNumber(id)];
    return value ? &*value : nullptr;
  }

  void Clear(std::optional<Value>& value) {
    if (value) --size_;
    value.reset();
  }

  absl::flat_hash_map<uint32_t, std::unique_ptr<Page>> pages_;
  size_t size_ = 0;
  // The page that was found last, which in most programs is the only one. It may be null.
  mutable Page* last_page_ = nullptr;
  mutable uint32_t last_number_ = 0;
};

}  // namespace replaycheck::model
