add_executable(weft-peer-store peer_store.cc)
# Weft only for its types: this starts no runtime.
target_link_libraries(weft-peer-store PRIVATE replicated_store_parts weft_support Weft::weft)

target_sources(weft-bench PRIVATE rpc.cc store_clients.cc trial.cc)
target_link_libraries(weft-bench PRIVATE replicated_store_parts)
add_dependencies(weft-bench replicated_store weft-peer-store)
