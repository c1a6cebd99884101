find_package(Boost CONFIG QUIET COMPONENTS context fiber)
if(NOT TARGET Boost::fiber)
  message(STATUS "Boost.Fiber is not installed, so the benchmarks' peers are left out")
  return()
endif()

add_executable(weft-peer-cpp cpp/fibers.cc cpp/main.cc cpp/threads.cc)
target_link_libraries(weft-peer-cpp PRIVATE weft_tables Boost::fiber Boost::context)
# Boost's assertions are off in its users' release builds.
target_compile_definitions(weft-peer-cpp PRIVATE NDEBUG)

# The other peers need other toolchains, and Tokio a download, so they are built only on request.
add_custom_target(peers)
add_dependencies(peers weft-peer-cpp)
set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

find_program(WEFT_GO go)
if(WEFT_GO)
  add_custom_target(peer_go
    COMMAND ${WEFT_GO} build -o ${bin}/weft-peer-go ${CMAKE_CURRENT_SOURCE_DIR}/go/main.go
    VERBATIM)
  add_dependencies(peers peer_go)
endif()

find_program(WEFT_CARGO cargo)
if(WEFT_CARGO)
  # From a copy, because Cargo writes beside the manifest.
  add_custom_target(peer_tokio
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/tokio tokio
    COMMAND ${WEFT_CARGO} build --release --manifest-path tokio/Cargo.toml --target-dir tokio/target
    COMMAND ${CMAKE_COMMAND} -E copy tokio/target/release/weft-peer-tokio ${bin}
    VERBATIM)
  add_dependencies(peers peer_tokio)
endif()
