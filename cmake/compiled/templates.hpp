// Every header with a NISICA_PRECOMPILE for both real and complex data.
#pragma once

#include <nisica/ica.hpp>
#include <nisica/ica/impl/components.hpp>
#include <nisica/ica/impl/fit.hpp>
#include <nisica/ica/impl/objective.hpp>
#include <nisica/ica/impl/stability.hpp>
#include <nisica/ica/search/impl/row_order.hpp>
#include <nisica/ica/solver/impl/deflation.hpp>
#include <nisica/ica/solver/impl/jade.hpp>
#include <nisica/ica/solver/impl/sobi.hpp>
#include <nisica/linalg/impl/eigendecomposition.hpp>
#include <nisica/linalg/impl/lu.hpp>
#include <nisica/transform/impl/linear.hpp>
#include <nisica/transform/impl/whitening.hpp>
