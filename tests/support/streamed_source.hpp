// A sample source for testing the streaming code paths.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>

namespace support {

/// A source that exposes the columns of `data` only through read(), with no direct memory access.
template <class S>
struct StreamedSource {
  using Scalar = S;
  nisica::Matrix<S> data;

  nisica::Index rows() const { return data.rows(); }
  nisica::Index cols() const { return data.cols(); }
  void read(nisica::Index first_sample, nisica::Block<S> block) const {
    block = data.middleCols(first_sample, block.cols());
  }
};

} // namespace support
