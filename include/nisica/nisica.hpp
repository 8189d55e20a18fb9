// All of nisica that needs only Eigen and Boost.Math. Files and MPI are opt-in, under nisica/io/.
#pragma once

#include <nisica/checks.hpp>
#include <nisica/core.hpp>
#include <nisica/density.hpp>
#include <nisica/ica.hpp>
#include <nisica/ica/density.hpp>
#include <nisica/image.hpp>
#include <nisica/iva.hpp>
#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>
#include <nisica/optimize.hpp>
#include <nisica/restoration.hpp>
#include <nisica/transform.hpp>
