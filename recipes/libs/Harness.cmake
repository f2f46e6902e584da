set(_target ${CMAKE_FIND_PACKAGE_NAME}::@LIBRARY@)
if(NOT TARGET ${_target})
  get_filename_component(_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(${_target} STATIC IMPORTED)
  set_target_properties(${_target} PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/lib@LIBRARY@.a"
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;rt")
endif()
