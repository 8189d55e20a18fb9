# Defines nisica::compiled, which is nisica::nisica with its own code optimized once. It is compiled in
# the user's build, and only if something links it. The build and the installed package both include
# this file.

if(NOT PROJECT_NAME STREQUAL "nisica" OR NOT PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O[^0]"
     AND NOT nisica_FIND_QUIETLY)
    message(NOTICE "nisica: CMAKE_BUILD_TYPE is empty, and unoptimized fits are far slower; "
                   "set it to Release, unless you link nisica::compiled")
  endif()
endif()

if(TARGET nisica::compiled)
  return()
endif()

file(GLOB nisica_compiled_sources ${CMAKE_CURRENT_LIST_DIR}/compiled/*.cpp)
add_library(nisica_objects OBJECT EXCLUDE_FROM_ALL ${nisica_compiled_sources})
target_link_libraries(nisica_objects PRIVATE nisica::nisica)
target_compile_definitions(nisica_objects PRIVATE NISICA_COMPILED)
target_compile_options(nisica_objects PRIVATE -O2)
set_target_properties(nisica_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                EXPORT_COMPILE_COMMANDS OFF)

# An imported target needs no export set, so a library that links it can use install(EXPORT).
add_library(nisica::compiled INTERFACE IMPORTED GLOBAL)
add_dependencies(nisica::compiled nisica_objects)
target_link_libraries(nisica::compiled INTERFACE nisica::nisica)
target_compile_definitions(nisica::compiled INTERFACE NISICA_COMPILED)
# The linker keeps the first copy of each inline function. A link option precedes the user's objects,
# whereas a library would follow them, and so call their unoptimized copies.
target_link_options(nisica::compiled INTERFACE $<TARGET_OBJECTS:nisica_objects>)
set_property(TARGET nisica::compiled PROPERTY INTERFACE_LINK_DEPENDS $<TARGET_OBJECTS:nisica_objects>)
