// Two ranks that wait for each other through CUDA IPC. They meet through files in their folder.
#include <filesystem>
#include <fstream>
#include <string>

#include "tests/zoo/parts.cuh"

namespace {

int Rank() {
  const char* rank = std::getenv("RANK");
  if (rank == nullptr) rank = std::getenv("OMPI_COMM_WORLD_RANK");
  return rank != nullptr && *rank == '1' ? 1 : 0;
}

// Each rank leaves a file, and takes the other's away.
cudaIpcMemHandle_t Meet(const std::string& name, cudaIpcMemHandle_t handle = {}) {
  const std::string mine = name + std::to_string(Rank());
  const std::string theirs = name + std::to_string(1 - Rank());
  std::ofstream(mine + ".part", std::ios::binary).write(handle.reserved, sizeof handle.reserved);
  std::filesystem::rename(mine + ".part", mine);
  const auto deadline = Clock::now() + std::chrono::seconds(60);
  while (!std::filesystem::exists(theirs)) {
    CHECK(Clock::now() > deadline);
    std::this_thread::sleep_for(Milliseconds(1));
  }
  std::ifstream(theirs, std::ios::binary).read(handle.reserved, sizeof handle.reserved);
  std::filesystem::remove(theirs);
  return handle;
}

bool WithPeer(void (*communicate)(int* own, int* theirs, int* out)) {
  int *own = DeviceInts(1 << 20), *out = DeviceInts();
  void* theirs = nullptr;
  cudaIpcMemHandle_t handle{};
  CHECK(cudaIpcGetMemHandle(&handle, own));
  CHECK(cudaIpcOpenMemHandle(&theirs, Meet("handle", handle), cudaIpcMemLazyEnablePeerAccess));
  Preload(exchange, wait_flag, set_flag, add_one);
  Meet("ready");
  communicate(own, static_cast<int*>(theirs), out);
  add_one<<<1, 1>>>(out);
  const int result = Read(out);
  CHECK(cudaIpcCloseMemHandle(theirs));
  Meet("done");
  return result == 2;
}

void Mutual(int* own, int* theirs, int* out) { exchange<<<1, 1>>>(theirs, own, out); }

void OneSided(int* own, int* theirs, int* out) {
  if (Rank() == 0) return wait_flag<<<1, 1>>>(own, out);
  std::this_thread::sleep_for(Milliseconds(800));
  set_flag<<<1, 1>>>(theirs);
  add_one<<<1, 1>>>(out);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the test fails on the crash.
int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {{"mutual", [] { return WithPeer(Mutual); }},
                  {"one_sided", [] { return WithPeer(OneSided); }}});
}
