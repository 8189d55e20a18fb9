# Defines nisica::signal_files, which adds the libraries for recordings to nisica::nisica, or else lists
# those not found in nisica_missing_signal_libraries. The build and the installed package both include this file.

set(nisica_missing_signal_libraries "")
if(TARGET nisica::signal_files)
  return()
endif()

function(nisica_add_signal_files)
  set(headers sndfile.hh matio.h csv.h hdf5.h)
  set(names sndfile matio csv hdf5)
  # FindHDF5 would need a C compiler.
  foreach(header name IN ZIP_LISTS headers names)
    find_path(NISICA_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES hdf5/serial)
    find_library(NISICA_${name}_LIBRARY NAMES ${name}_serial ${name})
    if(NOT NISICA_${name}_INCLUDE_DIR OR NOT NISICA_${name}_LIBRARY)
      list(APPEND nisica_missing_signal_libraries lib${name})
    endif()
    list(APPEND directories ${NISICA_${name}_INCLUDE_DIR})
    list(APPEND libraries ${NISICA_${name}_LIBRARY})
  endforeach()
  set(nisica_missing_signal_libraries "${nisica_missing_signal_libraries}" PARENT_SCOPE)
  if(NOT nisica_missing_signal_libraries)
    add_library(nisica::signal_files INTERFACE IMPORTED GLOBAL)
    target_include_directories(nisica::signal_files INTERFACE ${directories})
    target_link_libraries(nisica::signal_files INTERFACE nisica::nisica ${libraries})
  endif()
endfunction()
nisica_add_signal_files()
