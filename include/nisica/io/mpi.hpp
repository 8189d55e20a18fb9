// Fits on samples that are distributed over MPI ranks. The program links MPI; only its C interface
// is used, and only from the thread that calls the library.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/traits.hpp>
#include <nisica/parallel/communicator.hpp>

#include <mpi.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace nisica {
namespace detail {

inline void check_mpi_status(const char* function_name, int status) {
  if (status == MPI_SUCCESS) return;
  throw std::runtime_error(function_name + (" failed with error code " + std::to_string(status)));
}

inline Communicator make_mpi_communicator(MPI_Comm mpi_communicator) {
  int rank = 0;
  int rank_count = 0;
  check_mpi_status("MPI_Comm_rank", MPI_Comm_rank(mpi_communicator, &rank));
  check_mpi_status("MPI_Comm_size", MPI_Comm_size(mpi_communicator, &rank_count));
  // A reduction to one rank and a broadcast give every rank the same bits, which MPI_Allreduce does
  // not guarantee. The ranks then take the same branches, and so make the same calls.
  const auto all_reduce = [mpi_communicator, is_root = rank == 0](std::span<double> values) {
    constexpr std::size_t max_length = std::size_t{1} << 30; // MPI counts in int
    for (std::size_t offset = 0; offset < values.size(); offset += max_length) {
      double* const data = values.data() + offset;
      const auto length = static_cast<int>(std::min(max_length, values.size() - offset));
      check_mpi_status("MPI_Reduce",
                       MPI_Reduce(is_root ? MPI_IN_PLACE : data, is_root ? data : nullptr, length,
                                  MPI_DOUBLE, MPI_SUM, 0, mpi_communicator));
      check_mpi_status("MPI_Bcast", MPI_Bcast(data, length, MPI_DOUBLE, 0, mpi_communicator));
    }
  };
  return {rank, rank_count, all_reduce};
}

} // namespace detail

/// This rank's part of the samples. Every rank makes the same call, with the same options apart
/// from `skip`, `threads` and `callback`, and gets the same result. An exception on one rank is
/// thrown on all. Sample indices in errors and reports are local to the rank.
template <SampleSource Source>
class Distributed : public Source, public detail::DistributedBase {
public:
  /// `local_samples` is channels x samples, and may have no samples. A source is copied, a
  /// temporary matrix is moved, and a named matrix must outlive this object.
  template <class X>
    requires SampleData<std::remove_cvref_t<X>> &&
                 (!std::same_as<std::remove_cvref_t<X>, Distributed>)
  explicit Distributed(X&& local_samples, MPI_Comm communicator = MPI_COMM_WORLD)
      : Source(std::forward<X>(local_samples)),
        DistributedBase{[communicator] { return detail::make_mpi_communicator(communicator); }} {}
};

template <SampleData X>
Distributed(const X&, MPI_Comm = MPI_COMM_WORLD) -> Distributed<detail::SourceOf<X>>;

} // namespace nisica
