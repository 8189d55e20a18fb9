// Numerical checks of user-defined models, transforms and objectives. They need no test framework.
#pragma once

#include <nisica/checks/marginal.hpp>
#include <nisica/checks/objective.hpp>
#include <nisica/checks/result.hpp>
#include <nisica/checks/transform.hpp>
