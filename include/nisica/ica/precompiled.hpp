// The contrasts and optimizers that nisica::compiled holds, beside those of ica/fit.hpp.
#pragma once

#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/contrast/classic.hpp>
#include <nisica/ica/contrast/likelihood.hpp>
#include <nisica/ica/contrast/lp_likelihood.hpp>
#include <nisica/ica/contrast/lp_nested_likelihood.hpp>
#include <nisica/ica/contrast/modulus.hpp>
#include <nisica/ica/contrast/negentropy.hpp>
#include <nisica/ica/contrast/phase_model.hpp>
#include <nisica/ica/contrast/topographic.hpp>
#include <nisica/ica/solver/any_solver.hpp>
#include <nisica/marginal/gamma.hpp>
#include <nisica/optimize/first_order.hpp>
#include <nisica/optimize/truncated_newton.hpp>

namespace nisica::detail {

NISICA_PRECOMPILE_WITH(make_any_contrast, NoContrast);
NISICA_PRECOMPILE_WITH(make_any_contrast, Gaussian);
NISICA_PRECOMPILE_WITH(make_any_contrast, Kurtosis);
NISICA_PRECOMPILE_WITH(make_any_contrast, Negentropy);
NISICA_PRECOMPILE_WITH(make_any_contrast, Circular);
NISICA_PRECOMPILE_WITH(make_any_contrast, Subspaces);
NISICA_PRECOMPILE_WITH(make_any_contrast, Topographic);
NISICA_PRECOMPILE_REAL(make_any_contrast<double, Likelihood<ExponentialPower>>);
NISICA_PRECOMPILE_REAL(make_any_contrast<double, Likelihood<LogSpline>>);
NISICA_PRECOMPILE_REAL(make_any_contrast<double, LpLikelihood<>>);
NISICA_PRECOMPILE_REAL(make_any_contrast<double, LpNestedLikelihood<>>);
NISICA_PRECOMPILE_COMPLEX(make_any_contrast<Complex, PhaseModel>);
NISICA_PRECOMPILE_COMPLEX(make_any_contrast<Complex, Likelihood<ComplexLogSpline>>);
NISICA_PRECOMPILE_COMPLEX(make_any_contrast<Complex, Likelihood<Polar<Gamma, VonMises>>>);

NISICA_PRECOMPILE_WITH(make_any_solver, SteepestDescent<>);
NISICA_PRECOMPILE_WITH(make_any_solver, ConjugateGradient<>);
NISICA_PRECOMPILE_WITH(make_any_solver, TruncatedNewton<>);

} // namespace nisica::detail
