include(${PROJECT_SOURCE_DIR}/cmake/signal_files.cmake)
if(nisica_missing_signal_libraries)
  message(WARNING "The program separate is omitted; it needs ${nisica_missing_signal_libraries}")
  return()
endif()

add_executable(separate audio_page.cpp convolutive.cpp figures.cpp files.cpp fits.cpp main.cpp options.cpp page.cpp
                        results.cpp scalp_maps.cpp selection.cpp separation.cpp summary.cpp)
target_link_libraries(separate PRIVATE example_common nisica::image_files nisica::signal_files)
set_target_properties(separate PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# -O1 compiles much faster than -O2.
target_compile_options(separate PRIVATE $<$<CONFIG:Release>:-O1>)
if(NISICA_INSTALL)
  install(TARGETS separate OPTIONAL)
endif()
