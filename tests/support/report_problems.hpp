// Problems on which a fit's report can be compared with the truth.
#pragma once

#include <nisica/ica/fit.hpp>

#include <support/mixtures.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace support {

/// Filters each row by y(t) = `first` y(t − 1) + `second` y(t − 2) + x(t), and standardizes it.
inline Matrix<double> apply_autoregression(Matrix<double> x, double first, double second = 0) {
  for (Index t = 2; t < x.cols(); ++t) x.col(t) += first * x.col(t - 1) + second * x.col(t - 2);
  x.colwise() -= x.rowwise().mean().eval();
  return std::sqrt(x.cols()) * x.rowwise().normalized();
}

/// Sources that are Laplace and uniform in turn: functions of a Gaussian AR(1) process.
inline Matrix<double> draw_autocorrelated_sources(Index n, Index sample_count, double correlation,
                                                  Random& random) {
  Matrix<double> sources = apply_autoregression(random.gaussian(n, sample_count), correlation);
  for (Index i = 0; i < n; ++i) {
    for (double& value : sources.row(i)) {
      const double tail = std::erfc(std::abs(value) / std::numbers::sqrt2);
      value = std::copysign(i % 2 == 0 ? std::log(tail) : 1 - tail, value);
    }
  }
  return apply_autoregression(sources, 0);
}

/// The contribution of each source to the channels.
using SourceImages = std::vector<Matrix<double>>;

/// The mixing matrix moves from A − `drift` · B to A + `drift` · B, for random A and B.
inline SourceImages mix_with_drift(const Matrix<double>& sources, double drift, Random& random) {
  const Index n = sources.rows();
  const Matrix<double> mean = draw_mixing_matrix<double>(n, 2, random);
  const Matrix<double> change = drift * draw_mixing_matrix<double>(n, 2, random);
  const Eigen::RowVectorXd time = Eigen::RowVectorXd::LinSpaced(sources.cols(), -1, 1);
  SourceImages images;
  for (Index j = 0; j < n; ++j) {
    images.emplace_back(mean.col(j).lazyProduct(sources.row(j)) +
                        change.col(j).lazyProduct(sources.row(j).cwiseProduct(time)));
  }
  return images;
}

/// Each source reaches the other channels `delay` samples after its own. With `reverberation`,
/// random echoes of that total amplitude follow, and decay over 50 samples.
inline SourceImages mix_with_delays(const Matrix<double>& sources, Index delay,
                                    double reverberation, Random& random) {
  constexpr Index echo_count = 100;
  const Index n = sources.rows();
  SourceImages images(n, Matrix<double>::Zero(n, sources.cols()));
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      const auto add_echo = [&](Index lag, double gain) {
        images[j].row(i).tail(sources.cols() - lag) +=
            gain * sources.row(j).head(sources.cols() - lag);
      };
      add_echo(i == j ? 0 : delay, i == j ? 1 : (0.5 + random.uniform()) / std::sqrt(2 * n));
      for (Index k = 1; reverberation > 0 && k <= echo_count; ++k)
        add_echo(delay + k,
                 reverberation * random.normal() * std::exp(-static_cast<double>(k) / 50) / 5);
    }
  }
  return images;
}

struct ErrorComparison {
  nisica::IcaReport report;
  /// The root mean squares, over the outputs, of the reported and of the true separation errors.
  double reported_error;
  double true_error;
};

/// Runs the default fit. The true error of an output is the amplitude of its other sources relative
/// to its strongest one, and at most 1.
inline ErrorComparison compare_errors(const SourceImages& images) {
  Matrix<double> x = Matrix<double>::Zero(images[0].rows(), images[0].cols());
  for (const Matrix<double>& image : images) x += image;
  const nisica::IcaFit<double> fit = nisica::ica(x, {.threads = 1});
  Matrix<double> powers(fit.model.outputs(), std::ssize(images));
  for (Index j = 0; const Matrix<double>& image : images)
    powers.col(j++) = compute_product(fit.model.unmixing(), image).rowwise().squaredNorm();
  const Eigen::ArrayXd ratios =
      powers.rowwise().sum().array() / powers.rowwise().maxCoeff().array() - 1;
  return {fit.report, fit.report.separation_errors.norm() / std::sqrt(powers.rows()),
          std::sqrt(ratios.min(1).mean())};
}

/// A sine, a square wave and a sawtooth, each of 2 to 8 periods.
inline Matrix<double> draw_periodic_sources(Index sample_count, Random& random) {
  Matrix<double> sources(3, sample_count);
  for (Index i = 0; i < 3; ++i) {
    const double period_count = 2 + 6 * random.uniform();
    const double offset = random.uniform();
    for (Index t = 0; t < sample_count; ++t) {
      const double phase = std::fmod(
          offset + period_count * static_cast<double>(t) / static_cast<double>(sample_count), 1);
      sources(i, t) = i == 0   ? std::sin(2 * std::numbers::pi * phase)
                      : i == 1 ? std::round(phase)
                               : phase;
    }
  }
  return apply_autoregression(sources, 0);
}

/// 16-QAM symbols of unit variance.
inline Matrix<Complex> draw_qam_sources(Index n, Index sample_count, Random& random) {
  Matrix<Complex> sources(n, sample_count);
  for (double& part : nisica::detail::get_reals(sources))
    part = (2 * static_cast<double>(random.below(4)) - 3) / std::sqrt(10);
  return sources;
}

} // namespace support
