set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
# Boost's own target is known only in this folder.
add_library(weft_boost_context INTERFACE)
target_link_libraries(weft_boost_context INTERFACE Boost::context)

# The public headers alone, which is all that a policy may use.
add_library(weft_runtime_headers INTERFACE)
foreach(part arbiter policies runtime)
  target_include_directories(weft_runtime_headers
                             INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${part}/include>)
endforeach()
target_compile_features(weft_runtime_headers INTERFACE cxx_std_20)

# The private ones too, for the runtime itself and its tests.
add_library(weft_runtime_internals INTERFACE)
target_include_directories(weft_runtime_internals INTERFACE src)
target_link_libraries(weft_runtime_internals INTERFACE weft_runtime_headers weft_support
                                                       Boost::context)

add_library(weft_runtime OBJECT
  src/assembly/c_api.cc
  src/assembly/c_io.cc
  src/assembly/run.cc
  src/assembly/runtime.cc
  src/assembly/settings.cc
  src/cores/core.cc
  src/cores/core_manager.cc
  src/cores/cpu_location.cc
  src/cores/embedded_allocator.cc
  src/cores/idler.cc
  src/cores/monitor.cc
  src/diag/debug_layout.cc
  src/diag/overflow_handler.cc
  src/diag/perfetto_packets.cc
  src/diag/stall_reporter.cc
  src/diag/statistics.cc
  src/diag/tracer.cc
  src/io/blocking_calls.cc
  src/io/computations.cc
  src/io/core_io.cc
  src/io/descriptor.cc
  src/io/epoll_backend.cc
  src/io/inbox.cc
  src/io/io_waits.cc
  src/io/socket_address.cc
  src/io/uring_backend.cc
  src/io/wait_ready.cc
  src/net/name_lookup.cc
  src/net/net_error.cc
  src/net/resolve.cc
  src/net/signal_set.cc
  src/net/sockets.cc
  src/os/fork_registry.cc
  src/os/signal_stack.cc
  src/sched/core_meter.cc
  src/sched/core_table.cc
  src/sched/creation_waits.cc
  src/sched/dispatch_lock.cc
  src/sched/dispatcher.cc
  src/sched/evictor.cc
  src/sched/placer.cc
  src/sched/retire.cc
  src/sched/run_ref.cc
  src/sched/sanitized_threads.cc
  src/sched/takeover.cc
  src/sched/thread.cc
  src/sched/thread_local.cc
  src/sched/user_stack.cc
  src/sched/waiting.cc
  src/sync/conditions.cc
  src/sync/locks.cc
  src/sync/promise.cc
  src/sync/select.cc
  src/sync/task_group.cc
  src/sync/wait_queue.cc
  src/thread/local_keys.cc
  src/thread/locals.cc
  src/thread/stack_arena.cc
  src/thread/thread_pool.cc
  src/thread/thread_record.cc)
target_link_libraries(weft_runtime PRIVATE weft_runtime_internals weft_arbiter_client)
if(NOT WEFT_SANITIZE)
  target_compile_definitions(weft_runtime PRIVATE WEFT_NOTES_EDGES)
endif()

# What the host library needs of the runtime's insides, behind one header.
add_library(weft_hosting STATIC hosting/adopted_thread.cc hosting/hosted_run.cc
                                hosting/send_rings.cc)
target_include_directories(weft_hosting PUBLIC hosting/include)
target_link_libraries(weft_hosting PUBLIC weft PRIVATE weft_runtime_internals)
set_target_properties(weft_hosting PROPERTIES CXX_VISIBILITY_PRESET hidden
                                              VISIBILITY_INLINES_HIDDEN ON EXCLUDE_FROM_ALL ON)

# So that `perf record -g` finds the user's functions above the runtime's.
foreach(target weft_runtime weft_hosting)
  target_compile_options(${target} PRIVATE -fno-omit-frame-pointer -momit-leaf-frame-pointer)
endforeach()

# Without liburing, descriptors are always waited for through epoll.
find_library(WEFT_LIBURING uring)
if(WEFT_LIBURING)
  target_sources(weft_runtime PRIVATE src/io/read_ahead.cc src/io/ring.cc src/io/transfer_batch.cc)
  set_source_files_properties(src/io/uring_backend.cc hosting/send_rings.cc
                              PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LIBURING)
else()
  message(STATUS "liburing is not installed, so Weft will use epoll only")
endif()
