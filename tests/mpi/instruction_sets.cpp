// Compiled for baseline x86-64, so that the ranks can differ in their SIMD target.
#include <nisica/transform/whitening.hpp>

#include <mpi/ranks.hpp>
#include <support/mixtures.hpp>

using namespace nisica;

TEST_CASE("ranks switch to the narrowest instruction set that any of them uses") {
  const std::vector<std::string_view> names = get_supported_instruction_sets();
  set_instruction_set(support::get_rank() == 1 ? names.front() : names.back());
  const Matrix<double> x =
      support::get_local_partition(support::make_mixture<double>({.sample_count = 9000}).x);
  const LinearMap<double> whitening = whiten(Distributed(x));
  CHECK(get_instruction_set() == names.front());
  CHECK(support::is_equal_to_root(whitening.unmixing()));
  set_instruction_set(names.back());
}
