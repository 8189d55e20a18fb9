add_executable(redundancy_study analysis.cpp claims.cpp coding_figures.cpp figure_data.cpp
                                figures.cpp filters.cpp main.cpp metrics.cpp options.cpp patches.cpp
                                repeat.cpp tables.cpp total_redundancy.cpp)
target_link_libraries(redundancy_study PRIVATE example_common)
set_target_properties(redundancy_study PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
