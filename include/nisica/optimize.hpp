// Optimizers on SO(n) and U(n), for any objective.
#pragma once

#include <nisica/optimize/diagonalize_jointly.hpp>
#include <nisica/optimize/first_order.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/lbfgs.hpp>
#include <nisica/optimize/line_search.hpp>
#include <nisica/optimize/minimize.hpp>
#include <nisica/optimize/objective.hpp>
#include <nisica/optimize/report.hpp>
#include <nisica/optimize/traits.hpp>
#include <nisica/optimize/truncated_newton.hpp>
#include <nisica/optimize/walk.hpp>
