# LLVM, clang and lld as static archives only. The prebuilt packages' own CMake files link to the
# shared libLLVM and look for zstd and libxml2 on the host.

get_filename_component(LLVM_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(LLVM_INCLUDE_DIRS "${LLVM_INSTALL_PREFIX}/include")
set(LLVM_LIBRARY_DIRS "${LLVM_INSTALL_PREFIX}/lib")
set(LLVM_TOOLS_BINARY_DIR "${LLVM_INSTALL_PREFIX}/bin")
set(LLVM_CMAKE_DIR "${CMAKE_CURRENT_LIST_DIR}")

# Sets the version, LLVM_TARGETS_TO_BUILD and LLVM_AVAILABLE_LIBS.
include("${LLVM_CMAKE_DIR}/LLVMContents.cmake")
set(LLVM_ALL_TARGETS ${LLVM_TARGETS_TO_BUILD})

if(NOT TARGET LLVMArchives)
  find_package(ZLIB REQUIRED)
  list(TRANSFORM LLVM_AVAILABLE_LIBS REPLACE "^.+$" "${LLVM_LIBRARY_DIRS}/lib\\0.a"
       OUTPUT_VARIABLE _llvm_archives)

  # One group, so the linker works out the order and no dependency graph has to be kept here.
  add_library(LLVMArchives INTERFACE IMPORTED)
  target_link_libraries(LLVMArchives INTERFACE
    -Wl,--start-group ${_llvm_archives} -Wl,--end-group ZLIB::ZLIB rt dl pthread m)
  # The archives come from an assembler that marks `push` from the GOT as relaxable. GNU ld 2.40
  # takes that for a call and rewrites it, so ponyc would link and then crash on any program.
  target_link_options(LLVMArchives INTERFACE -Wl,--no-relax)

  foreach(_llvm_library IN LISTS LLVM_AVAILABLE_LIBS)
    add_library(${_llvm_library} STATIC IMPORTED)
    set_target_properties(${_llvm_library} PROPERTIES
      IMPORTED_LOCATION "${LLVM_LIBRARY_DIRS}/lib${_llvm_library}.a"
      IMPORTED_LINK_INTERFACE_LANGUAGES CXX
      INTERFACE_LINK_LIBRARIES LLVMArchives)
  endforeach()
endif()

set_property(GLOBAL PROPERTY LLVM_TARGETS_CONFIGURED On)
include("${LLVM_CMAKE_DIR}/LLVM-Config.cmake")
