target_sources(weft-bench PRIVATE rate.cc saturation.cc soak.cc soak_client.cc speed.cc)
