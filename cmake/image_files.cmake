# Defines nisica::image_files, which adds the image codecs to nisica::nisica, or else lists those not
# found in nisica_missing_codecs. The build and the installed package both include this file.

set(nisica_missing_codecs "")
if(TARGET nisica::image_files)
  return()
endif()

find_package(PNG QUIET)
if(NOT PNG_FOUND)
  list(APPEND nisica_missing_codecs "libpng")
endif()
find_package(TIFF 4.5 QUIET) # the first version with per-file error handlers
if(NOT TIFF_FOUND)
  list(APPEND nisica_missing_codecs "libtiff 4.5 or later")
endif()
find_path(NISICA_TURBOJPEG_INCLUDE_DIR turbojpeg.h)
find_library(NISICA_TURBOJPEG_LIBRARY turbojpeg)
if(NOT NISICA_TURBOJPEG_INCLUDE_DIR OR NOT NISICA_TURBOJPEG_LIBRARY)
  list(APPEND nisica_missing_codecs "libturbojpeg")
endif()

if(NOT nisica_missing_codecs)
  # An imported target needs no export set, so a library that links it can use install(EXPORT).
  add_library(nisica::image_files INTERFACE IMPORTED GLOBAL)
  target_include_directories(nisica::image_files INTERFACE ${NISICA_TURBOJPEG_INCLUDE_DIR})
  target_link_libraries(nisica::image_files INTERFACE nisica::nisica PNG::PNG TIFF::TIFF
                                                      ${NISICA_TURBOJPEG_LIBRARY})
endif()
