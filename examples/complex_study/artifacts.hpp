// Detects filters that respond to the discontinuity where the DFT joins opposite patch borders.
#pragma once

#include <nisica/core.hpp>

#include <vector>

namespace complex_study {

/// The indices of a filter bank's sources, each list in ascending order.
struct ArtifactPartition {
  std::vector<nisica::Index> regular_ranks;
  std::vector<nisica::Index> artifact_ranks;
};

/// A filter is a wrap-around artifact if the outermost rows, or columns, on both opposite borders
/// each hold more than 1.5 times the mean energy of a row. `pairs` holds `side` x `side` patches,
/// one per column: a real part, then its imaginary part. If every filter qualifies, all count as
/// regular.
ArtifactPartition find_wrap_around_artifacts(const nisica::Matrix<double>& pairs,
                                             nisica::Index side);

/// Returns the two columns of `pairs` for each of `ranks`.
nisica::Matrix<double> select_pairs(const nisica::Matrix<double>& pairs,
                                    const std::vector<nisica::Index>& ranks);

} // namespace complex_study
