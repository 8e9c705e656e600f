// `replaycheck kernels`: lists a run's kernels by GPU time, each with the ncu filter for it.
#include <CLI/CLI.hpp>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/analysis/analyser.h"
#include "common/report/kernel_table.h"
#include "common/text/console.h"
#include "tools/commands/commands.h"
#include "tools/shared/journals.h"

namespace replaycheck::tools {
namespace {

struct Listing {
  std::vector<std::string> paths;
  std::string format = "text";
};

std::string Render(const report::KernelTable& table, const std::string& format) {
  if (format == "text") return table.Text(text::LineWidth(platform::Output::kStandard));
  return format == "json" ? table.Json() : table.Csv();
}

int List(const Listing& listing) {
  const auto [journals, complete] = FindJournals(listing.paths);
  int status = complete ? kExitSafe : kExitUsage;
  std::vector<Verdict> processes;
  for (const std::string& journal : journals) {
    absl::StatusOr<Verdict> verdict = JudgeJournal(journal);
    if (verdict.ok()) {
      for (const std::string& reason : verdict->coverage.lost)
        text::Complain(absl::StrCat("the list for ", journal, " may be incomplete: ", reason));
      processes.push_back(std::move(*verdict));
    } else {
      status = Refuse(verdict.status());
    }
  }
  if (!platform::Write(platform::Output::kStandard,
                       Render(report::KernelTable(processes), listing.format)))
    return Refuse("cannot write the list to standard output");
  return status;
}

}  // namespace

void AddKernels(CLI::App& app, int& status) {
  CLI::App* command =
      app.add_subcommand("kernels", "List a run's kernels by GPU time, with a filter for each");
  const auto listing = std::make_shared<Listing>();
  command->add_option("PATH", listing->paths, kPathHelp)->required();
  command->add_option("--format", listing->format, "How to print it")
      ->transform(CLI::IsMember({"text", "json", "csv"}, CLI::ignore_case))
      ->capture_default_str();
  command->callback([listing, &status] { status = List(*listing); });
}

}  // namespace replaycheck::tools
