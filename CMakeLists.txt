cmake_minimum_required(VERSION 3.25)
project(kettlecorn VERSION 0.1.0 LANGUAGES CXX)

option(KETTLECORN_TESTS "Build the unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The time goes to the executor and to the workers. The executor sets its own level; the rest is built for a quick build.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# libgcc stays shared. With a second unwinder, an exception that passes through the C library (std::call_once) aborts.
add_link_options(-static-libstdc++ -shared-libgcc)
include_directories(src)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# A wheel must run where only curl, OpenSSL, SQLite and seccomp are installed, so the rest is linked statically.
function(find_static_libraries result)
  foreach(name ${ARGN})
    find_library(STATIC_${name} lib${name}.a REQUIRED)
    list(APPEND found ${STATIC_${name}})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()
find_static_libraries(ARCHIVE_LIBRARIES archive z bz2 lzma zstd lz4 nettle acl)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_library(SECCOMP seccomp REQUIRED)

function(sources_of result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.cpp")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

sources_of(UTIL_SOURCES util)
add_library(kettlecorn_util STATIC ${UTIL_SOURCES})
target_link_libraries(kettlecorn_util PUBLIC Threads::Threads)
set_source_files_properties(src/util/version.cpp PROPERTIES COMPILE_DEFINITIONS KETTLECORN_VERSION="${PROJECT_VERSION}")

# The shared library that workers load: the executor, the sandbox and the judge's instruments.
sources_of(LIBRARY_SOURCES sandbox instrument)
add_library(kettlecorn_library SHARED ${LIBRARY_SOURCES})
target_link_libraries(kettlecorn_library PRIVATE kettlecorn_util ${SECCOMP} ${CMAKE_DL_LIBS})
target_link_options(kettlecorn_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(kettlecorn_library PROPERTIES OUTPUT_NAME kettlecorn)

# The report's HTML, CSS and JavaScript, as a table of names and texts.
file(GLOB PAGE_FILES CONFIGURE_DEPENDS src/report/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PAGE_FILES})
foreach(path ${PAGE_FILES})
  cmake_path(GET path FILENAME name)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND PAGE_TABLE "{\"${name}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/page_files.inc CONTENT "@PAGE_TABLE@" @ONLY)
set_source_files_properties(src/report/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# Everything else is one library, under a tiny main() and the unit tests.
file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS src/*.cpp)
list(FILTER CORE_SOURCES EXCLUDE REGEX "^${PROJECT_SOURCE_DIR}/src/(main.cpp|util/|sandbox/|instrument/|executor/)")
add_library(kettlecorn_core STATIC ${CORE_SOURCES})
target_link_libraries(kettlecorn_core PUBLIC kettlecorn_util ${ARCHIVE_LIBRARIES} CURL::libcurl OpenSSL::Crypto
                                             SQLite::SQLite3)
add_executable(kettlecorn src/main.cpp)
target_link_libraries(kettlecorn PRIVATE kettlecorn_core)

if(EXISTS ${PROJECT_SOURCE_DIR}/src/executor/CMakeLists.txt)
  add_subdirectory(src/executor)
  target_link_libraries(kettlecorn_library PRIVATE kettlecorn_executor)
endif()

if(SKBUILD)
  install(TARGETS kettlecorn RUNTIME DESTINATION kettlecorn/bin)
  install(TARGETS kettlecorn_library LIBRARY DESTINATION kettlecorn/lib)
else()
  # In a checkout the package has the same layout as in the wheel.
  set_target_properties(kettlecorn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/kettlecorn/bin)
  set_target_properties(kettlecorn_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                      ${PROJECT_SOURCE_DIR}/python/kettlecorn/lib)
endif()

if(KETTLECORN_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
  file(GLOB_RECURSE TEST_SOURCES CONFIGURE_DEPENDS tests/*_test.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${TEST_SOURCES} tests/fuzz/parsers.cpp)
  target_compile_options(unit_tests PRIVATE -O0)
  target_include_directories(unit_tests PRIVATE tests)
  target_link_libraries(unit_tests PRIVATE kettlecorn_core GTest::gmock GTest::gtest_main ${RAPIDCHECK})
  if(TARGET kettlecorn_executor)
    target_link_libraries(unit_tests PRIVATE kettlecorn_executor)
  endif()
  add_dependencies(unit_tests kettlecorn_library)

  add_executable(generated_shard EXCLUDE_FROM_ALL benchmarks/generated_shard.cpp)
  target_link_libraries(generated_shard PRIVATE kettlecorn_core)
  add_executable(parser_scaling EXCLUDE_FROM_ALL benchmarks/parser_scaling.cpp tests/fuzz/parsers.cpp)
  target_include_directories(parser_scaling PRIVATE tests)
  target_link_libraries(parser_scaling PRIVATE kettlecorn_core)
endif()
