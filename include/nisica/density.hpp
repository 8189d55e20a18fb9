// Joint models of all the rows.
#pragma once

#include <nisica/density/concepts.hpp>
#include <nisica/density/elliptical.hpp>
#include <nisica/density/factorial.hpp>
#include <nisica/density/lp_nested.hpp>
#include <nisica/density/lp_norm.hpp>
#include <nisica/density/lp_spherical.hpp>
#include <nisica/density/mixture.hpp>
#include <nisica/density/nested_radial_factorization.hpp>
#include <nisica/density/radial_factorization.hpp>
#include <nisica/density/symmetrized.hpp>
#include <nisica/density/transformed.hpp>
