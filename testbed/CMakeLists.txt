# What the demo, the benchmarks and the tests share: servers, batch jobs and load to put on them.

# The machine's CPUs, meters for their time, and checks for what a run needs.
add_library(weft_testbed_machine STATIC machine/cpu_split.cc machine/cpu_time.cc machine/needs.cc
                                        machine/placement.cc machine/processes.cc)
target_include_directories(weft_testbed_machine PUBLIC include)
target_link_libraries(weft_testbed_machine PUBLIC weft_child_process weft_interruption weft_tables)

add_library(weft_load STATIC
  load/arrivals.cc load/batched_clients.cc load/checking_client.cc load/gateway_parts.cc
  load/http.cc
  load/load_generator.cc load/load_thread.cc load/loopback.cc load/protocol.cc
  load/saturating_load.cc load/socket_calls.cc load/workload.cc)
target_include_directories(weft_load PRIVATE .)
target_link_libraries(weft_load PUBLIC weft_testbed_machine)
if(WEFT_LIBURING)
  set_source_files_properties(load/socket_calls.cc PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_LIBURING)
  # A program that runs no closed loop, such as `weft`, does not come to depend on it.
  target_link_libraries(weft_load PRIVATE "-Wl,--push-state,--as-needed,-luring,--pop-state")
endif()

# The processes that a run starts.
add_library(weft_fixtures STATIC
  fixtures/idle_cgroup.cc fixtures/memcached.cc fixtures/programs.cc fixtures/redis.cc
  fixtures/redis_cluster.cc fixtures/rotation.cc fixtures/scoped_arbiter.cc
  fixtures/temporary_directory.cc fixtures/testbed.cc fixtures/web_server.cc jobs/batch_job.cc)
target_include_directories(weft_fixtures PRIVATE .)
target_link_libraries(weft_fixtures PUBLIC weft_arbiter_control weft_load weft_program_location)

add_executable(weft-batch-job jobs/batch_main.cc jobs/batch_work.cc jobs/compile_work.cc
                              jobs/kernel_work.cc jobs/memory_work.cc jobs/video_work.cc)
target_include_directories(weft-batch-job PRIVATE . include)
target_link_libraries(weft-batch-job PRIVATE weft_support)
