#include "common/report/kernel_table.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/ncu/filter.h"
#include "common/report/escape.h"
#include "common/report/names.h"
#include "common/report/sentences.h"

namespace replaycheck::report {

void KernelTable::Add(const Verdict& verdict, const model::Usage& usage) {
  for (const auto& [id, own] : usage.kernels()) {
    const auto kernel = verdict.kernels.find(id);
    if (kernel == verdict.kernels.end() || kernel->second.kernel.launches == 0) continue;
    const double mean = static_cast<double>(own.time) / std::max<uint64_t>(own.timed_launches, 1);
    rows_.push_back({.microseconds = mean * kernel->second.kernel.launches / kMicrosecond,
                     .pid = verdict.run.start.pid,
                     .verdict = kernel->second,
                     .usage = own});
  }
  std::ranges::stable_sort(rows_, std::greater(), &Row::microseconds);
}

std::string KernelTable::Text() const {
  if (rows_.empty()) return "";
  std::map<std::string, std::set<std::string>> symbols;
  for (const Row& row : rows_)
    symbols[ncu::FunctionName(row.verdict.kernel.seen.symbol)].insert(
        row.verdict.kernel.seen.symbol);
  constexpr absl::string_view kColumns = "%12s %9s  %-14s %-8s %-5s %-7s  %s\n";
  std::string text = absl::StrFormat(kColumns, "GPU time, us", "launches", "grid", "process",
                                     "graph", "outcome", "kernel, and its filter");
  for (const Row& row : rows_) {
    const model::Kernel& kernel = row.verdict.kernel;
    const std::string name = ncu::FunctionName(kernel.seen.symbol);
    const std::string filter =
        symbols[name].size() == 1
            ? ForShell({"-k", name})
            : ForShell({"--kernel-name-base", "mangled", "-k", kernel.seen.symbol});
    const std::string time = absl::StrFormat(
        "%s%.1f", row.usage.timed_launches < kernel.launches ? "~" : "", row.microseconds);
    absl::StrAppendFormat(&text, kColumns, row.usage.timed_launches == 0 ? "?" : time,
                          std::to_string(kernel.launches),
                          absl::StrJoin(row.usage.grid, ",") + (row.usage.grid_varies ? "+" : ""),
                          std::to_string(row.pid), row.usage.in_graph ? "yes" : "no",
                          Name(row.verdict.outcomes[Mode::kKernel]),
                          ForTerminal(ShortName(row.verdict.name)) + "  " + filter);
  }
  return text;
}

}  // namespace replaycheck::report
