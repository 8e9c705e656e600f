// What a program hands to the driver's loaders: a cubin, PTX, or a fat binary that holds several.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace replaycheck::code {

// The bytes of an image that the driver has accepted, which say how long it is. Empty for PTX.
std::string_view ImageAt(const void* start);

// The cubins that the driver would choose for GPUs of these architectures, such as 90.
std::vector<std::string> CubinsOf(std::string_view image, std::span<const int> architectures);

}  // namespace replaycheck::code
