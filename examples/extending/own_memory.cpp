// Data in a std::vector or a row-major matrix is read in place, without a copy.
#include <nisica/ica.hpp>

#include "demo.hpp"

#include <vector>

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  const std::vector<double> frames(x.data(), x.data() + x.size());
  // listing
  // Interleaved frames of four channels, as in an audio file.
  const auto from_frames =
      nisica::ica(Eigen::Map<const Eigen::MatrixXd>(frames.data(), 4, std::ssize(frames) / 4));

  // One sample per row, as in scikit-learn.
  const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> table =
      x.transpose();
  const auto from_table = nisica::ica(table.transpose());
  // end
  return demo::check_separation(from_frames.model.unmixing()) &&
                 demo::check_separation(from_table.model.unmixing())
             ? 0
             : 1;
}
