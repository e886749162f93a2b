# Written by ecc. In your project: add_subdirectory(THIS_FOLDER), then target_link_libraries(APP PRIVATE $library).
cmake_minimum_required(VERSION 3.13)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY) # a chip's compiler cannot link a program unaided
project($library C)
add_library($library STATIC $sources)
target_include_directories($library PUBLIC $${CMAKE_CURRENT_SOURCE_DIR})
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  # The model's size and speed were measured with these flags. They come after the build type's, and so overrule them.
  target_compile_options($library PRIVATE "SHELL:$flags")$libm
  # The firmware then holds only the functions that it calls.
  if(APPLE)
    target_link_options($library INTERFACE LINKER:-dead_strip)
  else()
    target_link_options($library INTERFACE LINKER:--gc-sections)
  endif()$chip
endif()
