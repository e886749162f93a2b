# The rest of the flags for $target. A project that names its own core keeps it, since all its code must agree.
string(TOUPPER "$${CMAKE_BUILD_TYPE}" build_type)
get_directory_property(project_options COMPILE_OPTIONS)
set(project_flags "$${CMAKE_C_FLAGS} $${CMAKE_C_FLAGS_$${build_type}} $${project_options}")
set(core_flags "$core")
if(project_flags MATCHES "-m(cpu|arch|mcu)=")
  set(core_flags "")
endif()
# They are only for a compiler that takes them, and that builds for no operating system.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_REQUIRED_FLAGS "$${core_flags} $others")
unset(${library}_for_chip CACHE)
check_c_source_compiles("#if !defined(__unix__) && !defined(__APPLE__) && !defined(_WIN32)
  int bare;
  #endif
  int *probe = &bare;" ${library}_for_chip)
if(${library}_for_chip)
  string(PREPEND CMAKE_C_FLAGS "$${core_flags} ")
  target_compile_options($library PRIVATE "SHELL:$others")
  # Some toolchains have no headers until a C library is named.
  check_c_source_compiles("#include <stdint.h>" ${library}_has_headers)
  if(core_flags AND NOT ${library}_has_headers AND NOT project_flags MATCHES "-specs")
    target_compile_options($library PRIVATE --specs=picolibc.specs)
  endif()
endif()
