#include "common/verdict/json.h"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/platform/files.h"
#include "common/platform/text.h"
#include "common/text/json.h"
#include "common/text/json_writer.h"
#include "common/types/names.h"
#include "common/verdict/answer.h"
#include "common/verdict/fields.h"
#include "common/verdict/fold.h"

namespace replaycheck::verdict {
namespace {

using text::Json;

constexpr uint32_t kSchemaVersion = 1;

template <class T>
concept List =
    requires(T list) { list.insert(list.end(), *list.begin()); } && !std::is_same_v<T, std::string>;

class Writer {
 public:
  template <class T>
  using Reference = const T&;

  static std::string TextOf(const Verdict& verdict) {
    Writer writer;
    writer.Encode(verdict);
    return std::move(writer.json_).Finish();
  }

  void Required(std::string_view key, const auto& value) {
    json_.Key(key);
    Encode(value);
  }
  void Always(const char* key, const auto& value) { Required(key, value); }
  template <class T>
  void Optional(const char* key, const std::optional<T>& value) {
    if (value) Required(key, *value);
  }
  template <class T>
  void Optional(const char* key, const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (value != T{}) Required(key, value);
    } else if (!value.empty()) {
      Required(key, value);
    }
  }
  void Modes(const char* key, const Outcomes& outcomes) {
    Object(key, [&] {
      for (const Mode mode : kModes)
        Object(Name(mode), [&] { Required("outcome", outcomes[mode]); });
    });
  }

 private:
  void Object(const auto& write_fields) {
    json_.BeginObject();
    write_fields();
    json_.EndObject();
  }
  void Object(std::string_view key, const auto& write_fields) {
    json_.Key(key);
    Object(write_fields);
  }

  void Encode(const Verdict& verdict) {
    Object([&] {
      Required("schema_version", kSchemaVersion);
      Required("verdict", AnswerOf(verdict));
      Fields(*this, verdict);
    });
  }

  void Encode(bool value) { json_.Bool(value); }
  void Encode(double seconds) { json_.Double(std::round(seconds * 10) / 10); }
  void Encode(const std::string& value) { json_.String(value); }
  void Encode(std::chrono::nanoseconds time) {
    json_.Integer(std::chrono::duration_cast<std::chrono::microseconds>(time).count());
  }

  void Encode(const Outcomes& outcomes) {
    Object([&] {
      for (const Mode mode : kModes) Required(Name(mode), outcomes[mode]);
    });
  }

  void Encode(const Closures& closures) {
    const auto write_counts = [&](const auto& wanted) {
      for (const Closure closure : ValuesOf<Closure>()) {
        if (closures[closure] != 0 && wanted(closure)) Required(Name(closure), closures[closure]);
      }
    };
    Object([&] {
      Required("total", closures.Total());
      Object("proved", [&] { write_counts(IsProof); });
      Object("assumed", [&] { write_counts(IsAssumption); });
      Required("findings", closures[Closure::kFinding]);
      Required("open", closures[Closure::kOpen]);
    });
  }

  template <class T>
  void Encode(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      json_.String(Name(value));
    } else if constexpr (std::is_unsigned_v<T>) {
      json_.Unsigned(value);
    } else if constexpr (List<T>) {
      json_.BeginList();
      for (const auto& item : value) {
        json_.Item();
        Encode(item);
      }
      json_.EndList();
    } else {
      Object([&] { Fields(*this, value); });
    }
  }

  text::JsonWriter json_;
};

class BadField : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Stands at one value of the JSON, and throws BadField with the way to it.
class Reader {
 public:
  template <class T>
  using Reference = T&;

  explicit Reader(const Json& json) : json_(json) {}

  void Required(std::string_view key, auto& value) const { At(key).Decode(value); }
  void Always(const char* key, auto& value) const {
    if (json_.contains(key)) Required(key, value);
  }
  template <class T>
  void Optional(const char* key, std::optional<T>& value) const {
    if (json_.contains(key)) Required(key, value.emplace());
  }
  void Optional(const char* key, auto& value) const { Always(key, value); }
  void Modes(const char* key, Outcomes& outcomes) const {
    for (const Mode mode : kModes)
      outcomes.Add(mode, At(key).At(Name(mode)).Get<Outcome>("outcome"));
  }

  template <class T>
  T Get(std::string_view key) const {
    T value{};
    Required(key, value);
    return value;
  }

  void Decode(Verdict& verdict) const {
    Expect(path_.empty() || !json_.contains("processes"), "the verdict of one process or job");
    if (const auto version = Get<uint32_t>("schema_version"); version != kSchemaVersion)
      throw BadField(absl::StrCat("its schema ", version, " needs a later replaycheck"));
    Fields(*this, verdict);
    // A job's verdict of the first release can doubt a command whose own outcome it left as ok.
    if (Get<Answer>("verdict") != Answer::kSafe && AnswerOf(verdict) == Answer::kSafe)
      LeaveUnknown(verdict);
  }

 private:
  Reader(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  void Expect(bool holds, const char* what) const {
    if (!holds) throw BadField(absl::StrCat(path_.empty() ? "it" : path_, " must be ", what));
  }

  Reader At(std::string_view key) const {
    Expect(json_.is_object(), "an object");
    std::string path = path_ + "/" + std::string(key);
    const auto found = json_.find(key);
    if (found == json_.end()) throw BadField(path + " is missing");
    return {*found, std::move(path)};
  }

  void Decode(bool& value) const {
    Expect(json_.is_boolean(), "true or false");
    value = json_.get<bool>();
  }
  void Decode(double& value) const {
    Expect(json_.is_number(), "a number");
    value = json_.get<double>();
  }
  void Decode(std::string& value) const {
    Expect(json_.is_string(), "a string");
    value = json_.get<std::string>();
  }
  void Decode(std::chrono::nanoseconds& time) const {
    uint64_t microseconds = 0;
    Decode(microseconds);
    Expect(microseconds <= std::numeric_limits<int64_t>::max() / kMicrosecond, "a smaller time");
    time = std::chrono::microseconds(microseconds);
  }
  void Decode(Outcomes& outcomes) const {
    for (const Mode mode : kModes) outcomes.Add(mode, Get<Outcome>(Name(mode)));
  }

  void Decode(Closures& closures) const {
    Required("findings", closures[Closure::kFinding]);
    Required("open", closures[Closure::kOpen]);
    for (const Closure closure : ValuesOf<Closure>()) {
      if (IsProof(closure) || IsAssumption(closure))
        At(IsProof(closure) ? "proved" : "assumed")
            .Always(std::string(Name(closure)).c_str(), closures[closure]);
    }
  }

  template <class T>
  void Decode(T& value) const {
    if constexpr (std::is_enum_v<T>) {
      const std::optional<T> named =
          json_.is_string() ? Named<T>(json_.get<std::string>()) : std::nullopt;
      Expect(named.has_value(), "a name that this release knows");
      value = named.value_or(T{});
    } else if constexpr (std::is_integral_v<T>) {
      Expect(json_.is_number_unsigned() && json_.get<uint64_t>() <= std::numeric_limits<T>::max(),
             "a count");
      value = json_.get<T>();
    } else if constexpr (List<T>) {
      Expect(json_.is_array(), "a list");
      for (size_t index = 0; index < json_.size(); ++index) {
        typename T::value_type item{};
        Reader(json_[index], absl::StrCat(path_, "/", index)).Decode(item);
        value.insert(value.end(), std::move(item));
      }
    } else {
      Expect(json_.is_object(), "an object");
      Fields(*this, value);
    }
  }

  const Json& json_;
  std::string path_;
};

// For a text that is no JSON. Another tool may have changed its spaces, or sorted its keys.
bool IsDamagedVerdict(std::string_view text) {
  // Far more than comes before the counts of `coverage`, where the keys are sorted.
  constexpr size_t kBytesSearched = 4096;
  std::string start(text.substr(0, kBytesSearched));
  // UTF-16 with no byte-order mark has a zero beside each letter.
  std::erase_if(start, [](char byte) { return byte == '\0' || absl::ascii_isspace(byte); });
  // As with an archive, or the error page of a download. JSON with comments can start with a slash.
  const bool is_other_format = !start.empty() && !absl::StrContains("{[/", start.front());
  return is_other_format || BeginsLikeVerdict(text) || start.starts_with(R"({"schema_version":)") ||
         absl::StrContains(start, R"("graph_launches":)");
}

}  // namespace

std::string ToJson(const Verdict& verdict) { return Writer::TextOf(verdict); }

absl::StatusOr<Verdict> FromJson(std::string_view json) try {
  const Json parsed = Json::parse(json);
  Verdict verdict;
  Reader(parsed).Decode(verdict);
  return verdict;
} catch (const BadField& failure) {
  return absl::InvalidArgumentError(failure.what());
} catch (const Json::parse_error& failure) {
  return absl::InvalidArgumentError(failure.byte > json.size()
                                        ? "it is cut short"
                                        : absl::StrCat("it is not JSON at byte ", failure.byte));
} catch (const Json::exception& failure) {
  return absl::InvalidArgumentError(failure.what());
}

Claim ClaimOf(std::string_view bytes) {
  // Only these are kept, which saves most of the time for a verdict with many kernels.
  const auto needed = [](int depth, Json::parse_event_t event, const Json& key) {
    return depth != 1 || event != Json::parse_event_t::key || key == "schema_version" ||
           key == "run" || key == "modes" || key == "job" || key == "processes";
  };
  const std::string json = platform::ToUtf8(bytes);
  const Json parsed = Json::parse(json, needed, /*allow_exceptions=*/false);
  if (parsed.is_discarded())
    return {.kind = IsDamagedVerdict(json) ? Claim::Kind::kDamaged : Claim::Kind::kNoVerdict};
  if (!parsed.contains("schema_version") || !parsed.contains("modes"))
    return {.is_other_json = true};
  if (parsed.contains("job") || parsed.contains("processes")) return {.kind = Claim::Kind::kSum};
  try {
    const Json& run = parsed.at("run");
    return {.kind = run.contains("job") ? Claim::Kind::kRank : Claim::Kind::kOneProcess,
            .pid = run.at("pid").get<uint32_t>(),
            .began_ms = run.value("began_ms", uint64_t{0})};
  } catch (const Json::exception&) {
    return {.kind = Claim::Kind::kDamaged};
  }
}

bool BeginsLikeVerdict(std::string_view bytes) {
  constexpr std::string_view kBeginning = "{\n  \"schema_version\"";
  return !bytes.empty() && kBeginning.starts_with(bytes.substr(0, kBeginning.size()));
}

absl::Status Store(const Verdict& verdict, const std::string& path) {
  absl::Status status = platform::WriteWhole(path, ToJson(Folded(verdict, kFindingsInFile)));
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("cannot write the verdict to ", path, ": ", status.message())};
}

absl::StatusOr<Verdict> Load(const std::string& path) {
  const absl::StatusOr<std::string> json = platform::ReadWhole(path);
  absl::StatusOr<Verdict> verdict = json.ok() ? FromJson(platform::ToUtf8(*json)) : json.status();
  if (verdict.ok()) return verdict;
  return absl::Status(
      verdict.status().code(),
      absl::StrCat("cannot read ", path, json.ok() ? ": it is no whole verdict" : "", ": ",
                   verdict.status().message()));
}

}  // namespace replaycheck::verdict
