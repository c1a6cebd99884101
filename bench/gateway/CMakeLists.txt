target_sources(weft-bench PRIVATE gateway.cc trial.cc)
