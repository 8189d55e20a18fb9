// Random separation problems. The size, the distributions, the mixing, the corruption and the
// storage format are drawn independently, so a failure rate shows what a list of cases cannot.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/linalg/unitary.hpp>

#include <support/mixtures.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <span>
#include <string>
#include <vector>

namespace support {

/// Distributions of one shape. `draw(random, u, v)` returns a variate of the member that u and v,
/// in (0, 1), select.
struct SourceFamily {
  const char* name;
  nisica::Complex (*draw)(nisica::Random&, double, double);
};

/// The sets of families that problems are drawn from.
enum class ProblemSet : char { real, complex, other_real, held_out };

namespace families {

using nisica::Complex;
using nisica::Random;
using std::lerp;

inline double draw_bernoulli(Random& r, double probability) {
  return r.uniform() < probability ? 1 : 0;
}
inline double draw_level(Random& r, double u) {
  return static_cast<double>(r.below(2 << static_cast<int>(3 * u)));
}
inline Complex draw_phase(Random& r, int count) {
  return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(r.below(count)) / count);
}

// clang-format off
#define FAMILY(name, ...) SourceFamily{name, [](Random& r, [[maybe_unused]] double u, [[maybe_unused]] double v) -> Complex { __VA_ARGS__; }}
inline constexpr std::array real{
    FAMILY("Laplace", return r.sign() * std::log(r.uniform())),
    FAMILY("uniform", return r.uniform()),
    FAMILY("Rayleigh", return std::sqrt(-std::log(r.uniform()))),
    FAMILY("Bernoulli", return draw_bernoulli(r, lerp(0.05, 0.5, u))),
    FAMILY("PAM", return draw_level(r, u)),
    FAMILY("Student", const double y = r.normal(); return y / std::sqrt(r.gamma(lerp(1.25, 2.5, u)))),
    FAMILY("Gamma", return r.gamma(lerp(1, 5, u))),
    FAMILY("Beta", const double y = r.gamma(2); return y / (y + r.gamma(lerp(4, 8, u)))),
    FAMILY("Poisson", double count = 0;
           for (double t = lerp(0.3, 3, u); (t += std::log(r.uniform())) > 0;) ++count;
           return count),
    FAMILY("ternary", const double y = r.sign(); return y * draw_bernoulli(r, lerp(0.25, 0.5, u))),
    FAMILY("bimodal", const double y = r.normal(); return lerp(0.1, 0.25, v) * y + draw_bernoulli(r, lerp(0.2, 0.5, u))),
    FAMILY("events", const double floor = std::pow(10, lerp(-4, -1.5, v)) * r.normal();
           return r.uniform() < lerp(0.005, 0.03, u) ? floor + 1 + 0.2 * r.normal() : floor)};

inline constexpr std::array complex{
    real[0], real[1], real[2], real[3], real[4],
    FAMILY("circular Laplace", const Complex y{r.normal(), r.normal()}; return y * std::sqrt(-std::log(r.uniform()))),
    FAMILY("QAM", return {draw_level(r, u), draw_level(r, u)}),
    FAMILY("PSK", return draw_phase(r, 8 << static_cast<int>(3 * u))),
    FAMILY("gated QPSK", const Complex y = draw_phase(r, 4); return y * draw_bernoulli(r, lerp(0.2, 0.8, u)))};

inline constexpr std::array other_real{
    FAMILY("arcsine", return std::cos(std::numbers::pi * r.uniform())),
    FAMILY("log-normal", return std::exp(lerp(0.3, 1, u) * r.normal())),
    FAMILY("Pareto", return std::pow(r.uniform(), -1 / lerp(2.5, 6, u))),
    FAMILY("rectified", return std::max(r.normal(), lerp(-0.5, 1, u))),
    FAMILY("trimodal", const double y = r.normal(); return lerp(0.1, 0.25, u) * y + static_cast<double>(r.below(3))),
    FAMILY("geometric", return std::floor(std::log(r.uniform()) / std::log(lerp(0.2, 0.8, u))))};

/// Written after the rules, to test whether those generalize.
inline constexpr std::array held_out{
    FAMILY("Weibull", return std::pow(-std::log(r.uniform()), 1 / lerp(0.7, 2, u))),
    FAMILY("triangular", const double y = r.uniform(); return std::min(y, r.uniform())),
    FAMILY("binomial", double count = 0;
           for (int k = 0; k < 3; ++k) count += draw_bernoulli(r, lerp(0.1, 0.5, u));
           return count),
    FAMILY("clipped", return std::clamp(r.normal(), -lerp(0.3, 1.2, u), lerp(0.3, 1.2, v))),
    FAMILY("contaminated", const double y = r.normal(); return r.uniform() < lerp(0.05, 0.3, u) ? lerp(3, 8, v) * y : y),
    FAMILY("Gumbel", return std::log(-std::log(r.uniform())))};
#undef FAMILY
// clang-format on

} // namespace families

/// `value` as it is read back from a text file.
inline double round_to_digits(double value, int digit_count) {
  std::array<char, 32> text;
  std::snprintf(text.data(), text.size(), "%.*g", digit_count, value);
  return std::strtod(text.data(), nullptr);
}

template <nisica::ParameterScalar S>
class RandomProblem {
  using Index = nisica::Index;
  using Matrix = nisica::Matrix<S>;

public:
  /// The size, family, geometry, corruption and storage.
  std::array<std::string, 5> labels;
  /// Each has a mean of zero and unit variance.
  Matrix sources;
  Matrix x;
  std::vector<Index> clean_samples;

  RandomProblem(ProblemSet set, std::int64_t seed) : random_(seed, 21) {
    constexpr std::array sizes{2, 3, 4, 6, 8, 12, 16, 24, 32};
    const Index n = sizes[random_.below(nisica::ComplexScalar<S> ? 7 : 9)];
    labels[0] = (n < 10 ? "n =  " : "n = ") + std::to_string(n);
    labels[2] = choose({"square", "square", "tall", "weak source"});
    labels[4] = choose({"double", "float", "integer", "digits", "rescaled float"});
    if (set == ProblemSet::real) draw_sources(families::real, n);
    if (set == ProblemSet::complex) draw_sources(families::complex, n);
    if (set == ProblemSet::other_real) draw_sources(families::other_real, n);
    if (set == ProblemSet::held_out) draw_sources(families::held_out, n);
    mix_sources();
    // An artifact would be indistinguishable from one more source of events.
    labels[3] = labels[1] == "events" ? "none"
                                      : choose({"none", "none", "none", "noise on one",
                                                "noise on all", "fill on one", "fill on all"});
    corrupt_samples();
    store_values();
  }

  /// The default fit, in the precision of the storage format.
  nisica::IcaFit<S> fit(const nisica::IcaOptions& options = {}) const {
    if (labels[4] != "float") return nisica::ica(x, options);
    return nisica::ica(
        nisica::Matrix<nisica::SinglePrecision<S>>(x.template cast<nisica::SinglePrecision<S>>()),
        options);
  }

  /// Whether each source correlates above 0.95 with an output of its own, on the clean samples.
  bool is_solved(const nisica::LinearMap<S>& model) const {
    const auto standardize = [&](const Matrix& values) -> Matrix {
      const Matrix clean = nisica::detail::select_columns(values, clean_samples);
      return (clean.colwise() - clean.rowwise().mean()).rowwise().normalized();
    };
    const nisica::Matrix<double> correlations =
        nisica::detail::multiply_matrices<S>(standardize(sources),
                                             standardize(model.forward(x, 1)).adjoint())
            .cwiseAbs();
    // Independent sources cannot both have that correlation with one output.
    return (correlations.array() > 0.95).rowwise().any().all();
  }

private:
  std::string choose(const std::vector<std::string>& names) {
    return names[random_.below(std::ssize(names))];
  }
  double draw_between(double low, double high) { return std::lerp(low, high, random_.uniform()); }

  void draw_sources(std::span<const SourceFamily> families, Index n) {
    sources.resize(n, std::max<Index>(4000, static_cast<Index>(static_cast<double>(n) *
                                                               draw_between(500, 900))));
    const Index choice = random_.below(std::ssize(families) + 3);
    labels[1] = choice < std::ssize(families) ? families[choice].name : "mixed";
    for (auto source : sources.rowwise()) {
      const SourceFamily& family =
          families[choice < std::ssize(families) ? choice : random_.below(std::ssize(families))];
      const std::array shape{random_.uniform(), random_.uniform()};
      for (S& value : source) {
        const nisica::Complex variate = family.draw(random_, shape[0], shape[1]);
        value = *reinterpret_cast<const S*>(&variate); // the real part, for real S
      }
      source.array() -= source.mean();
      source *= std::sqrt(source.size()) / source.norm();
    }
  }

  void mix_sources() {
    const Index n = sources.rows();
    const Index channel_count = n + (labels[2] == "tall" ? 1 + random_.below(4) : 0);
    Matrix left = nisica::random_unitary<S>(channel_count, random_).leftCols(n);
    const double condition_number = draw_between(1, 10);
    for (Index j = 0; j < n; ++j)
      left.col(j) /=
          std::pow(condition_number, static_cast<double>(j) / static_cast<double>(n - 1));
    Matrix mixing = compute_product(left, nisica::random_unitary<S>(n, random_));
    // The weakest source stays above the format's rounding noise.
    const double decade_count = labels[4] == "double" ? 8 : labels[4].ends_with("float") ? 4 : 1.5;
    if (labels[2] == "weak source") mixing.col(0) *= std::pow(10, -draw_between(1, decade_count));
    x = nisica::detail::multiply_matrices(mixing, sources);
    x *= std::sqrt(x.size()) / x.norm();
    x.colwise() += nisica::Vector<S>(random_.gaussian(channel_count, 1).template cast<S>());
  }

  void corrupt_samples() {
    const Index count =
        labels[3] == "none"
            ? 0
            : static_cast<Index>(std::pow(0.3 * static_cast<double>(x.cols()), random_.uniform()));
    const double magnitude = std::pow(10, draw_between(1.3, 5));
    clean_samples = random_.permutation(x.cols());
    if (random_.below(2) == 0) { // consecutive samples
      std::ranges::sort(clean_samples);
      std::ranges::rotate(clean_samples, clean_samples.begin() + random_.below(x.cols() - count));
    }
    const bool is_one_channel = labels[3].ends_with("one");
    const Index first_channel = is_one_channel ? random_.below(x.rows()) : 0;
    for (const Index t : std::span(clean_samples).first(count)) {
      for (S& value : x.col(t).segment(first_channel, is_one_channel ? 1 : x.rows())) {
        value = labels[3].starts_with("fill")
                    ? -magnitude
                    : value + magnitude * std::sqrt(nisica::detail::reals_per_scalar<S>) *
                                  random_.gaussian<S>(1, 1)(0);
      }
    }
    clean_samples.erase(clean_samples.begin(), clean_samples.begin() + count);
  }

  void store_values() {
    const double gain = std::pow(10, draw_between(3, 6));
    const auto digit_count = static_cast<int>(5 + random_.below(8));
    const bool is_float = labels[4].ends_with("float");
    for (double& value : nisica::detail::get_reals(x)) {
      if (is_float) value = static_cast<float>(value);
      if (labels[4] == "rescaled float") value *= 1e-6;
      if (labels[4] == "integer") value = std::rint(gain * value);
      if (labels[4] == "digits") value = round_to_digits(value, digit_count);
    }
  }

  nisica::Random random_;
};

} // namespace support
