// The library's version, for use in preprocessor conditions.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum)
#define NISICA_VERSION_MAJOR 0
#define NISICA_VERSION_MINOR 3
#define NISICA_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)
