find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncurses)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core prometheus-cpp-pull)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)

# From a service's files to its drop-in. It asks systemd nothing.
add_library(weft_services STATIC
  service/drop_in.cc service/drop_in_file.cc service/file_system_obstacles.cc service/obstacles.cc
  service/start_command.cc service/syscall_filter.cc service/unit_name.cc service/unit_settings.cc
  service/words.cc)
target_include_directories(weft_services PUBLIC .)
target_link_libraries(weft_services PUBLIC weft_support)

# What the commands make of a status or a machine, which tests give them ready-made.
add_library(weft_reports STATIC
  doctor/arbiter_checks.cc doctor/cgroup_checks.cc doctor/kernel_checks.cc doctor/machine.cc
  doctor/units.cc metrics/families.cc metrics/privileges.cc metrics/unit_totals.cc
  view/applications.cc view/core_map.cc view/lines.cc view/status_json.cc
  view/status_view.cc)
target_sources(weft_reports PRIVATE doctor/container_checks.cc doctor/findings_json.cc
                                    doctor/server_checks.cc)
target_link_libraries(weft_reports PRIVATE weft_child_process weft_hostable)
target_include_directories(weft_reports PUBLIC .)
target_link_libraries(weft_reports PUBLIC weft_arbiter_control weft_services PkgConfig::prometheus
                                   PRIVATE weft_tables nlohmann_json::nlohmann_json)

# The demo is the only command that uses the testbed.
add_library(weft_demo STATIC demo.cc)
target_link_libraries(weft_demo PRIVATE weft_commands weft_fixtures weft_tables)

add_executable(weft_cli batch.cc doctor.cc executable.cc launch.cc main.cc metrics.cc
                        run.cc set.cc socket_choice.cc status.cc top.cc
                        view/screen.cc)
target_sources(weft_cli PRIVATE disable.cc enable.cc service/manager.cc service/surroundings.cc)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_cli PRIVATE weft weft_arbiter_control weft_host_launch weft_commands weft_demo
                                       weft_interruption weft_program_location
                                       weft_reports PkgConfig::ncurses)
# The flags of ncurses change what the C library's headers declare.
set_target_properties(weft_cli PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_link_libraries(weft_cli PRIVATE weft_hostable PkgConfig::libsystemd)
# None of this is worth the time that optimising it further takes.
foreach(target weft_cli weft_demo weft_reports weft_services)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
# What it starts or preloads.
add_dependencies(weft_cli weft-arbiter weft-batch-job weft_host)
