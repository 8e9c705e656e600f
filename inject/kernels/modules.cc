#include "inject/kernels/modules.h"

#include <utility>

#include "common/platform/process.h"

namespace replaycheck::inject {
namespace {

thread_local int loads = 0;
thread_local uint32_t last_loaded = 0;

size_t HashOf(std::string_view kernel) { return std::hash<std::string_view>()(kernel); }

}  // namespace

void Modules::Loaded(uint32_t id, CUcontext context, std::string_view bytes) {
  auto module = std::make_shared<Module>(Module{.id = id, .context = context});
  // A library's cubin can have many megabytes, and the copy's page faults take most of the time.
  module->bytes.reserve(bytes.size());
  platform::FaultIn(module->bytes.data(), bytes.size());
  module->bytes = bytes;
  absl::StatusOr<code::Cubin> cubin = code::Cubin::Parse(module->bytes);
  if (!cubin.ok()) return;
  module->cubin = std::move(*cubin);
  ++loads;
  last_loaded = id;
  const MutexLock lock(mutex_);
  Forget(id);
  for (const code::Symbol& symbol : module->cubin.symbols()) {
    if (symbol.kernel) by_kernel_.emplace(HashOf(symbol.name), id);
  }
  entries_[id] = {.module = std::move(module)};
}

void Modules::Unloading(uint32_t id) {
  const MutexLock lock(mutex_);
  Forget(id);
}

void Modules::Forget(uint32_t id) {
  const auto removed = entries_.extract(id);
  if (!removed) return;
  by_handle_.erase({removed.mapped().handle, id});
  for (const code::Symbol& symbol : removed.mapped().module->cubin.symbols()) {
    if (symbol.kernel) by_kernel_.erase({HashOf(symbol.name), id});
  }
}

void Modules::SetUnreadable(const void* handle, bool unreadable) {
  const MutexLock lock(mutex_);
  unreadable_.erase(handle);
  if (unreadable) unreadable_.insert(handle);
}

void Modules::ExpectLoad() { loads = 0; }

bool Modules::LoadHappened() { return loads == 1; }

void Modules::Identify(CUmodule handle) {
  if (!LoadHappened()) return;
  ExpectLoad();
  const MutexLock lock(mutex_);
  const auto found = entries_.find(last_loaded);
  if (found == entries_.end()) return;
  by_handle_.erase({std::exchange(found->second.handle, handle), last_loaded});
  if (handle != nullptr) by_handle_.emplace(handle, last_loaded);
}

std::vector<std::shared_ptr<const Module>> Modules::Candidates(CUcontext context, CUmodule handle,
                                                               std::string_view kernel) {
  const MutexLock lock(mutex_);
  if (unreadable_.contains(handle)) return {};
  for (auto at = by_handle_.lower_bound({handle, 0}); at != by_handle_.end() && at->first == handle;
       ++at) {
    const std::shared_ptr<const Module>& module = entries_.at(at->second).module;
    if (module->cubin.FindKernel(kernel) != nullptr) return {module};
  }
  std::vector<std::shared_ptr<const Module>> here;
  std::vector<std::shared_ptr<const Module>> elsewhere;
  const size_t hash = HashOf(kernel);
  for (auto at = by_kernel_.lower_bound({hash, 0}); at != by_kernel_.end() && at->first == hash;
       ++at) {
    const Entry& entry = entries_.at(at->second);
    if (entry.module->cubin.FindKernel(kernel) == nullptr) continue;
    const bool could_be = entry.handle == nullptr && entry.module->context == context;
    (could_be ? here : elsewhere).push_back(entry.module);
  }
  // A green context runs the modules of its primary context.
  return here.empty() ? elsewhere : here;
}

}  // namespace replaycheck::inject
