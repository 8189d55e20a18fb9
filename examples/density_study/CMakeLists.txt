add_executable(density_study main.cpp models.cpp patches.cpp report.cpp)
target_link_libraries(density_study PRIVATE example_common nisica::image_files)
set_target_properties(density_study PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
