// Synthetic convolutive mixtures: noise with the envelopes of speech, through decaying filters.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace support {

struct RoomOptions {
  nisica::Index source_count = 2;
  nisica::Index microphone_count = source_count;
  nisica::Index sample_count = 24'000;
  /// The delay of the last of 12 reflections, in samples.
  nisica::Index response_length = 60;
  std::int64_t seed = 0;
};

struct Room {
  /// Microphones x samples.
  nisica::Matrix<double> x;
  /// Each source as it sounds at microphone 0.
  nisica::Matrix<double> images;

  explicit Room(const RoomOptions& options = {})
      : x(nisica::Matrix<double>::Zero(options.microphone_count, options.sample_count)),
        images(options.source_count, options.sample_count) {
    using nisica::Index;
    constexpr Index syllable_length = 1000;
    constexpr int reflection_count = 12;
    nisica::Random random(options.seed, 24);
    const Index length = options.sample_count;
    for (Index source = 0; source < options.source_count; ++source) {
      Eigen::RowVectorXd signal(length);
      double level = 0;
      for (Index t = 0; t < length; ++t) {
        if ((t + 300 * source) % syllable_length == 0) level = std::pow(random.uniform(), 3);
        signal(t) = (0.01 + level) * random.normal();
      }
      for (Index microphone = 0; microphone < options.microphone_count; ++microphone) {
        Eigen::RowVectorXd image = Eigen::RowVectorXd::Zero(length);
        for (int k = 0; k <= reflection_count; ++k) {
          const Index delay = k == 0 ? random.below(8) : 8 + random.below(options.response_length);
          const double gain = k == 0 ? 1 : 0.25 * random.normal();
          image.tail(length - delay) += gain * signal.head(length - delay);
        }
        image.array() -= image.mean();
        x.row(microphone) += image;
        if (microphone == 0) images.row(source) = image;
      }
    }
  }

  /// The lowest, over the sources, of the signal-to-error ratio of the nearest output, in dB.
  /// Neither a gain nor a filter is fitted.
  double compute_min_ratio(const nisica::Matrix<double>& outputs) const {
    double min_ratio = HUGE_VAL;
    for (const auto& image : images.rowwise()) {
      const double error =
          (outputs.rowwise() - image).rowwise().squaredNorm().minCoeff<Eigen::PropagateNaN>();
      const double ratio = 10 * std::log10(image.squaredNorm() / error);
      if (!(ratio >= min_ratio)) min_ratio = ratio;
    }
    return min_ratio;
  }
};

} // namespace support
