#include "inject/kernels/kernels.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/code/summary.h"
#include "inject/support/injection_setup.h"
#include "inject/support/log.h"

namespace replaycheck::inject {
namespace {

bool IsStrongStore(const AccessPattern& access) {
  return (access.uses & kStrong) != 0 && (access.uses & kWrites) != 0;
}

// Source files under the working directory get relative paths.
KernelSeen Describe(KernelId id, const std::string& symbol, const KernelCode& code) {
  KernelSeen seen{.id = id,
                  .symbol = symbol,
                  .waits = code.waits,
                  .opaque = code.opaque,
                  .limit = code.Limit()};
  std::error_code error;
  const std::string here = (std::filesystem::current_path(error) / "").string();
  for (const WaitLoop& loop : code.loops) {
    std::string& file = seen.loops.emplace_back(loop.site).file;
    if (!error && file.starts_with(here)) file.erase(0, here.size());
  }
  return seen;
}

}  // namespace

Kernel& Kernels::FindByHandle(CUcontext context, CUfunction handle, const char* symbol) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = by_handle_.find(std::pair(context, handle)); found != by_handle_.end())
      return *found->second;
  }
  Kernel& kernel = Resolve(context, handle, symbol);
  const MutexLock lock(mutex_);
  by_handle_[{context, handle}] = &kernel;
  return kernel;
}

std::string_view Kernels::PackedIn(void** extra) {
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const size_t*>(extra[1]);
  }
  return buffer != nullptr && size != nullptr ? std::string_view(buffer, *size) : "";
}

void Kernels::NoteName(const void* handle, std::string name) {
  if (driver_.func_get_name != nullptr) return;
  const MutexLock lock(mutex_);
  noted_names_[handle] = std::move(name);
}

std::string Kernels::NotedName(const void* handle) {
  const MutexLock lock(mutex_);
  const auto found = noted_names_.find(handle);
  return found == noted_names_.end() ? "" : found->second;
}

void Kernels::ForgetHandles() {
  const MutexLock lock(mutex_);
  by_handle_.clear();
  ++generation_;
}

Kernel& Kernels::Resolve(CUcontext context, CUfunction handle, const char* symbol) {
  CUfunction function = handle;
  CUmodule module = nullptr;
  const char* name = nullptr;
  const auto identify = [&] {
    return (driver_.func_get_name == nullptr ||
            driver_.func_get_name(&name, function) == CUDA_SUCCESS) &&
           driver_.func_get_module(&module, function) == CUDA_SUCCESS;
  };
  // This loads a CUkernel's module, as the launch itself is about to.
  const auto identify_as_kernel = [&] {
    return driver_.kernel_get_function(&function, reinterpret_cast<CUkernel>(handle)) ==
               CUDA_SUCCESS &&
           identify();
  };
  Modules::ExpectLoad();
  const bool identified = !UnderRangeReplay() && (identify() || identify_as_kernel());
  if (!identified) function = nullptr;
  modules_.Identify(module);
  const std::string given = symbol == nullptr ? NotedName(handle) : symbol;
  if (name == nullptr) name = given.empty() ? "unnamed kernel" : given.c_str();

  const auto candidates = modules_.Candidates(context, module, name);
  const std::tuple key(module, candidates.empty() ? 0 : candidates.front()->id, std::string(name));
  {
    const MutexLock lock(mutex_);
    if (const auto found = by_name_.find(key); found != by_name_.end() && !candidates.empty())
      return *found->second;
  }
  KernelCode code = ReadCode(function, name, candidates);
  std::vector<Address> globals;
  globals.reserve(code.globals.size());
  for (const std::string& global : code.globals)
    globals.push_back(FindGlobal(context, module, global));
  Log(absl::StrCat("kernel ", name, code.waits ? " can wait" : " has no wait",
                   code.opaque.empty() ? "" : ": ", code.opaque));

  const MutexLock lock(mutex_);
  Kernel*& kernel = by_name_[key];
  if (kernel != nullptr && !candidates.empty()) return *kernel;
  kernel = &all_.emplace_back(std::move(code));
  kernel->id = static_cast<KernelId>(all_.size());
  kernel->communicates =
      kernel->code.waits || std::ranges::any_of(kernel->code.accesses, IsStrongStore);
  journal_.Append(Describe(kernel->id, name, kernel->code));
  kernel->symbol = name;
  kernel->globals = std::move(globals);
  kernel->module = module;
  const auto is_same = [&](const auto& other) { return other->bytes == candidates.back()->bytes; };
  if (candidates.size() == 1 || (!candidates.empty() && std::ranges::all_of(candidates, is_same)))
    kernel->cubin = candidates.back();
  return *kernel;
}

KernelCode Kernels::ReadCode(CUfunction function, const std::string& name,
                             const std::vector<std::shared_ptr<const Module>>& modules) const {
  // Arguments are read through this list, so it comes from the driver wherever the driver tells.
  const bool told = function != nullptr && driver_.func_get_param_info != nullptr;
  std::vector<Parameter> parameters;
  for (size_t offset = 0, size = 0;
       told &&
       driver_.func_get_param_info(function, parameters.size(), &offset, &size) == CUDA_SUCCESS;) {
    parameters.push_back(
        {.offset = static_cast<uint32_t>(offset), .size = static_cast<uint32_t>(size)});
  }
  if (modules.empty()) return code::OpaqueKernel(parameters, "its module's code was not seen");

  const auto text = [&](const Module& module) {
    return module.cubin.Contents(module.cubin.FindKernel(name)->section);
  };
  const auto summarise = [&](const Module& module) {
    return code::Summarise(module.cubin, *module.cubin.FindKernel(name));
  };
  // Where candidates differ, the launch may be of any of them. If none waits, all that is unknown
  // is what it writes.
  KernelCode code = summarise(*modules.back());
  for (const auto& other : modules) {
    if (text(*other) == text(*modules.back())) continue;
    const bool waits = code.waits || summarise(*other).waits;
    if (waits) return code::OpaqueKernel(parameters, "several modules have a kernel of its name");
    code = {.hidden_writes = true};
  }
  if (told || function == nullptr) code.parameters = parameters;
  return code;
}

// A `__device__` or `__managed__` variable counts as an allocation. Zero if it is not found.
Address Kernels::FindGlobal(CUcontext context, CUmodule module, const std::string& name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  if (module == nullptr ||
      driver_.module_get_global(&address, &size, module, name.c_str()) != CUDA_SUCCESS)
    return 0;
  unsigned managed = 0;
  driver_.pointer_get_attribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  allocations_.Add({.address = address,
                    .size = size,
                    .kind = managed != 0 ? MemoryKind::kManaged : MemoryKind::kGlobal,
                    .name = name},
                   context);
  return address;
}

}  // namespace replaycheck::inject
