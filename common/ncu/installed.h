// What the ncu of this machine can do. Options differ between its versions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace replaycheck::ncu {

class Installed {
 public:
  // With nothing known of it, it is taken to have every option.
  Installed() = default;
  // From what `ncu --help` prints.
  explicit Installed(const std::string& help);

  bool known() const { return !takes_value_.empty(); }
  bool Has(std::string_view option) const { return !known() || takes_value_.contains(option); }
  bool has_app_range() const { return !known() || app_range_; }
  // Unset unless its help lists the option.
  std::optional<bool> TakesValue(std::string_view option) const;

 private:
  std::map<std::string, bool, std::less<>> takes_value_;
  bool app_range_ = false;
};

}  // namespace replaycheck::ncu
