#include "inject/capture/snapshot.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/capsule/parallel.h"
#include "common/text/console.h"

namespace replaycheck::inject {
namespace {

constexpr uint64_t kPartSize = capsule::kBlocksAtOnce * capsule::kBlockSize;
constexpr uint64_t kBytesBetweenReports = uint64_t{1} << 30U;
// They only shorten the search for answers, which works without them.
constexpr size_t kMaxWritesOfOthers = 256;

absl::Status AsFailureToWrite(const absl::Status& status) {
  if (status.ok()) return status;
  return absl::UnavailableError(absl::StrCat("its capsule cannot be written: ", status.message()));
}

capsule::Attribute Saved(const CUlaunchAttribute& attribute) {
  return {.id = static_cast<uint32_t>(attribute.id),
          .value =
              std::string(reinterpret_cast<const char*>(&attribute.value), sizeof attribute.value)};
}

}  // namespace

void Snapshot::Describe(const LaunchToSave& launch, CUdevice device) {
  std::array<char, 256> gpu{};
  driver_.device_get_name(gpu.data(), gpu.size() - 1, device);
  const Action& action = launch.action;
  manifest_ = {.symbol = launch.kernel.symbol,
               .gpu = gpu.data(),
               .sm = static_cast<uint32_t>(driver_.ArchitectureOf(device)),
               .grid = action.grid,
               .block = action.block,
               .shared_bytes = action.shared_bytes,
               .arguments = code::PackArguments(launch.kernel.code, launch.binding),
               .waits = launch.kernel.code.waits};
  for (const CUlaunchAttribute& attribute : launch.attributes)
    manifest_.attributes.push_back(Saved(attribute));
  // cuLaunchCooperativeKernel has no attributes.
  if ((action.flags & kCooperative) != 0 && launch.attributes.empty()) {
    CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    cooperative.value.cooperative = 1;
    manifest_.attributes.push_back(Saved(cooperative));
  }
  for (const MemoryAccess& access : action.accesses) {
    if (access.Has(kPolls)) manifest_.polls.push_back(access);
  }
}

// Without those that the loader fills with addresses, such as a table of function pointers. It
// does so again in a replay.
std::vector<Snapshot::Variable> Snapshot::VariablesOf(const code::Cubin& cubin,
                                                      CUmodule module) const {
  std::map<uint32_t, code::Relocations> sections;
  for (const char* name : {".nv.global", ".nv.global.init", ".nv.constant3"}) {
    if (const uint32_t section = cubin.SectionNamed(name))
      sections[section] = cubin.RelocationsOf(section);
  }
  std::vector<Variable> variables;
  for (const code::Symbol& symbol : cubin.symbols()) {
    const auto section = sections.find(symbol.section);
    if (symbol.size == 0 || section == sections.end()) continue;
    const bool relocated = std::ranges::any_of(section->second, [&](const auto& relocation) {
      return relocation.first - symbol.value < symbol.size;
    });
    const std::string name(symbol.name);
    CUdeviceptr address = 0;
    size_t size = 0;
    if (!relocated &&
        driver_.module_get_global(&address, &size, module, name.c_str()) == CUDA_SUCCESS)
      variables.push_back({.address = address, .size = size, .name = name});
  }
  return variables;
}

absl::StatusOr<std::string_view> Snapshot::ReadPart(const capsule::Region& region, uint64_t offset,
                                                    uint64_t region_size) {
  const uint64_t size = std::min(kPartSize, region_size - offset);
  const uint64_t reports = read_bytes_ / kBytesBetweenReports;
  read_bytes_ += size;
  if (read_bytes_ / kBytesBetweenReports != reports)
    text::Complain(absl::StrCat("saving a capsule: ", read_bytes_ >> 30U, " GiB so far"));
  part_.resize(std::max<size_t>(part_.size(), size));
  if (absl::Status status = copier_.Read(region, offset, {part_.data(), size}); !status.ok())
    return status;
  return std::string_view(part_.data(), size);
}

absl::Status Snapshot::SaveRegion(capsule::Region region, uint64_t size, capsule::Reach& reach) {
  if (size == 0) return absl::OkStatus();
  bytes_ += size;
  if (bytes_ > max_bytes_)
    return absl::ResourceExhaustedError(
        absl::StrCat("it reaches more than ", max_bytes_ >> 20U,
                     " MiB of memory; --max-size-mb raises that limit"));
  for (uint64_t offset = 0; offset < size; offset += kPartSize) {
    const absl::StatusOr<std::string_view> part = ReadPart(region, offset, size);
    if (!part.ok()) return part.status();
    if (const absl::Status status = writer_.Append(*part, region.before); !status.ok())
      return AsFailureToWrite(status);
    reach.Scan(*part);
  }
  manifest_.regions.push_back(std::move(region));
  return absl::OkStatus();
}

absl::Status Snapshot::SaveBefore(const LaunchToSave& launch, CUdevice device,
                                  std::vector<Allocated> live) {
  const std::shared_ptr<const Module> module = launch.kernel.cubin.lock();
  if (!module)
    return absl::UnimplementedError("its cubin was not seen, or several have a kernel of its name");
  if (launch.kernel.code.launches_graphs)
    return absl::UnimplementedError("it launches graphs from the device");
  // A replay would lose that output, and no comparison would show it.
  if (launch.kernel.code.writes_surfaces)
    return absl::UnimplementedError("it writes to a surface, which a capsule does not carry");
  Describe(launch, device);
  absl::Status status = AsFailureToWrite(writer_.Start());
  if (status.ok()) status = AsFailureToWrite(writer_.Append(module->bytes, manifest_.cubin));

  // The variables become part of what can be reached, so that a pointer to one is noticed.
  const std::vector<Variable> variables = VariablesOf(module->cubin, launch.kernel.module);
  std::erase_if(live, [&](const Allocated& allocation) {
    return std::ranges::count(variables, allocation.address, &Variable::address) != 0;
  });
  for (const Variable& variable : variables)
    live.push_back({.address = variable.address, .size = variable.size, .name = variable.name});
  std::ranges::sort(live, {}, &Allocated::address);
  capsule::Reach reach(std::move(live));
  reach.Scan(manifest_.arguments);

  for (const Variable& variable : variables) {
    if (status.ok())
      status = SaveRegion(
          {.address = variable.address, .kind = MemoryKind::kGlobal, .variable = variable.name},
          variable.size, reach);
  }
  while (status.ok()) {
    const std::optional<Allocated> next = reach.Next();
    if (!next) break;
    if (!next->name.empty())
      return absl::UnimplementedError(
          absl::StrCat("it has a pointer to the variable ", next->name,
                       ", which a replay would have at another address"));
    status = SaveRegion({.address = next->address, .kind = next->kind, .shared = next->Shared()},
                        next->size, reach);
  }
  return status;
}

void Snapshot::NoteOtherWork(std::span<const MemoryAccess> accesses) {
  if (!manifest_.waits) return;
  std::vector<MemoryAccess>& noted = manifest_.writes_of_others;
  for (const MemoryAccess& access : accesses) {
    const bool reached = std::ranges::any_of(manifest_.regions, [&](const capsule::Region& region) {
      return access.address - region.address < region.before.size;
    });
    if (access.Has(kWrites) && reached && noted.size() < kMaxWritesOfOthers &&
        std::ranges::count(noted, access) == 0)
      noted.push_back(access);
  }
}

absl::Status Snapshot::SaveChanges() {
  for (capsule::Region& region : manifest_.regions) {
    for (uint64_t offset = 0; offset < region.before.size; offset += kPartSize) {
      const absl::StatusOr<std::string_view> now = ReadPart(region, offset, region.before.size);
      if (!now.ok()) return now.status();
      if (const absl::Status status = writer_.AppendChange(*now, region); !status.ok())
        return AsFailureToWrite(status);
    }
  }
  return absl::OkStatus();
}

absl::Status Snapshot::Finish(Time duration, bool beside_others) {
  manifest_.duration = duration;
  manifest_.beside_others = beside_others;
  return AsFailureToWrite(writer_.Finish(manifest_));
}

}  // namespace replaycheck::inject
