include(dependencies.cmake)
if(separate_missing_libraries)
  message(WARNING "The program separate is omitted; it needs ${separate_missing_libraries}")
  return()
endif()

# The code without Eigen, which the tests also call directly.
add_library(separate_formats STATIC audio_format.cpp edf_format.cpp mat_format.cpp recording.cpp
                                    selection.cpp text_cells.cpp text_format.cpp text_layout.cpp)
target_include_directories(separate_formats PUBLIC ..)
target_compile_features(separate_formats PUBLIC cxx_std_20)
target_include_directories(separate_formats SYSTEM PUBLIC ${separate_include_directories})
target_link_libraries(separate_formats PUBLIC ${separate_libraries})

add_executable(separate audio_page.cpp convolutive.cpp figures.cpp fits.cpp formats.cpp main.cpp npy_format.cpp options.cpp
                        page.cpp results.cpp separation.cpp summary.cpp)
target_link_libraries(separate PRIVATE example_common separate_formats)
set_target_properties(separate separate_formats PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# -O1 compiles much faster than -O2.
target_compile_options(separate_formats PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_options(separate PRIVATE $<$<CONFIG:Release>:-O1>)
