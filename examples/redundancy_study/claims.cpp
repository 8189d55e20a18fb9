#include "claims.hpp"

#include "published.hpp"

#include <algorithm>
#include <cmath>

namespace redundancy {
namespace {

/// Formats a published row of Table 1 or 2 for color and gray, minus another row if one is named.
std::string format_published(int decimal_count, const std::string& row_name,
                             const std::string& baseline_name = "") {
  const PublishedValue value = published_values.at(row_name);
  const PublishedValue baseline =
      baseline_name.empty() ? PublishedValue{0, 0} : published_values.at(baseline_name);
  return "Color " + example::format_fixed(value.color - baseline.color, decimal_count) + ", gray " +
         example::format_fixed(value.gray - baseline.gray, decimal_count);
}

/// Returns oPCA's rate minus the lowest rate of the other codes at equal distortion, in bits. At
/// the finest bin width, rate + log₂(error) / 2 no longer depends on the width.
double compute_orthonormal_rate_difference(const Analysis& analysis) {
  double orthonormal_rate = NAN;
  double lowest_other_rate = HUGE_VAL;
  for (const CodingCurve& code : analysis.figure_data.codes) {
    const double rate = code.rates(0) + code.log2_errors(0) / 2;
    if (code.name == "oPCA") {
      orthonormal_rate = rate;
    } else {
      lowest_other_rate = std::min(lowest_other_rate, rate);
    }
  }
  return orthonormal_rate - lowest_other_rate;
}

} // namespace

example::Claims evaluate_claims(const Analyses& analyses, const Options& options) {
  example::Claims claims;
  for (const Analysis& analysis : analyses)
    claims.columns.push_back({analysis.get_key(), analysis.get_title()});
  const std::string prefix = options.estimator + '/';
  constexpr double max_small_gain_percent = 5;

  claims.add_claim(
      {.key = "ica_removes_most",
       .statement = "ICA removes more redundancy than other whitening transforms (Table 1)",
       .quantity = "Entropy of ICA minus the lowest of RND, SYM and PCA (bits)",
       .published_value = format_published(3, "entropy ICA − RND", "entropy PCA − RND"),
       .upper_bound = 0},
      analyses, [&](const Analysis& analysis) {
        const auto get_entropy = [&](const char* name) {
          return analysis[prefix + name + "/entropy"].mean();
        };
        return get_entropy("ICA") -
               std::min({get_entropy("RND"), get_entropy("SYM"), get_entropy("PCA")});
      });
  claims.add_claim(
      {.key = "ica_gain_is_small",
       .statement = "ICA adds only about 3% to what random whitening removes (Table 1)",
       .quantity = "ICA's gain (%)",
       .published_value = format_published(1, "entropy ICA gain (%)"),
       .upper_bound = max_small_gain_percent,
       .decimal_count = 1},
      analyses,
      [&](const Analysis& analysis) { return analysis[prefix + "ica_gain_percent"].mean(); });
  claims.add_claim({.key = "ica_gain_is_small_for_large_patches",
                    .statement = "The gain is as small for larger patches (Figure 3)",
                    .quantity = "ICA's gain at side length " +
                                std::to_string(options.get_sweep_sizes().back()) + " (%)",
                    .published_value = "About 3",
                    .upper_bound = max_small_gain_percent,
                    .decimal_count = 1},
                   analyses, [&](const Analysis& analysis) -> double {
                     const Values gains = analysis.sweep.compute_gain_percent();
                     return gains.size() > 0 ? gains(gains.size() - 1) : NAN;
                   });
  claims.add_claim(
      {.key = "spherical_model_beats_ica",
       .statement = "A spherical model with two parameters fits better than ICA (Table 2A)",
       .quantity = "Log-loss of SSD minus ICA (bits)",
       .published_value = format_published(3, "log_loss SSD − RND", "log_loss ICA − RND"),
       .upper_bound = 0},
      analyses, [&](const Analysis& analysis) {
        return (analysis["SSD/log_loss"] - analysis[prefix + "ICA/log_loss"]).mean();
      });
  claims.add_claim({.key = "ica_outputs_are_dependent",
                    .statement = "The ICA coefficients are not independent (Figure 4)",
                    .quantity = "Entropy of RND, natural minus shuffled (bits)",
                    .published_value = "About −0.1",
                    .upper_bound = -0.01},
                   analyses, [](const Analysis& analysis) {
                     return analysis["entropy_minus_gaussian/RND"].mean() -
                            analysis["entropy_minus_gaussian/shuffled"].mean();
                   });
  claims.add_claim(
      {.key = "orthonormal_pca_codes_best",
       .statement = "Orthonormal PCA is the most efficient code (Figure 5)",
       .quantity = "Rate of oPCA minus the best other code, at equal low distortion (bits)",
       .published_value = "Down to −1",
       .upper_bound = 0},
      analyses, compute_orthonormal_rate_difference);
  return claims;
}

} // namespace redundancy
