target_sources(weft_load PRIVATE ../load/saturating_load.cc)
target_sources(weft-bench PRIVATE soak.cc soak_client.cc speed.cc)
