// A list whose copies share the items that neither has changed.
//
// Each launch of a graph keeps the nodes that it had. A program may update one node of thousands
// between launches, so a change copies only the chunk of items around it.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace replaycheck::model {

template <class Item>
class SharedList {
 public:
  const Item& operator[](size_t index) const {
    return (*chunks_[index / kItemsInChunk])[index % kItemsInChunk];
  }
  size_t size() const { return size_; }

  // Replaces an item, or appends one if `index` is the size.
  void Set(size_t index, Item item) {
    if (index == chunks_.size() * kItemsInChunk) chunks_.push_back(std::make_shared<Chunk>());
    std::shared_ptr<Chunk>& chunk = chunks_[index / kItemsInChunk];
    if (chunk.use_count() > 1) chunk = std::make_shared<Chunk>(*chunk);
    if (index == size_) {
      chunk->push_back(std::move(item));
      ++size_;
    } else {
      (*chunk)[index % kItemsInChunk] = std::move(item);
    }
  }

 private:
  static constexpr size_t kItemsInChunk = 64;
  using Chunk = std::vector<Item>;

  std::vector<std::shared_ptr<Chunk>> chunks_;
  size_t size_ = 0;
};

}  // namespace replaycheck::model
