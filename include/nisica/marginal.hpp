// Models of one variable, and their fits.
#pragma once

#include <nisica/marginal/complex_log_spline.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/estimator.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/marginal/gamma.hpp>
#include <nisica/marginal/log_spline.hpp>
#include <nisica/marginal/polar.hpp>
#include <nisica/marginal/squared.hpp>
#include <nisica/marginal/uniform_phase.hpp>
#include <nisica/marginal/von_mises.hpp>
