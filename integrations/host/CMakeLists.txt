# Whether a program can be hosted at all. `weft run` asks too.
add_library(weft_hostable STATIC profiles/hostable.cc profiles/program_format.cc
                                 profiles/secure_mode.cc)
target_include_directories(weft_hostable PUBLIC ..)
target_link_libraries(weft_hostable PRIVATE weft_support)

# What the host library knows about particular servers.
add_library(weft_host_profiles STATIC profiles/linked_code.cc profiles/memcached.cc
                                      profiles/memcached_arguments.cc
                                      profiles/process_limits.cc profiles/server_profile.cc)
target_link_libraries(weft_host_profiles PUBLIC weft_hostable PRIVATE weft_support)

# What `weft run` sets up, and the host library picks up.
add_library(weft_host_launch STATIC launch/filter_probe.cc launch/keeper.cc launch/own_cpus.cc
                                    launch/self_launch.cc launch/settings.cc)
target_include_directories(weft_host_launch PUBLIC ..)
target_link_libraries(weft_host_launch PUBLIC weft_hosting weft_arbiter_control)

# Holding a worker's writes, to send them together.
add_library(weft_host_writes STATIC writes/client_socket.cc writes/outbox.cc writes/second_core.cc
                                    writes/write_holder.cc)
target_link_libraries(weft_host_writes PUBLIC weft_host_launch weft_host_profiles weft_support)
set_target_properties(weft_host_writes PROPERTIES CXX_VISIBILITY_PRESET hidden)

# The wrappers, and what runs behind them. Both the host library and the one for containers are
# linked from these objects.
add_library(weft_host_objects OBJECT
  interpose/affinity.cc interpose/clocks.cc interpose/closing.cc interpose/crash_reports.cc
  interpose/descriptors.cc
  interpose/epoll.cc interpose/exec.cc interpose/holding.cc interpose/limits.cc interpose/locks.cc
  interpose/main_thread.cc interpose/privileges.cc interpose/processes.cc interpose/signals.cc
  interpose/sockets.cc interpose/system_calls.cc interpose/threads.cc interpose/transfers.cc
  interpose/waits.cc interpose/wrapping.cc ../originals/originals.cc
  supervise/arbiter_contact.cc supervise/hosting_state.cc supervise/own_threads.cc
  supervise/spare_threads.cc supervise/supervisor.cc
  worker/descriptors.cc worker/held_writes.cc worker/lock_waits.cc worker/own_descriptors.cc
  worker/priority_loan.cc worker/signal_actions.cc
  worker/status_file.cc worker/worker.cc worker/workers.cc)
set_target_properties(weft_host_objects PROPERTIES CXX_VISIBILITY_PRESET hidden
                                                   VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(weft_host_objects PUBLIC weft_host_writes)
# Fortified headers turn some of the wrapped functions into inline ones. Link-time optimisation
# does not see the functions that are defined in assembly.
set(WEFT_HOST_OPTIONS -U_FORTIFY_SOURCE -fno-lto)
target_compile_options(weft_host_objects PRIVATE ${WEFT_HOST_OPTIONS})
# Without this, GCC prefetches for a read where the code asks for a write.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(weft_host_objects PRIVATE -mprfchw)
endif()
# The C library declares these files' functions noexcept. Yet cancellation, or a signal handler that
# calls pthread_exit(), unwinds the stack through them, and that must not end the process.
set_source_files_properties(
  interpose/affinity.cc interpose/clocks.cc interpose/closing.cc interpose/locks.cc
  interpose/privileges.cc interpose/processes.cc interpose/signals.cc interpose/sockets.cc
  interpose/system_calls.cc interpose/transfers.cc
  PROPERTIES COMPILE_OPTIONS "-fno-exceptions;-fasynchronous-unwind-tables" SKIP_PRECOMPILE_HEADERS ON)
# The C library declares that a program's path is never null, yet answers a null one with EFAULT.
set_source_files_properties(interpose/exec.cc PROPERTIES
  COMPILE_OPTIONS -fno-delete-null-pointer-checks SKIP_PRECOMPILE_HEADERS ON)

# Preloaded into an unmodified server. It exports only the C library functions that it wraps.
add_library(weft_host SHARED)
set_target_properties(weft_host PROPERTIES OUTPUT_NAME weft-host LINKER_LANGUAGE CXX
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
target_link_libraries(weft_host PRIVATE weft_host_objects ${CMAKE_DL_LIBS})
target_link_options(weft_host PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,now)

add_subdirectory(container)
