#include "artifacts.hpp"

#include <algorithm>
#include <utility>

namespace complex_study {

ArtifactPartition find_wrap_around_artifacts(const nisica::Matrix<double>& pairs,
                                             nisica::Index side) {
  ArtifactPartition partition;
  for (nisica::Index rank = 0; rank < pairs.cols() / 2; ++rank) {
    const Eigen::VectorXd energies = pairs.middleCols(2 * rank, 2).rowwise().squaredNorm();
    const Eigen::Map<const Eigen::MatrixXd> grid(energies.data(), side, side);
    const double border_energy = std::max(std::min(grid.row(0).sum(), grid.row(side - 1).sum()),
                                          std::min(grid.col(0).sum(), grid.col(side - 1).sum()));
    const bool is_artifact = border_energy > 1.5 * energies.sum() / static_cast<double>(side);
    (is_artifact ? partition.artifact_ranks : partition.regular_ranks).push_back(rank);
  }
  if (partition.regular_ranks.empty()) std::swap(partition.regular_ranks, partition.artifact_ranks);
  return partition;
}

nisica::Matrix<double> select_pairs(const nisica::Matrix<double>& pairs,
                                    const std::vector<nisica::Index>& ranks) {
  nisica::Matrix<double> selected(pairs.rows(), 2 * std::ssize(ranks));
  for (nisica::Index k = 0; const nisica::Index rank : ranks)
    selected.middleCols(2 * k++, 2) = pairs.middleCols(2 * rank, 2);
  return selected;
}

} // namespace complex_study
