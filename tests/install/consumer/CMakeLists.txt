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

add_library(client_library SHARED client_library.c)
target_compile_options(client_library PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
add_link_options(LINKER:--as-needed)
add_executable(static_client use_client.c)
target_link_libraries(static_client PRIVATE Weft::weft Weft::clients client_library)
add_executable(shared_client use_client.c)
target_link_libraries(shared_client PRIVATE client_library Weft::shared Weft::clients)
