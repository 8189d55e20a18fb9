// A user-defined marginal model: Student's t with 4 degrees of freedom and a fitted scale.
#pragma once

#include <nisica/core.hpp>
#include <nisica/marginal.hpp>

// listing
struct StudentT {
  double nu_scale_squared = 2; // degrees of freedom × scale²

  template <nisica::Number T>
  T log_density(T y) const {
    return std::log(0.75 * nu_scale_squared * nu_scale_squared) -
           2.5 * nisica::log(nu_scale_squared + y * y);
  }

  template <nisica::Number T>
  T score(T y) const { // −d log p / dy
    return 5 * y / (nu_scale_squared + y * y);
  }

  static StudentT fit(const nisica::Samples<>& y) { // by expectation maximization
    const auto squares = y.array().square();
    double nu_scale_squared = squares.mean();
    for (int i = 0; i < 30; ++i)
      nu_scale_squared *= 5 * (squares / (nu_scale_squared + squares)).mean();
    return {nu_scale_squared};
  }
};
// end
