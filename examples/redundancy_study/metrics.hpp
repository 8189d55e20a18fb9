// The metrics of each repeat, in bits per component.
#pragma once

#include "repeat.hpp"

#include <nisica/measure.hpp>

#include <map>
#include <string>

namespace redundancy {

/// Keyed by the path in results.json, such as "cdf/ICA/entropy".
using Metrics = std::map<std::string, double>;

Metrics compute_metrics(const Repeat& repeat, const LinearMap& lp_filters);

/// The shuffle test of Figure 4.
nisica::ShuffleTest run_shuffle_test(const Repeat& repeat);

} // namespace redundancy
