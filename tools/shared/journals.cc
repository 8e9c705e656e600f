#include "tools/shared/journals.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "common/journal/open.h"
#include "common/options/paths.h"
#include "common/text/console.h"
#include "common/verdict/json.h"

namespace replaycheck::tools {
namespace {

namespace fs = std::filesystem;
using verdict::Claim;

// A process's id and its start in milliseconds, which tell its run from any other.
using RunKey = std::pair<uint32_t, uint64_t>;

RunKey RunOf(const Claim& claim) { return {claim.pid, claim.began_ms}; }

bool IsOfOneProcess(const Claim& claim) {
  return claim.kind == Claim::Kind::kOneProcess || claim.kind == Claim::Kind::kRank;
}

std::optional<RunKey> RunOfJournal(const std::string& path) {
  const absl::StatusOr<journal::Beginning> beginning = journal::ReadBeginning(path);
  if (!beginning.ok() || beginning->start.pid == 0) return std::nullopt;
  return RunKey(beginning->start.pid, beginning->start.Began() / kMillisecond);
}

// As replaycheck-1234.json.
bool HasDefaultName(const fs::path& path) {
  constexpr std::string_view kStart = "replaycheck-";
  const std::string name = path.filename().string();
  return name.starts_with(kStart) && name.ends_with(".json") &&
         absl::ascii_isdigit(name[kStart.size()]);
}

// As v-1234.json or v-rank1.json, beside the verdict v.json.
bool IsNamedAfterVerdict(const std::string& path) {
  const std::string first = path.substr(0, path.rfind('-')) + ".json";
  if (!IsWithProcessId(path, first) && !IsWithRank(path, first)) return false;
  const auto file = platform::MappedFile::Open(first);
  return file.ok() && IsOfOneProcess(verdict::ClaimOf((*file)->bytes()));
}

// A folder can hold other files too. Of those with no ".json", only the first bytes are read.
Claim ClaimOfFile(const std::string& path) {
  const auto file = platform::MappedFile::Open(path);
  const std::string_view bytes = file.ok() ? (*file)->bytes() : "";
  const bool is_json = path.ends_with(".json");
  // A verdict is written under this ending first.
  if (!is_json && (path.ends_with(".tmp") || !verdict::BeginsLikeVerdict(bytes))) return {};
  const Claim claim = verdict::ClaimOf(bytes);
  if (claim.kind != Claim::Kind::kNoVerdict) return claim;
  std::error_code error;
  const bool is_broken_link = fs::is_symlink(path, error) && !fs::exists(path, error);
  // A crash of the machine can leave zeros, and a file that cannot be opened can be anything.
  const bool suspect = bytes.starts_with('\0') || is_broken_link ||
                       (!file.ok() && fs::is_regular_file(path, error)) ||
                       (file.ok() && HasDefaultName(path)) ||
                       (file.ok() && !claim.is_other_json && IsNamedAfterVerdict(path));
  return suspect ? Claim{.kind = Claim::Kind::kDamaged} : claim;
}

// The result of another process that was given the same path.
struct Namesake {
  // Its verdict, or its journal if it was killed before it wrote one.
  std::string file;
  // Unset if the file is too damaged to tell.
  std::optional<uint64_t> began_ms;

  bool MayShareCommandWith(const Claim& claim) const {
    return !began_ms || *began_ms == claim.began_ms;
  }
};

Namesake NamesakeOfJournal(const std::string& file) {
  const std::optional<RunKey> run = RunOfJournal(file);
  if (!run) return {.file = file};
  return {.file = file, .began_ms = run->second};
}

// Unset if the file is something else than a verdict.
std::optional<Namesake> NamesakeOfVerdict(const std::string& file) {
  const Claim claim = ClaimOfFile(file);
  if (claim.kind == Claim::Kind::kNoVerdict) return std::nullopt;
  if (claim.kind == Claim::Kind::kDamaged) return Namesake{.file = file};
  return Namesake{.file = file, .began_ms = claim.began_ms};
}

// It lists each folder once, as thousands of its files can be named.
class Namesakes {
 public:
  // `is_variant` tells whether the path of a verdict was made from `path`.
  std::vector<Namesake> Of(const fs::path& given, const auto& is_variant) {
    const std::set<std::string>& files = FilesIn(given.parent_path());
    // It is spelt as the files are, even if it was given with a doubled slash.
    const std::string path = (given.parent_path() / given.filename()).string();
    const std::string start = fs::path(JournalBeside(path)).replace_extension().string() + "-";
    std::vector<Namesake> found;
    for (auto file = files.lower_bound(start); file != files.end() && file->starts_with(start);
         ++file) {
      const std::string verdict = fs::path(*file).replace_extension(".json").string();
      if (!is_variant(verdict, path)) continue;
      if (*file == verdict) {
        if (const std::optional<Namesake> other = NamesakeOfVerdict(*file)) found.push_back(*other);
      } else if (file->ends_with(".rcj") && !files.contains(verdict)) {
        found.push_back(NamesakeOfJournal(*file));
      }
    }
    return found;
  }

 private:
  const std::set<std::string>& FilesIn(const fs::path& folder) {
    const auto [files, is_new] = folders_.try_emplace(folder.string());
    if (!is_new) return files->second;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / ".", error))
      files->second.insert((folder / entry.path().filename()).string());
    return files->second;
  }

  std::map<std::string, std::set<std::string>> folders_;
};

class Finder {
 public:
  void AddPath(const std::string& path) {
    std::error_code error;
    if (fs::is_directory(path, error)) return AddFolder(path);
    if (const Claim claim = ClaimOfFile(path); claim.kind != Claim::Kind::kNoVerdict) {
      AddVerdict(path, claim);
      return AddOthersOfCommand(path, claim);
    }
    // A process that is still running, or was killed, has no verdict.
    if (!fs::exists(path, error) && fs::exists(JournalPath(path), error))
      return AddJournal(JournalPath(path));
    if (path.ends_with(".json")) return found_.verdicts.push_back(path);
    if (path.ends_with(".rcj")) AddLaterVerdictBeside(path);
    AddJournal(path);
  }

  SavedResults Finish() && {
    // A verdict's journal can be in another of the paths, as with --journal-dir. The name must be
    // the same too, as ranks on two hosts can have one process id.
    std::multimap<fs::path, std::string> journals_by_name;
    for (const std::string& path : found_.journals)
      journals_by_name.emplace(fs::path(path).filename(), path);
    std::erase_if(found_.verdicts, [&](const std::string& path) {
      const auto [first, last] =
          journals_by_name.equal_range(fs::path(JournalBeside(path)).filename());
      const auto own = std::find_if(first, last, [&](const auto& journal) {
        return RunOfJournal(journal.second) == RunOf(ClaimOfFile(path));
      });
      if (own != last) found_.verdicts_elsewhere[own->second] = path;
      return own != last;
    });
    return std::move(found_);
  }

 private:
  void AddJournal(const std::string& path) {
    if (listed_.insert(path).second) found_.journals.push_back(path);
  }

  // A run that never starts CUDA replaces only the verdict, and leaves an earlier run's journal.
  void AddLaterVerdictBeside(const std::string& journal) {
    const std::optional<RunKey> run = RunOfJournal(journal);
    for (const char* ending : {".json", ""}) {
      const std::string path = fs::path(journal).replace_extension(ending).string();
      const Claim claim = ClaimOfFile(path);
      if (run && claim.began_ms > run->second) AddVerdict(path, claim);
    }
  }

  // The one of its name that is from the same run, or else the first of its name.
  static std::optional<std::string> JournalOf(const std::string& path, const Claim& claim) {
    std::vector<std::string> named = {JournalPath(path), JournalBeside(path)};
    std::error_code error;
    std::erase_if(named, [&](const std::string& name) { return !fs::exists(name, error); });
    if (named.empty()) return std::nullopt;
    return RunOfJournal(named.back()) == RunOf(claim) ? named.back() : named.front();
  }

  // Further processes of the command that wrote v.json have written v-1234.json and so on.
  void AddOthersOfCommand(const std::string& path, const Claim& first) {
    if (!IsOfOneProcess(first)) return;
    for (const Namesake& other : namesakes_.Of(path, IsWithProcessId)) {
      if (!other.MayShareCommandWith(first)) continue;
      if (other.file.ends_with(".rcj")) {
        AddJournal(other.file);
      } else {
        AddVerdict(other.file, ClaimOfFile(other.file));
      }
    }
  }

  void AddVerdict(const std::string& path, const Claim& claim) {
    if (!listed_.insert(path).second) return;
    const std::optional<std::string> journal =
        claim.kind == Claim::Kind::kSum ? std::nullopt : JournalOf(path, claim);
    // Reading a damaged file says what is wrong with it. Its run is unknown, so both must be read.
    const std::optional<RunKey> run = journal ? RunOfJournal(*journal) : std::nullopt;
    if (!journal || !run || claim.kind == Claim::Kind::kDamaged) {
      found_.verdicts.push_back(path);
      if (journal) AddJournal(*journal);
    } else if (*run == RunOf(claim)) {
      AddJournal(*journal);
    } else if (run->second > claim.began_ms) {
      text::Complain(path + " is left out, as " + *journal + " is from a later run");
      AddJournal(*journal);
    } else {
      text::Complain(*journal + " is left out, as " + path + " is from a later run");
      listed_.insert(*journal);
      found_.verdicts.push_back(path);
    }
  }

  void AddFolder(const std::string& folder) {
    const size_t journals_before = found_.journals.size();
    std::set<std::string> journals;
    std::map<std::string, Claim> claims;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::string path = entry.path().string();
      if (path.ends_with(".rcj")) {
        journals.insert(path);
      } else if (const Claim claim = ClaimOfFile(path); claim.kind != Claim::Kind::kNoVerdict) {
        claims[path] = claim;
      }
    }
    if (journals.empty() && claims.empty()) {
      found_.problems.push_back("there is no journal (.rcj) or verdict in " + folder);
      text::Complain(found_.problems.back());
    }
    std::set<RunKey> runs;
    for (const std::string& path : journals) runs.insert(RunOfJournal(path).value_or(RunKey()));
    // What `report` printed may have been saved beside the results that it was made from.
    const bool has_originals =
        !journals.empty() || std::ranges::any_of(claims, [](const auto& file) {
          return file.second.kind != Claim::Kind::kSum;
        });
    for (const auto& [path, claim] : claims) {
      const bool is_copy = claim.kind == Claim::Kind::kOneProcess && runs.contains(RunOf(claim)) &&
                           !journals.contains(JournalBeside(path));
      if (!is_copy && (claim.kind != Claim::Kind::kSum || !has_originals)) AddVerdict(path, claim);
    }
    for (const std::string& path : journals) AddJournal(path);
    std::sort(found_.journals.begin() + journals_before, found_.journals.end());
  }

  SavedResults found_;
  Namesakes namesakes_;
  // The files that have been taken or left out.
  std::set<std::string> listed_;
};

// It has no journal, and nothing to add to one.
bool IsRankWithoutCuda(const std::string& path) {
  const absl::StatusOr<Verdict> stored = verdict::Load(path);
  return stored.ok() && stored->run.job && !stored->job && stored->run.driver == 0;
}

}  // namespace

std::vector<std::string> WithOtherRanks(const std::vector<std::string>& paths) {
  std::vector<std::string> all = paths;
  Namesakes namesakes;
  for (const std::string& path : paths) {
    const std::vector<Namesake> others = namesakes.Of(path, IsWithRank);
    const Claim first = others.empty() ? Claim() : ClaimOfFile(path);
    if (!IsOfOneProcess(first)) continue;
    for (const Namesake& other : others) {
      // A launcher that starts CUDA takes the path before rank 0 can.
      if (first.kind == Claim::Kind::kRank || other.MayShareCommandWith(first))
        all.push_back(other.file);
    }
  }
  return all;
}

SavedResults FindResults(const std::vector<std::string>& paths) {
  Finder finder;
  for (const std::string& path : paths) finder.AddPath(path);
  return std::move(finder).Finish();
}

bool RequireJournals(const std::vector<std::string>& verdicts) {
  bool complete = true;
  for (const std::string& path : verdicts) {
    if (IsRankWithoutCuda(path)) continue;
    text::Complain("this needs the journal of " + path +
                   ", which is missing or unreadable; if it is elsewhere, name it too");
    complete = false;
  }
  return complete;
}

Journals FindJournals(const std::vector<std::string>& paths) {
  SavedResults found = FindResults(paths);
  const bool complete = RequireJournals(found.verdicts) && found.problems.empty();
  return {.paths = std::move(found.journals), .complete = complete};
}

}  // namespace replaycheck::tools
