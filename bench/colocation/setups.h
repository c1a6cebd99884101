// The ways of running a server beside a batch job that the experiments in this folder compare.
#pragma once

#include "bench/vocabulary.h"
#include "testbed/rotation.h"

namespace weft::bench::setups {

// The two baselines: the best that stock Linux offers to someone who controls the batch job.
inline constexpr Setup kSchedIdle{"stock, job at SCHED_IDLE", Server::kStock, Batch::kSchedIdle};
inline constexpr Setup kCpuIdle{"stock, job under cpu.idle", Server::kStock, Batch::kCpuIdle};

// Weft in its default mode. Beside Weft, a job is always at nice 0.
inline constexpr Setup kWeft{"Weft", Server::kWeft, Batch::kNice0};
inline constexpr Setup kWeftOutside{"Weft, job outside the scope", Server::kWeft,
                                    Batch::kOutsideScope};

inline constexpr Setup kStockAlone{"stock, alone", Server::kStock, Batch::kNone};
inline constexpr Setup kWeftAlone{"Weft, alone", Server::kWeft, Batch::kNone};
inline constexpr Setup kOff{"after weft off, alone", Server::kWeftSwitchedOff, Batch::kNone};

inline constexpr Setup kNice0{"stock, job at nice 0", Server::kStock, Batch::kNice0};
inline constexpr Setup kNice10{"stock, job at nice 10", Server::kStock, Batch::kNice10};
inline constexpr Setup kPinnedAway{"stock, job pinned away", Server::kStock, Batch::kPinnedAway};

inline constexpr Setup kDedicated{"Weft dedicated", Server::kWeftDedicated, Batch::kNice0};
inline constexpr Setup kDedicatedOutside{"Weft dedicated, job outside the scope",
                                         Server::kWeftDedicated, Batch::kOutsideScope};
inline constexpr Setup kLending{"Weft lending", Server::kWeftLending, Batch::kNice0};
inline constexpr Setup kWithoutArbiter{"Weft without the arbiter", Server::kWeftWithoutArbiter,
                                       Batch::kNice0};

}  // namespace weft::bench::setups
