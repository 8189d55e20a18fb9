// Times IT++'s symmetric FastICA with tanh. IT++ supports only float64, and its BLAS reads the
// thread count from the environment.
#include <comparison/timed_fit.hpp>

#include <itpp/base/random.h>
#include <itpp/signal/fastica.h>

namespace {

comparison::FitFunction prepare_itpp_fit(const comparison::FitArguments& arguments) {
  const Eigen::MatrixXd& x = arguments.x;
  return [&arguments, observations = itpp::mat(x.data(), static_cast<int>(x.rows()),
                                               static_cast<int>(x.cols()), /*row_major=*/false)] {
    itpp::RNG_reset(static_cast<unsigned>(arguments.seed));
    itpp::Fast_ICA solver(observations);
    solver.set_approach(FICA_APPROACH_SYMM);
    solver.set_non_linearity(FICA_NONLIN_TANH);
    solver.set_fine_tune(false);
    solver.set_epsilon(arguments.tolerance);
    solver.set_max_num_iterations(200);
    solver.separate();
    const itpp::mat w = solver.get_separating_matrix();
    return Eigen::MatrixXd(Eigen::Map<const Eigen::MatrixXd>(w._data(), w.rows(), w.cols()));
  };
}

} // namespace

int main(int argc, char** argv) { return comparison::run_timed_fit(argc, argv, prepare_itpp_fit); }
