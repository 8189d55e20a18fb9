#include "summary.hpp"

#include "selection.hpp"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace separate {
namespace {

/// Windows of one length, as the concatenated indices of their samples.
struct WelchWindows {
  Index length = 0;
  std::vector<Index> sample_indices{};
};

/// Selects at most 256 evenly spaced windows of about 2 s, which overlap by at most half.
WelchWindows select_welch_windows(const std::vector<SampleRange>& runs, double sample_rate) {
  constexpr Index max_window_count = 256;
  Index max_run_length = 0;
  Index total_length = 0;
  for (const auto [begin, end] : runs) {
    max_run_length = std::max(max_run_length, end - begin);
    total_length += end - begin;
  }
  const auto preferred_length =
      static_cast<Index>(sample_rate > 0 ? std::clamp(2.1 * sample_rate, 256.0, 2048.0) : 512);
  const auto length = static_cast<Index>(std::bit_floor(
      static_cast<std::size_t>(std::min({preferred_length, max_run_length, total_length / 4}))));
  if (length < 8) return {};
  std::vector<Index> starts;
  for (const auto [begin, end] : runs) {
    for (Index start = begin; start + length <= end; start += length / 2) starts.push_back(start);
  }
  WelchWindows windows{length};
  const Index window_count = std::min(std::ssize(starts), max_window_count);
  for (Index window = 0; window < window_count; ++window) {
    for (Index offset = 0; offset < length; ++offset)
      windows.sample_indices.push_back(starts[window * std::ssize(starts) / window_count] + offset);
  }
  return windows;
}

/// Welch, IEEE Trans. Audio Electroacoust. 15, 1967, with a Hann window and each window's mean
/// removed. It is one-sided for a real source. The zero frequency is omitted.
Curve estimate_spectrum(const std::vector<nisica::Complex>& samples, Index length,
                        bool is_complex) {
  if (length == 0) return {};
  std::vector<double> taper(static_cast<std::size_t>(length));
  for (Index index = 0; index < length; ++index)
    taper[index] = std::pow(std::sin(std::numbers::pi * double(index) / double(length)), 2);
  std::vector<double> power(taper.size());
  std::vector<nisica::Complex> window(taper.size());
  std::vector<nisica::Complex> transform(taper.size());
  Eigen::FFT<double> fft;
  for (Index first = 0; first < std::ssize(samples); first += length) {
    nisica::Complex mean = 0;
    for (Index index = 0; index < length; ++index) mean += samples[first + index] / double(length);
    for (Index index = 0; index < length; ++index)
      window[index] = taper[index] * (samples[first + index] - mean);
    fft.fwd(transform.data(), window.data(), length);
    for (Index index = 0; index < length; ++index) power[index] += std::norm(transform[index]);
  }
  // The mean square of the Hann window is 3/8.
  const double scale = (is_complex ? 1 : 2) / (0.375 * static_cast<double>(samples.size()));
  const Index count = (is_complex ? 2 : 1) * (length / 2 - 1);
  Curve spectrum{nisica::Vector<double>(count), nisica::Vector<double>(count)};
  Index point = 0;
  for (Index bin = is_complex ? 1 - length / 2 : 1; bin < length / 2; ++bin) {
    if (bin == 0) continue;
    spectrum.x(point) = double(bin) / double(length);
    spectrum.y(point++) = scale * power[(bin + length) % length];
  }
  return spectrum;
}

/// Sets the histogram, the marginal and the moments, and centers the envelope.
void summarize_distribution(const std::vector<nisica::Complex>& values, SourceSummary& summary) {
  constexpr Index bin_count = 60;
  nisica::Vector<double> samples(std::ssize(values));
  std::ranges::transform(values, samples.data(), [](nisica::Complex z) { return z.real(); });
  const double mean = samples.mean();
  samples.array() -= mean;
  summary.envelope.y.array() -= mean;

  const double minimum = samples.minCoeff();
  const double bin_width = std::max((samples.maxCoeff() - minimum) / bin_count, 1e-12);
  const auto count = static_cast<double>(samples.size());
  Curve& histogram = summary.histogram;
  histogram = {nisica::Vector<double>(bin_count), nisica::Vector<double>::Zero(bin_count)};
  for (Index bin = 0; bin < bin_count; ++bin)
    histogram.x(bin) = minimum + (double(bin) + 0.5) * bin_width;
  double second_moment = 0;
  double third_moment = 0;
  double fourth_moment = 0;
  for (const double sample : samples) {
    const auto bin = static_cast<Index>((sample - minimum) / bin_width);
    histogram.y(std::min(bin, bin_count - 1)) += 1 / (count * bin_width);
    second_moment += sample * sample / count;
    third_moment += sample * sample * sample / count;
    fourth_moment += sample * sample * sample * sample / count;
  }
  summary.skewness = third_moment / std::pow(second_moment, 1.5);
  summary.excess_kurtosis = fourth_moment / (second_moment * second_moment) - 3;
  summary.marginal_density = fit_marginal_density(samples, histogram.x);
}

template <class T>
void compute_envelopes(const nisica::Matrix<T>& sources, const std::vector<bool>& is_excluded,
                       std::vector<SourceSummary>& summaries) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Index interval_count = std::min<Index>(sources.cols(), 600);
  for (SourceSummary& summary : summaries) {
    summary.envelope.x.resize(2 * interval_count);
    summary.envelope.y.resize(2 * interval_count);
  }
  for (Index interval = 0; interval < interval_count; ++interval) {
    const Index begin = interval * sources.cols() / interval_count;
    const Index end = (interval + 1) * sources.cols() / interval_count;
    // An interval without included samples stays infinite, which is not plotted.
    std::vector<double> minima(summaries.size(), infinity);
    std::vector<double> maxima(summaries.size(), -infinity);
    for (Index sample = begin; sample < end; ++sample) {
      if (is_excluded[sample]) continue;
      for (Index row = 0; row < sources.rows(); ++row) {
        minima[row] = std::min<double>(minima[row], std::real(sources(row, sample)));
        maxima[row] = std::max<double>(maxima[row], std::real(sources(row, sample)));
      }
    }
    for (Index row = 0; row < sources.rows(); ++row) {
      Curve& envelope = summaries[row].envelope;
      envelope.x(2 * interval) = envelope.x(2 * interval + 1) = double(begin + end - 1) / 2;
      envelope.y(2 * interval) = minima[row];
      envelope.y(2 * interval + 1) = maxima[row];
    }
  }
}

} // namespace

template <nisica::DataScalar T>
std::vector<SourceSummary> summarize_sources(const nisica::Matrix<T>& sources,
                                             const std::vector<bool>& is_excluded,
                                             Index epoch_length, double sample_rate) {
  std::vector<SourceSummary> summaries(static_cast<std::size_t>(sources.rows()));
  compute_envelopes(sources, is_excluded, summaries);
  const WelchWindows windows =
      select_welch_windows(find_runs(is_excluded, false, epoch_length), sample_rate);
  const std::vector<Index> histogram_indices = select_included_samples(is_excluded, 250'000);
  for (Index row = 0; row < sources.rows(); ++row) {
    const auto read_source = [&](const std::vector<Index>& indices) {
      std::vector<nisica::Complex> values(indices.size());
      std::ranges::transform(indices, values.begin(),
                             [&](Index index) { return nisica::Complex(sources(row, index)); });
      return values;
    };
    summaries[row].spectrum = estimate_spectrum(read_source(windows.sample_indices), windows.length,
                                                nisica::ComplexScalar<T>);
    summarize_distribution(read_source(histogram_indices), summaries[row]);
  }
  return summaries;
}

template std::vector<SourceSummary> summarize_sources(const nisica::Matrix<float>&,
                                                      const std::vector<bool>&, Index, double);
template std::vector<SourceSummary> summarize_sources(const nisica::Matrix<double>&,
                                                      const std::vector<bool>&, Index, double);
template std::vector<SourceSummary> summarize_sources(const nisica::Matrix<std::complex<float>>&,
                                                      const std::vector<bool>&, Index, double);
template std::vector<SourceSummary> summarize_sources(const nisica::Matrix<nisica::Complex>&,
                                                      const std::vector<bool>&, Index, double);

} // namespace separate
