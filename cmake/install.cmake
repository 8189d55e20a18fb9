# `cmake --install` and `cpack`.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_DATADIR}/cmake/nisica)
install(DIRECTORY include/nisica TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(TARGETS nisica EXPORT nisica-targets)
install(EXPORT nisica-targets NAMESPACE nisica:: DESTINATION ${package_directory})
write_basic_package_version_file(nisica-config-version.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
install(FILES cmake/nisica-config.cmake cmake/dependencies.cmake cmake/image_files.cmake
              cmake/signal_files.cmake cmake/compiled.cmake ${PROJECT_BINARY_DIR}/nisica-config-version.cmake
        DESTINATION ${package_directory})
install(DIRECTORY cmake/compiled DESTINATION ${package_directory})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME nisica-${PROJECT_VERSION})
  include(CPack)
endif()
