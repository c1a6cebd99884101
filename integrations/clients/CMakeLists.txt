# Makes the C library's blocking calls park a user thread. It is an archive, so that its functions
# end up in the executable: there they come before the C library's, whatever the order of the
# libraries, and serve libweft.a and libweft.so alike.
add_library(weft_clients STATIC caller.cc connections.cc errno_pointers.cc linking.cc locks.cc
                                names.cc polling.cc sleeps.cc transfers.cc waiting.cc
                                ../originals/originals.cc)
add_library(Weft::clients ALIAS weft_clients)
set_target_properties(weft_clients PROPERTIES OUTPUT_NAME weft-clients EXPORT_NAME clients
                                              CXX_VISIBILITY_PRESET hidden
                                              VISIBILITY_INLINES_HIDDEN ON)
if(NOT WEFT_INSTALL)
  set_target_properties(weft_clients PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_include_directories(weft_clients PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        PRIVATE ..)
target_compile_features(weft_clients PUBLIC cxx_std_20)
target_link_libraries(weft_clients PUBLIC $<BUILD_INTERFACE:weft_runtime_headers>
                                   PRIVATE ${CMAKE_DL_LIBS} Threads::Threads
                                   INTERFACE $<$<LINK_LANGUAGE:C>:stdc++>)
# Fortified headers turn some of the wrapped functions into inline ones. Link-time optimisation
# does not see the effect of --wrap.
target_compile_options(weft_clients PRIVATE -U_FORTIFY_SOURCE -fno-lto)
if(NOT WEFT_SANITIZE)
  target_compile_definitions(weft_clients PRIVATE WEFT_NOTES_EDGES)
endif()

# linking.cc and locks.cc say what these are for.
set(flags --undefined=weft_clients --wrap=__cxa_guard_acquire --wrap=__cxa_guard_release
          --wrap=__cxa_guard_abort)
list(JOIN flags "," flags)
set(WEFT_CLIENTS_LINKER_FLAGS ${flags} PARENT_SCOPE)
# As an option, the archive also comes before Weft's library, in whichever order a user names them.
target_link_options(weft_clients INTERFACE "LINKER:${flags}" $<TARGET_FILE:Weft::clients>)
