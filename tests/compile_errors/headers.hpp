// The includes of concept_violations.cpp, which are precompiled once for all of its cases.
#ifndef NISICA_TESTS_COMPILE_ERRORS_HEADERS_HPP
#define NISICA_TESTS_COMPILE_ERRORS_HEADERS_HPP

#include <nisica/ica.hpp>
#include <nisica/measure/multi_information.hpp>

#endif
