add_executable(complex_study artifacts.cpp claims.cpp dataset.cpp distribution_figures.cpp
                             distributions.cpp evaluation.cpp figures.cpp filter_bank.cpp fits.cpp
                             main.cpp options.cpp periodic_component.cpp results.cpp shapes.cpp
                             tables.cpp)
target_link_libraries(complex_study PRIVATE example_common)
set_target_properties(complex_study PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
