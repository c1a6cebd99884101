target_sources(weft-bench PRIVATE batching.cc cases.cc contender.cc worker_thread.cc)
