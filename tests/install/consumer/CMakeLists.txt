# A third party's project, which knows Weft only as it is installed. It has only C.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C)

find_package(Weft REQUIRED)

add_executable(static_c count.c main.c)
target_link_libraries(static_c PRIVATE Weft::weft)

add_executable(shared_c count.c main.c)
target_link_libraries(shared_c PRIVATE Weft::shared)

add_library(plugin MODULE count.c)
target_link_libraries(plugin PRIVATE Weft::shared)
add_executable(load_late load_late.c)
target_link_libraries(load_late PRIVATE ${CMAKE_DL_LIBS})
