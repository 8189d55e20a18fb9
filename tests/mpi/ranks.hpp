// Helpers for tests that run with mpirun -n 3.
#pragma once

#include <nisica/io/mpi.hpp>

#include <support/checks.hpp>

#include <array>

namespace support {

using nisica::Index;
using nisica::Matrix;

inline int get_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/// Returns this rank's columns of `x`. Rank 0 gets the first `root_sample_count`, and ranks 1 and 2
/// split the remainder in the ratio 1 : 2.
template <class S>
Matrix<S> get_local_partition(const Matrix<S>& x, Index root_sample_count = 3001) {
  int rank_count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  REQUIRE(rank_count == 3);
  const std::array<Index, 4> offsets{
      0, root_sample_count, root_sample_count + (x.cols() - root_sample_count) / 3, x.cols()};
  const int rank = get_rank();
  return x.middleCols(offsets[rank], offsets[rank + 1] - offsets[rank]);
}

/// Returns whether `matrix` is bit-identical to rank 0's. This is a collective call.
template <class S>
bool is_equal_to_root(const Matrix<S>& matrix) {
  Matrix<S> root_matrix = matrix;
  MPI_Bcast(root_matrix.data(), static_cast<int>(sizeof(S) * matrix.size()), MPI_BYTE, 0,
            MPI_COMM_WORLD);
  return root_matrix == matrix;
}

} // namespace support
