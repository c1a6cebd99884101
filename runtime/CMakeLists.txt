set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)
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

# The private ones too, for the host library and the tests.
add_library(weft_runtime_internals INTERFACE)
target_include_directories(weft_runtime_internals INTERFACE src)
target_link_libraries(weft_runtime_internals INTERFACE weft_runtime_headers weft_support
                                                       Boost::context)

add_library(weft_runtime OBJECT
  src/io/blocking_calls.cc
  src/assembly/c_api.cc
  src/sync/conditions.cc
  src/sched/core.cc
  src/sched/core_chores.cc
  src/cores/core_manager.cc
  src/sched/core_meter.cc
  src/cores/cpu_location.cc
  src/diag/debug_layout.cc
  src/sched/dispatch_lock.cc
  src/cores/embedded_allocator.cc
  src/io/event_ring.cc
  src/sched/guest.cc
  src/io/io.cc
  src/io/io_waits.cc
  src/sync/locks.cc
  src/cores/monitor.cc
  src/diag/overflow_handler.cc
  src/diag/perfetto_packets.cc
  src/io/poller.cc
  src/assembly/runtime.cc
  src/sched/scheduler.cc
  src/sched/scheduler_ref.cc
  src/assembly/settings.cc
  src/thread/stack_arena.cc
  src/diag/statistics.cc
  src/sched/thread.cc
  src/sched/thread_local.cc
  src/thread/thread_pool.cc
  src/thread/thread_record.cc
  src/diag/tracer.cc
  src/sync/wait_queue.cc
  src/sched/waiting.cc)
target_link_libraries(weft_runtime PRIVATE weft_runtime_internals)
# So that `perf record -g` finds the user's functions above the runtime's.
target_compile_options(weft_runtime PRIVATE -fno-omit-frame-pointer -momit-leaf-frame-pointer)

# Without liburing, descriptors are always waited for through epoll.
find_library(WEFT_LIBURING uring)
if(WEFT_LIBURING)
  set_source_files_properties(src/io/event_ring.cc PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LIBURING)
else()
  message(STATUS "liburing is not installed, so Weft will use epoll only")
endif()
