// Independent component analysis: contrasts, solvers, and nisica::ica.
#pragma once

#include <nisica/ica/components.hpp>
#include <nisica/ica/contrast/classic.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/ica/contrast/likelihood.hpp>
#include <nisica/ica/contrast/lp_likelihood.hpp>
#include <nisica/ica/contrast/lp_nested_likelihood.hpp>
#include <nisica/ica/contrast/modulus.hpp>
#include <nisica/ica/contrast/negentropy.hpp>
#include <nisica/ica/contrast/phase_model.hpp>
#include <nisica/ica/contrast/topographic.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/ica/objective.hpp>
#include <nisica/ica/precompiled.hpp>
#include <nisica/ica/solver/jade.hpp>
#include <nisica/ica/solver/sobi.hpp>
#include <nisica/ica/solver_comparison.hpp>
#include <nisica/ica/stability.hpp>
