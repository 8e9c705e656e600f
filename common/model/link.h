// One end of a link between two objects, by which each can tell whether the other still exists.
//
// A weak pointer would tell that too. But it keeps the other's memory from being reused, or needs a
// count that is allocated apart, and each question then costs a miss in the CPU's caches.
#pragma once

#include <utility>

namespace replaycheck::model {

class Link {
 public:
  Link() = default;
  ~Link() { Break(); }

  // A copy is another object, and so has no link. A move takes the link along.
  Link(const Link& /*original*/) {}
  Link(Link&& moved) noexcept { TakeFrom(moved); }
  Link& operator=(Link other) noexcept {
    Break();
    TakeFrom(other);
    return *this;
  }

  // Breaks any earlier link of either.
  void Join(Link& other) {
    Break();
    other.Break();
    other_ = &other;
    other.other_ = this;
  }

  bool joined() const { return other_ != nullptr; }

 private:
  void Break() {
    if (joined()) std::exchange(other_, nullptr)->other_ = nullptr;
  }
  void TakeFrom(Link& moved) {
    if (moved.joined()) Join(*moved.other_);
  }

  Link* other_ = nullptr;
};

}  // namespace replaycheck::model
