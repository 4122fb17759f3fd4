# Finds the compiler and the libraries, and names all that is missing in one message.

function(stop_for_lack_of)
  list(REMOVE_DUPLICATES ARGN)
  list(JOIN ARGN " " packages)
  message(FATAL_ERROR "Kettlecorn cannot be compiled here yet. On Debian 12, Ubuntu 24.04 or later, run:\n"
                      "  sudo apt-get install ${packages}\n"
                      "On other systems, install its wheel, which needs none of these.")
endfunction()

cmake_host_system_information(RESULT CODENAME QUERY DISTRIB_VERSION_CODENAME)
if(CODENAME STREQUAL "bookworm")
  set(BOOST_PACKAGE libboost1.81-dev)
else()
  set(BOOST_PACKAGE libboost-dev)
endif()

# Each is Debian's package, and a header or a library of it. libarchive is static because the shared one brings 30 MB
# of ICU into the wheel. Whatever is under the LGPL is shared, so that a user can replace it.
set(REQUIREMENTS
    ${BOOST_PACKAGE}:boost/beast.hpp
    libcli11-dev:CLI/CLI.hpp
    libfmt-dev:fmt/core.h
    libxxhash-dev:xxhash.h
    nlohmann-json3-dev:nlohmann/json.hpp
    libarchive-dev:libarchive.a
    zlib1g-dev:libz.a
    libbz2-dev:libbz2.a
    liblzma-dev:liblzma.a
    libzstd-dev:libzstd.a
    liblz4-dev:liblz4.a
    nettle-dev:libnettle.so
    libacl1-dev:libacl.so
    libcurl4-openssl-dev:libcurl.so
    libssl-dev:libcrypto.so
    libsqlite3-dev:libsqlite3.so
    libseccomp-dev:libseccomp.so)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
  # Only the compiler knows where libraries are kept.
  list(TRANSFORM REQUIREMENTS REPLACE ":.*" "")
  stop_for_lack_of(g++ ${REQUIREMENTS})
endif()
enable_language(CXX)

# Sets FOUND_libz and so on.
foreach(requirement ${REQUIREMENTS})
  string(REGEX MATCH "(.+):((.+)\\.(.+))" _ ${requirement})
  set(package ${CMAKE_MATCH_1})
  set(file ${CMAKE_MATCH_2})
  string(MAKE_C_IDENTIFIER FOUND_${CMAKE_MATCH_3} found)
  if(file MATCHES "^lib")
    find_library(${found} ${file})
  else()
    find_file(${found} ${file})
  endif()
  if(${found})
    list(APPEND FOUND_FILES ${${found}})
  else()
    list(APPEND MISSING_PACKAGES ${package})
  endif()
endforeach()
if(MISSING_PACKAGES)
  stop_for_lack_of(${MISSING_PACKAGES})
endif()

include(CheckCXXSourceCompiles)
function(require_version package header condition)
  string(MAKE_C_IDENTIFIER NEW_ENOUGH_${header} result)
  check_cxx_source_compiles("#include <${header}>\nstatic_assert(${condition}, \"\");\nint main() {}" ${result})
  if(NOT ${result})
    unset(${result} CACHE)
    message(NOTICE "<${header}> is too old: Kettlecorn needs ${condition}.")
    stop_for_lack_of(${package})
  endif()
endfunction()
require_version(${BOOST_PACKAGE} boost/version.hpp "BOOST_VERSION >= 108100")
require_version(libcurl4-openssl-dev curl/curlver.h "CURL_AT_LEAST_VERSION(7, 85, 0)")

# scripts/repair_wheel.py copies the licences of these files' packages.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE STANDARD_LIBRARY)
list(JOIN FOUND_FILES "\n" lines)
file(WRITE ${PROJECT_BINARY_DIR}/third_party_files.txt "${lines}\n${STANDARD_LIBRARY}")
