// The templates of nisica::compiled for complex data.
#define NISICA_INSTANTIATE_COMPLEX

#include "templates.hpp"
