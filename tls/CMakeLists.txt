# TLS over a Descriptor. It is a library of its own, so that only those who use it need OpenSSL. It is
# an archive that uses only the public headers, and so serves libweft.a and libweft.so alike.
find_package(OpenSSL 3 QUIET GLOBAL)
if(NOT OpenSSL_FOUND)
  message(STATUS "OpenSSL 3 is not installed, so Weft::tls will not be built")
  return()
endif()

add_library(weft_tls STATIC src/context.cc src/engine.cc src/errors.cc src/stream.cc)
add_library(Weft::tls ALIAS weft_tls)
set_target_properties(weft_tls PROPERTIES OUTPUT_NAME weft-tls EXPORT_NAME tls)
if(NOT WEFT_INSTALL)
  set_target_properties(weft_tls PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_include_directories(weft_tls PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(weft_tls PUBLIC cxx_std_20)
target_link_libraries(weft_tls PUBLIC $<BUILD_INTERFACE:weft_runtime_headers> OpenSSL::SSL)
if(NOT WEFT_SANITIZE)
  target_compile_definitions(weft_tls PRIVATE WEFT_NOTES_EDGES)
endif()
# As an option, the archive comes before Weft's library, in whichever order a user names them.
target_link_options(weft_tls INTERFACE
  "LINKER:--push-state,--whole-archive,$<TARGET_FILE:Weft::tls>,--pop-state")
