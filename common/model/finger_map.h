// A sorted map that starts each search where the last one ended. That place is called the finger.
//
// Programs go through their buffers and streams in the order in which they made them, which is
// mostly that of their addresses and ids. A search from the root then costs more the larger the
// program is, and one from the last place does not.
//
// A search moves that place, so even a const map is for one thread at a time.
#pragma once

#include <iterator>

#include "absl/container/btree_map.h"

namespace replaycheck::model {

template <class Key, class Value>
class FingerMap {
 public:
  using Tree = absl::btree_map<Key, Value>;
  using Iterator = Tree::const_iterator;

  FingerMap() = default;
  FingerMap(const FingerMap&) = delete;
  FingerMap& operator=(const FingerMap&) = delete;

  Iterator begin() const { return tree_.cbegin(); }
  Iterator end() const { return tree_.cend(); }
  bool empty() const { return tree_.empty(); }
  size_t size() const { return tree_.size(); }

  // The first entry whose key is not less.
  Iterator LowerBound(const Key& key) const { return Seek(key); }
  // The first whose key is greater. It searches from the root.
  Iterator UpperBound(const Key& key) const { return tree_.upper_bound(key); }
  // Null if the key has no value.
  Value* Find(const Key& key) {
    return Seek(key) != tree_.end() && finger_->first == key ? &finger_->second : nullptr;
  }

  // Adds a default value if the key has none.
  Value& operator[](const Key& key) {
    if (Find(key) == nullptr) finger_ = tree_.try_emplace(finger_, key);
    return finger_->second;
  }

  // Returns the next entry.
  Iterator Erase(Iterator entry) { return finger_ = tree_.erase(entry); }
  void EraseIf(const auto& unwanted) {
    absl::erase_if(tree_, unwanted);
    finger_ = tree_.begin();
  }
  void Clear() {
    tree_.clear();
    finger_ = tree_.begin();
  }

 private:
  Tree::iterator Seek(const Key& key) const {
    const auto is_less = [&](Tree::iterator at) { return at != tree_.end() && at->first < key; };
    if (is_less(finger_)) {
      if (!is_less(++finger_)) return finger_;
    } else if (finger_ == tree_.begin() || is_less(std::prev(finger_))) {
      return finger_;
    }
    // New buffers and streams often lie above all others.
    const bool above_all = is_less(std::prev(tree_.end()));
    return finger_ = above_all ? tree_.end() : tree_.lower_bound(key);
  }

  // Mutable only so that a const search can give `finger_` an iterator that can write.
  mutable Tree tree_;
  // Any change to the tree invalidates its iterators, and so sets this anew.
  mutable Tree::iterator finger_ = tree_.begin();
};

}  // namespace replaycheck::model
