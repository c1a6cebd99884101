target_sources(weft-bench PRIVATE actor.cc allocation.cc bare_arbiter.cc grant.cc pods.cc)
target_link_libraries(weft-bench PRIVATE weft_arbiter_os)
