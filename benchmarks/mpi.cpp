// A pass over 64 x 1,000,000 samples, partitioned across the ranks, with one thread each.
#include <nisica/ica.hpp>
#include <nisica/io/mpi.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

using namespace nisica;

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int rank_count = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  const Matrix<double> noise = Random(0, rank).gaussian(64, 1000000 / rank_count);
  const Matrix<double> whitened = whiten(Distributed(noise), {.threads = 1}).forward(noise, 1);
  auto objective = ica_objective(Distributed(whitened), LogCosh{}, 1);
  double min_seconds = HUGE_VAL;
  for (int repeat = 0; repeat < 20; ++repeat) {
    const double start_time = MPI_Wtime();
    objective(Matrix<double>::Identity(64, 64));
    min_seconds = std::min(min_seconds, MPI_Wtime() - start_time);
  }
  if (rank == 0) std::cout << rank_count << " ranks: " << 1000 * min_seconds << " ms per pass\n";
  MPI_Finalize();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
