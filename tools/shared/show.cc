#include "tools/shared/show.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/analysis/analyser.h"
#include "common/platform/files.h"
#include "common/report/html.h"
#include "common/report/sarif.h"
#include "common/report/text.h"
#include "common/report/trace.h"
#include "common/text/escape.h"
#include "common/verdict/fold.h"
#include "common/verdict/json.h"
#include "common/verdict/merge.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/journals.h"

namespace replaycheck::tools {
namespace {

// Standard output, which remembers whether anything was lost.
class Printer {
 public:
  void Print(std::string_view bytes) {
    failed_ = failed_ || !platform::Write(platform::Output::kStandard, bytes);
  }
  bool failed() const { return failed_; }

 private:
  bool failed_ = false;
};

std::string TextOf(const std::vector<Verdict>& verdicts, bool verbose) {
  std::string all;
  for (const Verdict& verdict : verdicts) {
    if (!all.empty()) all += "\n";
    const std::string& name = verdict.journal.empty() ? verdict.file : verdict.journal;
    if (verdicts.size() > 1 && !name.empty())
      absl::StrAppend(&all, "==> ", text::ForTerminal(name), "\n");
    all += report::FullText(verdict, text::Style::Of(platform::Output::kStandard), verbose);
  }
  return all;
}

// One document, however many verdicts there are.
std::string Render(std::vector<Verdict> verdicts, const std::string& format, bool verbose) {
  if (format == "text") return TextOf(verdicts, verbose);
  if (format == "json" && verdicts.size() > 1) verdicts = {Sum(verdicts)};
  for (Verdict& verdict : verdicts) verdict = Folded(std::move(verdict), verdict::kFindingsInFile);
  if (format == "html") return report::Html(verdicts);
  if (format == "sarif") return report::Sarif(verdicts);
  return verdicts.empty() ? "" : ToJson(verdicts.front());
}

absl::Status PrintTrace(Results& results, Printer& printer) {
  if (results.journals.empty())
    return absl::NotFoundError("a trace needs the journals, and only verdicts are here");
  if (!RequireJournals(results.stored_verdicts)) results.complete = false;
  for (const Verdict& verdict : results.verdicts) {
    for (const std::string& reason : verdict.coverage.lost)
      text::Complain("the trace may be incomplete: " + reason);
  }
  // A rank's own verdict has gone into the job's, so it is made again.
  const auto judge = [&](const std::string& journal) -> absl::StatusOr<Verdict> {
    const auto known = std::ranges::find(results.verdicts, journal, &Verdict::journal);
    return known == results.verdicts.end() ? JudgeJournal(journal) : *known;
  };
  return report::WriteTrace(results.journals, judge,
                            [&](std::string_view bytes) { printer.Print(bytes); });
}

}  // namespace

int Show(Results& results, const std::string& format, Policy& policy, bool verbose) {
  for (Verdict& verdict : results.verdicts) policy.suppressions.Apply(verdict);
  Printer printer;
  if (format != "trace") {
    printer.Print(Render(results.verdicts, format, verbose));
  } else if (const absl::Status status = PrintTrace(results, printer); !status.ok()) {
    return Refuse(status);
  }
  if (printer.failed()) return Refuse("cannot write the report to standard output");
  platform::Write(platform::Output::kError, policy.suppressions.Text());
  return policy.Judge(results.verdicts);
}

void Rewrite(const std::string& path, const Verdict& verdict) {
  if (const absl::Status status = Store(verdict, path); !status.ok()) Refuse(status);
}

}  // namespace replaycheck::tools
