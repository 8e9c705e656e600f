// Any bytes as a cubin or a fat binary, through the parser, the code analysis and the binding of
// arguments.
#include <cstdint>
#include <string>
#include <vector>

#include "common/code/binding.h"
#include "common/code/image.h"
#include "common/code/summary.h"

namespace replaycheck::code {
namespace {

void Launch(const KernelCode& code) {
  // Each argument has a buffer of just its size, as with a real launch.
  std::vector<std::vector<char>> buffers;
  std::vector<const void*> arguments;
  buffers.reserve(code.parameters.size());
  arguments.reserve(code.parameters.size());
  for (const Parameter& parameter : code.parameters)
    arguments.push_back(buffers.emplace_back(parameter.size, '\1').data());
  const auto read = [](Address address, size_t /*size*/) { return std::optional(address + 8); };
  const Binding binding{.arguments = arguments.data(), .read = read};
  Action action;
  Binder(code).Bind(binding, action);
  KnownStores(code, binding, action);
  BindLoops(code, binding, action);
  PackArguments(code, binding);
}

void Fuzz(std::string_view bytes) {
  const absl::StatusOr<Cubin> cubin = Cubin::Parse(bytes);
  if (!cubin.ok()) return;
  for (const Symbol& symbol : cubin->symbols()) {
    if (symbol.kernel) Launch(Summarise(*cubin, symbol));
  }
}

}  // namespace
}  // namespace replaycheck::code

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view image(reinterpret_cast<const char*>(data), size);
  for (const std::string& cubin : replaycheck::code::CubinsOf(image, std::array{90}))
    replaycheck::code::Fuzz(cubin);
  return 0;
}
