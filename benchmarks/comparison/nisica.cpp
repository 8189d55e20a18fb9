// Times nisica::ica. CONFIGURATION is `float64` or `float32` for LogCosh{} on data of that type, or
// `default` for the default contrast and tolerance on float64 data.
#include <nisica/ica.hpp>

#include <comparison/timed_fit.hpp>

#include <stdexcept>

namespace {

comparison::FitFunction prepare_nisica_fit(const comparison::FitArguments& arguments) {
  nisica::IcaOptions options{.seed = arguments.seed, .threads = arguments.thread_count};
  if (arguments.configuration == "default") {
    return [&x = arguments.x, options]() -> Eigen::MatrixXd {
      const auto fit = nisica::ica(x, options);
      if (!fit.report.converged()) throw std::runtime_error("the default fit did not converge");
      return fit.model.unmixing();
    };
  }
  options.tolerance = arguments.tolerance;
  const auto bind_data = [&](auto x) -> comparison::FitFunction {
    return [x = std::move(x), options]() -> Eigen::MatrixXd {
      return nisica::ica(x, nisica::LogCosh{}, options).model.unmixing();
    };
  };
  if (arguments.configuration == "float64") return bind_data(arguments.x);
  if (arguments.configuration == "float32")
    return bind_data(Eigen::MatrixXf(arguments.x.cast<float>()));
  throw nisica::InvalidInput("comparison_nisica: CONFIGURATION = " + arguments.configuration +
                             " must be float64, float32 or default");
}

} // namespace

int main(int argc, char** argv) {
  return comparison::run_timed_fit(argc, argv, prepare_nisica_fit);
}
