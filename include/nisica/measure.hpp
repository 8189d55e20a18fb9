// Measures of redundancy, likelihood, coding cost and separation. Results are in nats.
#pragma once

#include <nisica/measure/amari.hpp>
#include <nisica/measure/discrete_entropy.hpp>
#include <nisica/measure/entropy.hpp>
#include <nisica/measure/log_loss.hpp>
#include <nisica/measure/modulus_phase.hpp>
#include <nisica/measure/multi_information.hpp>
#include <nisica/measure/nearest_neighbor_entropy.hpp>
#include <nisica/measure/pseudo_covariance.hpp>
#include <nisica/measure/rate_distortion.hpp>
#include <nisica/measure/shuffle.hpp>
#include <nisica/measure/spline_entropy.hpp>
#include <nisica/measure/units.hpp>
#include <nisica/statistics/histogram.hpp>
