// The templates of nisica::compiled for real data.
#define NISICA_INSTANTIATE_REAL

#include "templates.hpp"
