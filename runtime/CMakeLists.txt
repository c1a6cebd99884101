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
  src/blocking_calls.cc
  src/c_api.cc
  src/conditions.cc
  src/core.cc
  src/core_chores.cc
  src/core_manager.cc
  src/core_meter.cc
  src/cpu_location.cc
  src/debug_layout.cc
  src/dispatch_lock.cc
  src/embedded_allocator.cc
  src/event_ring.cc
  src/guest.cc
  src/io.cc
  src/io_waits.cc
  src/locks.cc
  src/monitor.cc
  src/overflow_handler.cc
  src/perfetto_packets.cc
  src/poller.cc
  src/runtime.cc
  src/scheduler.cc
  src/scheduler_ref.cc
  src/settings.cc
  src/stack_arena.cc
  src/statistics.cc
  src/thread.cc
  src/thread_local.cc
  src/thread_pool.cc
  src/thread_record.cc
  src/tracer.cc
  src/wait_queue.cc
  src/waiting.cc)
target_link_libraries(weft_runtime PRIVATE weft_runtime_internals)
# So that `perf record -g` finds the user's functions above the runtime's.
target_compile_options(weft_runtime PRIVATE -fno-omit-frame-pointer -momit-leaf-frame-pointer)

# Without liburing, descriptors are always waited for through epoll.
find_library(WEFT_LIBURING uring)
if(WEFT_LIBURING)
  set_source_files_properties(src/event_ring.cc PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LIBURING)
else()
  message(STATUS "liburing is not installed, so Weft will use epoll only")
endif()
