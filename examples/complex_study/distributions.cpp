#include "distributions.hpp"

#include <algorithm>
#include <array>
#include <numbers>

namespace complex_study {
namespace {

constexpr Index modulus_bin_count = 30;

/// Fits the one-peaked von Mises distribution to the phases of `s`. Zeros count as uniform.
nisica::VonMises fit_one_peaked_phase(const nisica::Vector<Complex>& s) {
  const auto get_direction = [](Complex value) {
    return value == 0.0 ? value : value / std::sqrt(std::norm(value));
  };
  return nisica::VonMises::from_moment(s.unaryExpr(get_direction).mean(), 1);
}

/// Evaluates the distance at 1,000 logarithmically spaced moduli, which needs no sorting.
double compute_ks_distance(const nisica::Vector<double>& log10_moduli, const nisica::Gamma& model) {
  const double high = std::log10(model.quantile(1 - 1e-4));
  const double low = std::max(std::log10(model.quantile(1e-4)), -100.0);
  const nisica::Histogram histogram =
      nisica::histogram(log10_moduli, {.bins = 1000, .low = low, .high = high});
  auto count = static_cast<double>((log10_moduli.array() < low).count());
  double distance = 0;
  for (Index bin = 0; bin < histogram.counts.size(); ++bin) {
    count += histogram.counts(bin);
    const double edge = std::pow(10, histogram.centres(bin) + histogram.width / 2);
    distance = std::max(
        distance, std::abs(model.cdf(edge) - count / static_cast<double>(log10_moduli.size())));
  }
  return distance;
}

/// See SourceDistribution::alignments.
Eigen::MatrixX2d compute_alignments(const nisica::Vector<Complex>& s,
                                    const nisica::Vector<double>& log10_moduli,
                                    const std::array<double, 2>& mean_phases) {
  constexpr double min_count = 100; // a standard error of 0.07
  const std::array rotations{std::polar(1.0, -mean_phases[0]),
                             std::polar(1.0, -2 * mean_phases[1])};
  Eigen::ArrayX2d sums = Eigen::ArrayX2d::Zero(modulus_bin_count, 2);
  Eigen::ArrayX2d counts = sums;
  for (Index t = 0; t < s.size(); ++t) {
    const double position = modulus_bin_count * (log10_moduli(t) - min_log10_modulus) /
                            (max_log10_modulus - min_log10_modulus);
    if (position < 0 || position >= modulus_bin_count) continue;
    const auto bin = static_cast<Index>(position);
    const Complex direction = s(t) / std::sqrt(std::norm(s(t)));
    sums(bin, 0) += std::real(direction * rotations[0]);
    sums(bin, 1) += std::real(direction * direction * rotations[1]);
    counts.row(bin) += 1;
  }
  return (counts >= min_count).select(sums / counts, NAN);
}

} // namespace

SourceModel fit_source(const nisica::Samples<Complex>& s) {
  const Complex second_moment = (s.array().square() / s.array().abs2()).mean(); // E exp(2iφ)
  return {nisica::Gamma::fit(s.cwiseAbs2().cwiseSqrt()),
          nisica::VonMises::from_moment(second_moment, 2)};
}

SourceDistribution describe_source(const nisica::Vector<Complex>& train,
                                   const nisica::Vector<Complex>& test) {
  using std::numbers::pi;
  const SourceModel model = fit_source(train);
  const nisica::VonMises one_peaked_phase = fit_one_peaked_phase(train);
  const Complex median(compute_median(train.real()), compute_median(train.imag()));
  const nisica::Vector<double> squared_moduli = test.cwiseAbs2();
  const nisica::Vector<double> log10_moduli =
      squared_moduli.array().max(1e-300).log() * (std::numbers::log10e / 2);
  return {model,
          nisica::LogSpline::fit(train.cwiseAbs2().cwiseSqrt()),
          nisica::ComplexLogSpline::fit(train),
          one_peaked_phase,
          fit_one_peaked_phase(train.array() - median),
          compute_ks_distance(log10_moduli, model.modulus()),
          nisica::histogram(
              log10_moduli,
              {.bins = modulus_bin_count, .low = min_log10_modulus, .high = max_log10_modulus}),
          nisica::histogram(test.array().arg().matrix(), {.bins = 40, .low = -pi, .high = pi}),
          compute_alignments(test, log10_moduli, {one_peaked_phase.mean(), model.phase().mean()})};
}

double compute_median(nisica::Vector<double> values) {
  const auto upper = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), upper, values.end());
  return values.size() % 2 == 1 ? *upper : (*std::max_element(values.begin(), upper) + *upper) / 2;
}

} // namespace complex_study
