// A status by application, where the arbiter gives it by process.
#pragma once

#include <string>
#include <vector>

#include "arbiter/control.h"

namespace weft::cli {

// Some processes of one application that are not hosted, for the same reason.
struct Trouble {
  arbiter::State state = arbiter::State::kUnhosted;
  std::string reason;
  std::size_t processes = 0;
};

// The processes of one group, taken together.
struct Application {
  // It has the first process's pid and name, and the sums of the cores and counts that the table
  // shows. It is hosted if any process holds a core; otherwise it has no cores if any process has
  // none, and is unhosted only if all are.
  arbiter::AppStatus whole;
  std::size_t processes = 0;
  std::vector<Trouble> troubles;
};

// In order of arrival.
std::vector<Application> applicationsOf(const arbiter::Status& status);

// As in "is unhosted in 1 of 4 processes: it is switched off".
std::string describe(const Trouble& trouble, const Application& application);

}  // namespace weft::cli
