#include "inject/objects/allocations.h"

#include <algorithm>
#include <cstring>

#include "common/platform/process.h"

namespace replaycheck::inject {

void Allocations::StartJournalling() {
  const MutexLock lock(mutex_);
  journalled_ = true;
  for (const auto& [address, owner] : owners_) {
    const Allocated* allocation = memory_.Find(address);
    if (allocation != nullptr && allocation->address == address) journal_.Append(*allocation);
  }
}

void Allocations::Changed(const Allocated& allocation) {
  any_host_visible_ = memory_.AnyHostVisible();
  if (HostCanWrite(allocation.kind) || allocation.Shared()) ++generation_;
}

void Allocations::Add(const Allocated& allocation, CUcontext context) {
  if (allocation.address == 0 || allocation.size == 0) return;
  const MutexLock lock(mutex_);
  memory_.On(allocation);
  owners_[allocation.address] = context;
  pages_.allocated.Add(allocation.address, allocation.size);
  if (HostCanWrite(allocation.kind)) {
    pages_.host_visible.Add(allocation.address, allocation.size);
    ++host_made_;
  }
  Changed(allocation);
  if (journalled_) journal_.Append(allocation);
}

void Allocations::Remove(const Freed& freed) {
  const MutexLock lock(mutex_);
  if (owners_.erase(freed.address) == 0) return;
  const Allocated allocation{.kind = memory_.KindOf(freed.address)};
  memory_.On(freed);
  Changed(allocation);
  if (journalled_) journal_.Append(freed);
}

void Allocations::Share(Address address, uint64_t share) {
  const MutexLock lock(mutex_);
  const Allocated* found = memory_.Find(address);
  if (found == nullptr || found->share == share) return;
  Allocated allocation = *found;
  allocation.share = share;
  memory_.On(allocation);
  Changed(allocation);
  if (journalled_) journal_.Append(allocation);
}

void Allocations::RemoveRange(Address address, uint64_t size) {
  for (uint64_t done = 0; done < size;) {
    const uint64_t length = Clamp(address + done, size - done);
    Remove({.address = address + done});
    done += length;
  }
}

void Allocations::RemoveAll(CUcontext context) {
  std::vector<Address> owned;
  {
    const ReaderLock lock(mutex_);
    for (const auto& [address, owner] : owners_) {
      if (owner == context) owned.push_back(address);
    }
  }
  for (const Address address : owned) Remove({.address = address});
}

[[gnu::hot]] code::MemoryFacts Allocations::FactsOf(Address address) const {
  const ReaderLock lock(mutex_);
  return memory_.FactsOf(address);
}

std::vector<Allocated> Allocations::All() const {
  const ReaderLock lock(mutex_);
  std::vector<Allocated> all;
  all.reserve(memory_.all().size());
  for (const auto& [address, allocation] : memory_.all()) all.push_back(allocation);
  return all;
}

std::vector<Allocated> Allocations::HostVisible() const {
  const ReaderLock lock(mutex_);
  std::vector<Allocated> found;
  for (const auto& [address, allocation] : memory_.all()) {
    if (HostCanWrite(allocation.kind)) found.push_back(allocation);
  }
  return found;
}

MemoryKind Allocations::KindOf(Address address) const {
  const ReaderLock lock(mutex_);
  return memory_.KindOf(address);
}

MemoryKind Allocations::Classify(Address address) const {
  const MemoryKind kind = KindOf(address);
  char byte = 0;
  return kind == MemoryKind::kUnknown && platform::ReadOwnMemory(address, &byte, 1)
             ? MemoryKind::kPageable
             : kind;
}

uint64_t Allocations::Clamp(Address address, uint64_t size) const {
  const ReaderLock lock(mutex_);
  const Allocated* allocation = memory_.Find(address);
  return allocation == nullptr ? size
                               : std::min(size, allocation->address + allocation->size - address);
}

// The program races with these reads on purpose, as it does with the GPU's.
[[gnu::no_sanitize_thread]] bool Allocations::ReadOnHost(Address address,
                                                         std::span<char> into) const {
  const ReaderLock lock(mutex_);
  const Allocated* allocation = memory_.Find(address);
  // Registered memory is the program's to unmap, and its device address may not be its host one.
  if (allocation == nullptr || allocation->kind == MemoryKind::kRegistered) {
    return platform::ReadOwnMemory(address, into.data(), into.size());
  }
  if (!HostCanWrite(allocation->kind) ||
      into.size() > allocation->address + allocation->size - address)
    return false;
  const auto* from = reinterpret_cast<const volatile char*>(address);
  for (size_t at = 0; at < into.size();) {
    // A whole word at a time, so that a store is never seen half made.
    if ((address + at) % sizeof(uint32_t) == 0 && into.size() - at >= sizeof(uint32_t)) {
      const uint32_t word = *reinterpret_cast<const volatile uint32_t*>(from + at);
      std::memcpy(&into[at], &word, sizeof word);
      at += sizeof word;
    } else {
      into[at] = from[at];
      ++at;
    }
  }
  return true;
}

void Allocations::NewHandle(uint64_t handle, MemoryKind kind) {
  const MutexLock lock(mutex_);
  handles_[handle] = {.kind = kind};
}

Allocations::Handle Allocations::MapHandle(uint64_t handle, Address address) {
  const MutexLock lock(mutex_);
  handles_[handle].address = address;
  return handles_[handle];
}

void Allocations::ExportHandle(uint64_t handle) {
  MutexLock lock(mutex_);
  handles_[handle].exported = true;
  const Address address = handles_[handle].address;
  lock.Unlock();
  Share(address, kUnnamedShare);
}

}  // namespace replaycheck::inject
