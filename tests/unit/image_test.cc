#include "common/code/image.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <sstream>

namespace replaycheck::code {
namespace {

std::string ImageFile(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(CUBIN_FOLDER "/" + name, std::ios::binary).rdbuf();
  return bytes.str();
}

TEST_CASE("A fat binary gives the cubin that the driver would choose") {
  const std::string image = ImageFile(GENERATE("none.fatbin", "speed.fatbin", "size.fatbin"));
  CHECK(ImageAt(image.data()).size() == image.size());
  for (const auto& [gpu, file] : {std::pair(90, "sm_90.cubin"), std::pair(89, "sm_80.cubin")}) {
    const std::vector<std::string> cubins = CubinsOf(image, std::array{gpu});
    REQUIRE(cubins.size() == 1);
    CHECK(cubins[0].starts_with(ImageFile(file)));
  }
  CHECK(CubinsOf(image, std::array{75, 120}).empty());
  CHECK(CubinsOf(image.substr(0, image.size() - 100), std::array{90}).empty());
}

TEST_CASE("A cubin says how long it is, and PTX does not") {
  const std::string cubin = ImageFile("sm_90.cubin");
  CHECK(ImageAt(cubin.data()).size() == cubin.size());
  CHECK(ImageAt("//\n.version 8.0").empty());
}

}  // namespace
}  // namespace replaycheck::code
