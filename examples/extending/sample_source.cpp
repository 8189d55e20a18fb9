// SampleSource: data that is generated on demand, and never stored as a whole.
#include <nisica/ica.hpp>

#include "demo.hpp"

// listing
struct Simulation {
  using Scalar = double;

  static nisica::Index rows() { return 4; }
  static nisica::Index cols() { return 100'000; }
  static void read(nisica::Index first_sample, nisica::Block<double> block) {
    for (nisica::Index i = 0; i < block.cols(); ++i)
      block.col(i) = demo::make_sample(first_sample + i);
  }
};

int main() {
  const auto fit = nisica::ica(Simulation{});
  return fit.report.converged() && demo::check_separation(fit.model.unmixing()) ? 0 : 1;
}
// end
