# Finds the dependencies of nisica::nisica, and lists those not found in nisica_missing_packages.
# The build and the installed package both include this file, so it raises no error itself.

set(nisica_missing_packages "")

if(NOT TARGET Eigen3::Eigen)
  # No version argument accepts both 3.4 and 5, so request none and compare.
  find_package(Eigen3 QUIET NO_MODULE)
  if(NOT Eigen3_FOUND OR Eigen3_VERSION VERSION_LESS 3.4)
    list(APPEND nisica_missing_packages "Eigen 3.4 or later (set Eigen3_DIR)")
  endif()
endif()

# nisica::boost is the user's Boost::headers if that exists or Boost_DIR is set. Otherwise it is a
# plain include directory: defining Boost::headers here would preempt a later find_package(Boost),
# and not every Boost installation has CMake files.
if(NOT TARGET nisica::boost)
  if(Boost_DIR AND NOT TARGET Boost::headers)
    find_package(Boost QUIET NO_MODULE NO_DEFAULT_PATH PATHS ${Boost_DIR})
    set(nisica_boost_found ${Boost_FOUND})
  elseif(TARGET Boost::headers)
    set(nisica_boost_found TRUE)
  else()
    find_path(NISICA_BOOST_INCLUDE_DIR boost/math/special_functions/gamma.hpp
              HINTS ${Boost_INCLUDE_DIR} ${Boost_ROOT} ${BOOST_ROOT} ENV Boost_ROOT ENV BOOST_ROOT
              PATH_SUFFIXES include)
    set(nisica_boost_found ${NISICA_BOOST_INCLUDE_DIR})
  endif()

  if(NOT nisica_boost_found)
    list(APPEND nisica_missing_packages "Boost.Math (set Boost_DIR or Boost_ROOT)")
  else()
    add_library(nisica::boost INTERFACE IMPORTED)
    if(TARGET Boost::headers)
      target_link_libraries(nisica::boost INTERFACE Boost::headers)
    else()
      target_include_directories(nisica::boost INTERFACE ${NISICA_BOOST_INCLUDE_DIR})
    endif()
  endif()
endif()

find_package(Threads QUIET)
if(NOT Threads_FOUND)
  list(APPEND nisica_missing_packages "a thread library")
endif()
