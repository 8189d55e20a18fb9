// Tests a paper's claims against a run's results.
#pragma once

#include <common/page.hpp>

#include <concepts>
#include <limits>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace example {

/// A claim holds for a value in the open interval (lower_bound, upper_bound).
struct Claim {
  /// The key in results.json.
  std::string key{};
  std::string statement{};
  /// The measured quantity, with its unit.
  std::string quantity{};
  /// What the paper reports.
  std::string published_value{};
  double lower_bound = -std::numeric_limits<double>::infinity();
  double upper_bound = std::numeric_limits<double>::infinity();
  int decimal_count = 3;
  /// One value per analysis; NaN if the run did not measure it.
  std::vector<double> values{};
};

/// An analysis's key in results.json, and its column title.
struct ClaimColumn {
  std::string key;
  std::string title;
};

struct Claims {
  std::vector<ClaimColumn> columns;
  std::vector<Claim> rows;

  /// Appends `claim`, with `compute_value(analysis)` for each of `analyses` as its values.
  template <std::ranges::range Analyses,
            std::invocable<std::ranges::range_value_t<Analyses>> ComputeValue>
  void add_claim(Claim claim, const Analyses& analyses, const ComputeValue& compute_value) {
    for (const auto& analysis : analyses) claim.values.push_back(compute_value(analysis));
    rows.push_back(std::move(claim));
  }
};

/// Adds a section with each claim's criterion, values and verdicts. `image_settings` is the result
/// of StudyImages::get_settings, whose first entry names the images.
void add_claim_section(Page& page, const Claims& claims,
                       const std::vector<Setting>& image_settings);

/// Returns {claim key: {column key: {"value", "holds"}}}, without the values that are NaN.
Json make_claims_json(const Claims& claims);

} // namespace example
