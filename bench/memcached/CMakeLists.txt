target_sources(weft-bench PRIVATE mixed.cc rate.cc realistic.cc saturation.cc skew.cc soak.cc
                                  soak_client.cc speed.cc)
