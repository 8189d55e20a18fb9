#include <common/claims.hpp>

#include <support/files.hpp>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <cmath>

TEST_CASE("a claim's verdict follows from its value and bounds, on the page and in JSON") {
  const example::Claims claims{{{"low", ""}, {"inside", ""}, {"high", ""}, {"missing", ""}},
                               {{.key = "c",
                                 .quantity = "x",
                                 .lower_bound = 1,
                                 .upper_bound = 3,
                                 .decimal_count = 0,
                                 .values = {1, 2, 4, NAN}}}};
  CHECK(example::make_claims_json(claims) == example::Json::parse(R"({"c": {
    "low": {"value": 1, "holds": false},
    "inside": {"value": 2, "holds": true},
    "high": {"value": 4, "holds": false}}})"));

  const support::TemporaryDirectory directory;
  example::OutputDirectory output({.directory = directory.path(), .has_figures = false});
  example::Page page(output, "");
  example::add_claim_section(page, claims, {{"Images", "1: cat.png"}});
  page.write_files({});
  const std::string html = support::read_file(output.commit());
  for (const char* text : {"cat.png", "x is above 1 and below 3", "1 ✗\u00A0fails",
                           "2 ✓\u00A0holds", "4 ✗\u00A0fails", "Not tested"})
    CHECK_MESSAGE(html.find(text) != std::string::npos, text);
}
