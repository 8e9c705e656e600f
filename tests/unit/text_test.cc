#include <catch2/catch_test_macros.hpp>

#include "common/options/paths.h"
#include "common/platform/process.h"
#include "common/report/escape.h"
#include "common/report/sentences.h"

namespace replaycheck::report {
namespace {

TEST_CASE("Text cannot drive a terminal") {
  CHECK(ForTerminal("dom\xc3\xa4ne \xf0\x9f\x98\x80") == "dom\xc3\xa4ne \xf0\x9f\x98\x80");
  CHECK(ForTerminal("a\033[2J\n\x7f") == R"(a\x1b[2J\x0a\x7f)");
  CHECK(ForTerminal("\xc2\x9b") == R"(\xc2\x9b)");
  CHECK(ForTerminal("\xc0\xaf\xed\xa0\x80\xe2\x82") == R"(\xc0\xaf\xed\xa0\x80\xe2\x82)");
}

TEST_CASE("Words are quoted for the shell only where they need it") {
  CHECK(ForShell({"ncu", "--set=full", "./a.out"}) == "ncu --set=full ./a.out");
  CHECK(ForShell({"", "a b", "$(x)", "it's"}) == R"('' 'a b' '$(x)' 'it'\''s')");
  CHECK(ForShell({"a\n'\\"}) == R"($'a\x0a\'\\')");
}

TEST_CASE("A short name drops the parameters, and long template arguments") {
  CHECK(ShortName("void (anonymous namespace)::scan<int, 4>(int*)") == "scan<int, 4>");
  CHECK(ShortName("void at::fill<" + std::string(80, 'x') + ", f<int>(int)>(int)") ==
        "at::fill<...>");
}

TEST_CASE("An output path expands as in ncu") {
  platform::SetVariable("TEST_RANK", "3");
  CHECK(ExpandOutput("/out/%q{TEST_RANK}-%p-%%.json", 42).value() == "/out/3-42-%.json");
  CHECK(ExpandOutput("/%h", 42).value() == "/" + platform::HostName());
  CHECK(ExpandOutput("/out/", 42).value() == "/out/replaycheck-42.json");
  CHECK(ExpandOutput("%q{TEST_UNSET}", 42).status().message() ==
        "the variable TEST_UNSET is not set");
  CHECK(!ExpandOutput("%x", 42).ok());
  CHECK(!ExpandOutput("%q{TEST_RANK", 42).ok());
  CHECK(JournalPath("/out/a.json") == "/out/a.rcj");
}

}  // namespace
}  // namespace replaycheck::report
