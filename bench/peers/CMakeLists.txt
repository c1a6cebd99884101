# The servers that `weft-bench mixed` compares Redis with. They take downloads, and mini-redis a long
# build, so they come only on request.
add_custom_target(peer_servers)
set(servers ${PROJECT_BINARY_DIR}/servers)

find_program(WEFT_MICROMAMBA micromamba)
if(WEFT_MICROMAMBA)
  # The folders and versions are those of tests/redis, so that both use the same copies.
  set(fetch ${PROJECT_SOURCE_DIR}/tests/redis/fetch-server)
  add_custom_target(peer_conda_servers
    COMMAND ${fetch} ${servers}/valkey valkey-server=9.1.0
    COMMAND ${fetch} ${servers}/redis8 redis-server=8.8.0
    VERBATIM)
  add_dependencies(peer_servers peer_conda_servers)
endif()

find_program(WEFT_CARGO cargo)
if(WEFT_CARGO)
  add_custom_target(peer_mini_redis
    COMMAND ${WEFT_CARGO} install mini-redis --version 0.4.1 --locked --bin mini-redis-server
            --root ${servers}/mini-redis
    VERBATIM)
  add_dependencies(peer_servers peer_mini_redis)
endif()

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
    COMMAND ${WEFT_GO} build -o ${bin}/weft-peer-gateway-go
            ${CMAKE_CURRENT_SOURCE_DIR}/go-gateway/main.go
    VERBATIM)
  add_dependencies(peers peer_go)
endif()

if(WEFT_CARGO)
  # From a copy, because Cargo writes beside the manifest.
  add_custom_target(peer_tokio
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/tokio tokio
    COMMAND ${WEFT_CARGO} build --release --manifest-path tokio/Cargo.toml --target-dir tokio/target
    COMMAND ${CMAKE_COMMAND} -E copy tokio/target/release/weft-peer-tokio ${bin}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/tokio-gateway tokio-gateway
    COMMAND ${WEFT_CARGO} build --release --manifest-path tokio-gateway/Cargo.toml
            --target-dir tokio/target
    COMMAND ${CMAKE_COMMAND} -E copy tokio/target/release/weft-peer-gateway-tokio ${bin}
    VERBATIM)
  add_dependencies(peers peer_tokio)
endif()
