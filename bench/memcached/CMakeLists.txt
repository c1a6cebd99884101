target_sources(weft-bench PRIVATE mixed.cc peer_comparison.cc rate.cc realistic.cc redis_peer.cc
                                  saturation.cc skew.cc soak.cc soak_client.cc speed.cc)
