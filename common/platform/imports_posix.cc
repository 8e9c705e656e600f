#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include "common/platform/imports.h"

namespace replaycheck::platform {
namespace {

struct Import {
  // The table of segments, which stands for its object.
  const void* object = nullptr;
  void** slot = nullptr;
  std::string name;
  void* found = nullptr;
  bool bound = false;
  void* replacement = nullptr;
};

// No object is unmapped during the visit, which ends when `visit` returns false. It must not call
// the loader.
template <class Visit>
void ForEachObject(Visit visit) {
  struct State {
    Visit& visit;
    std::exception_ptr failure;
  } state{.visit = visit};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        State& own = *static_cast<State*>(data);
        try {
          return own.visit(*object) ? 0 : 1;
        } catch (const std::exception&) {
          own.failure = std::current_exception();
          return 1;
        }
      },
      &state);
  if (state.failure) std::rethrow_exception(state.failure);
}

std::span<const Elf64_Phdr> Segments(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

const Elf64_Phdr* SegmentAt(const dl_phdr_info& object, uint32_t type, const void* address) {
  for (const Elf64_Phdr& segment : Segments(object)) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - object.dlpi_addr - segment.p_vaddr;
    if (segment.p_type == type && offset < segment.p_memsz) return &segment;
  }
  return nullptr;
}

uint64_t DynamicValue(const dl_phdr_info& object, int64_t tag) {
  for (const Elf64_Phdr& segment : Segments(object)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(object.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

// The loader makes these absolute, unless the table is read-only.
template <class T>
const T* DynamicTable(const dl_phdr_info& object, int64_t tag) {
  const uint64_t value = DynamicValue(object, tag);
  if (value == 0) return nullptr;
  return reinterpret_cast<const T*>(value < object.dlpi_addr ? value + object.dlpi_addr : value);
}

void ListImports(const dl_phdr_info& object, bool (*wanted)(std::string_view),
                 std::vector<Import>& imports) {
  const auto* symbols = DynamicTable<Elf64_Sym>(object, DT_SYMTAB);
  const char* names = DynamicTable<char>(object, DT_STRTAB);
  const auto scan = [&](int64_t table_tag, int64_t size_tag, uint64_t first) {
    const auto* table = DynamicTable<Elf64_Rela>(object, table_tag);
    const uint64_t count = table == nullptr ? 0 : DynamicValue(object, size_tag) / sizeof *table;
    for (uint64_t i = first; i < count; ++i) {
      const uint32_t type = ELF64_R_TYPE(table[i].r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(table[i].r_info)];
      if (symbol.st_shndx != SHN_UNDEF || !wanted(names + symbol.st_name)) continue;
      auto* slot = reinterpret_cast<void**>(object.dlpi_addr + table[i].r_offset);
      if (table[i].r_offset % sizeof *slot != 0) continue;
      void* found = std::atomic_ref(*slot).load();
      if (found == nullptr) continue;
      imports.push_back({.object = object.dlpi_phdr,
                         .slot = slot,
                         .name = names + symbol.st_name,
                         .found = found,
                         .bound = SegmentAt(object, PT_LOAD, found) == nullptr});
    }
  };
  if (symbols == nullptr || names == nullptr) return;
  scan(DT_JMPREL, DT_PLTRELSZ, 0);
  scan(DT_RELA, DT_RELASZ, DynamicValue(object, DT_RELACOUNT));
}

void Replace(const dl_phdr_info& object, const Import& import) {
  const void* const address = static_cast<const void*>(import.slot);
  const Elf64_Phdr* segment = SegmentAt(object, PT_LOAD, address);
  if (segment == nullptr || (segment->p_flags & PF_W) == 0) return;
  const uintptr_t size = sysconf(_SC_PAGESIZE);
  const uintptr_t page = reinterpret_cast<uintptr_t>(address) / size * size;
  // The loader seals the whole pages of this segment.
  const Elf64_Phdr* fixed = SegmentAt(object, PT_GNU_RELRO, address);
  const bool sealed =
      fixed != nullptr && page + size <= object.dlpi_addr + fixed->p_vaddr + fixed->p_memsz;
  if (sealed && mprotect(reinterpret_cast<void*>(page), size, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*import.slot).store(import.replacement);
  if (sealed) mprotect(reinterpret_cast<void*>(page), size, PROT_READ);
}

}  // namespace

void Imports::Redirect() {
  std::set<const void*> fresh;
  uint64_t loads = 0;
  ForEachObject([&](const dl_phdr_info& object) {
    const std::scoped_lock lock(mutex_);
    loads = object.dlpi_adds;
    if (loads == loads_) return false;
    // Another object can have taken the place of one that is gone.
    if (std::exchange(unloads_, object.dlpi_subs) != object.dlpi_subs) done_.clear();
    if (!done_.contains(object.dlpi_phdr)) fresh.insert(object.dlpi_phdr);
    return true;
  });
  if (fresh.empty()) {
    const std::scoped_lock lock(mutex_);
    loads_ = loads;
    return;
  }
  // An object is listed before it is relocated. This call waits for any load that is under way.
  Dl_info ignored;
  dladdr(&policy_, &ignored);

  std::vector<Import> imports;
  ForEachObject([&](const dl_phdr_info& object) {
    if (fresh.contains(object.dlpi_phdr) && policy_.object(object.dlpi_name))
      ListImports(object, policy_.function, imports);
    return true;
  });
  for (Import& import : imports)
    import.replacement =
        policy_.replace(import.name.c_str(), import.bound ? import.found : nullptr);
  ForEachObject([&](const dl_phdr_info& object) {
    for (const Import& import : imports) {
      if (import.object == object.dlpi_phdr && import.replacement != nullptr)
        Replace(object, import);
    }
    return true;
  });
  const std::scoped_lock lock(mutex_);
  done_.merge(fresh);
  loads_ = loads;
}

}  // namespace replaycheck::platform
