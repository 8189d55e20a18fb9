// A circular block bootstrap resample of white data (Politis and Romano, 1992).
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/data/source.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/linalg/algebra.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A SampleSource with as many of this rank's white samples as it has, drawn in blocks. A
/// placeholder, which must be skipped, separates any two samples that are not adjacent in the data,
/// so that no lag spans a junction.
template <ParameterScalar S>
class BlockResample {
public:
  using Scalar = S;

  BlockResample(WhitenedData<S> data, Index block_size, Random& random) : data_(std::move(data)) {
    const Index sample_count = data_.get_source().cols();
    const SampleMask& mask = data_.get_source().get_mask();
    for (Index count = 0, index = 0; count < sample_count; ++count) {
      const bool starts_block = count % block_size == 0;
      index = starts_block ? random.below(sample_count) : (index + 1) % sample_count;
      if (starts_block || index == 0 || mask.count_contiguous_samples(index - 1) == 1)
        append_sample(index, true);
      append_sample(index, false);
    }
  }

  /// The value for IcaOptions::skip.
  const std::vector<bool>& get_placeholder_flags() const { return is_placeholder_; }

  /// The value for IcaOptions::weights.
  Vector<double> get_weights() const {
    const SourceAccess& source = data_.get_source().get_access();
    return make_vector(source.weights.is_present ? cols() : 0,
                       [&](Index t) { return source.get_weight(indices_[t]); });
  }

  Index rows() const { return data_.get_component_count(); }
  Index cols() const { return std::ssize(indices_); }

  void read(Index first, Block<S> block) const {
    const Whitener<S>& whitener = data_.get_whitener();
    const auto begin = indices_.begin() + first;
    Matrix<S> x = data_.get_source().read_samples({begin, begin + block.cols()});
    x.colwise() -= whitener.channels.mean;
    block =
        multiply_matrices(whitener.whitening, scale_rows(whitener.channels.scale, std::move(x)));
  }

private:
  void append_sample(Index index, bool is_placeholder) {
    indices_.push_back(index);
    is_placeholder_.push_back(is_placeholder);
  }

  WhitenedData<S> data_;
  std::vector<Index> indices_;
  std::vector<bool> is_placeholder_;
};

} // namespace nisica::detail
