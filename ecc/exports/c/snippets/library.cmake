# Written by ecc. In your project: add_subdirectory(THIS_FOLDER), then target_link_libraries(APP PRIVATE $library).
cmake_minimum_required(VERSION 3.13)
project($library C)
add_library($library STATIC model.c$fetch selftest.c)
target_include_directories($library PUBLIC $${CMAKE_CURRENT_SOURCE_DIR})
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  # With --gc-sections, the firmware then holds only the functions that it calls.
  target_compile_options($library PRIVATE -ffunction-sections -fdata-sections)$libm
endif()
