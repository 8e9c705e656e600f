// Writes one capsule: all that is there before its launch, and later what has changed. Memory goes
// to the disk a few blocks at a time.
#pragma once

#include <cuda.h>

#include <span>
#include <string>
#include <vector>

#include "common/capsule/files.h"
#include "common/capsule/reach.h"
#include "inject/capture/memory_copier.h"
#include "inject/kernels/kernels.h"

namespace replaycheck::inject {

struct LaunchToSave {
  const Kernel& kernel;
  const Action& action;
  const code::Binding& binding;
  std::span<const CUlaunchAttribute> attributes;
};

class Snapshot {
 public:
  Snapshot(const Driver& driver, MemoryCopier& copier, std::string folder,
           capsule::Workspace& workspace, uint64_t max_bytes)
      : driver_(driver),
        copier_(copier),
        part_(workspace.part),
        writer_(std::move(folder), workspace),
        max_bytes_(max_bytes) {}

  // `live` is sorted by address.
  absl::Status SaveBefore(const LaunchToSave& launch, CUdevice device, std::vector<Allocated> live);
  // Of work that may run while this kernel waits.
  void NoteOtherWork(std::span<const MemoryAccess> accesses);
  absl::Status SaveChanges();
  // Apart from SaveChanges, as a graph may go on while that reads.
  absl::Status Finish(Time duration, bool beside_others);

 private:
  struct Variable {
    Address address = 0;
    uint64_t size = 0;
    std::string name;
  };

  void Describe(const LaunchToSave& launch, CUdevice device);
  std::vector<Variable> VariablesOf(const code::Cubin& cubin, CUmodule module) const;
  absl::Status SaveRegion(capsule::Region region, uint64_t size, capsule::Reach& reach);
  // Reads a part of the region, and reports the progress. The next call overwrites it.
  absl::StatusOr<std::string_view> ReadPart(const capsule::Region& region, uint64_t offset,
                                            uint64_t region_size);

  const Driver& driver_;
  MemoryCopier& copier_;
  std::string& part_;
  capsule::Writer writer_;
  const uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  uint64_t read_bytes_ = 0;
  capsule::Manifest manifest_;
};

}  // namespace replaycheck::inject
