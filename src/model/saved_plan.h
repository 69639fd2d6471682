#pragma once

#include <string>
#include <vector>

namespace xla_doctor {

// Collectives of one kind over some axes of the mesh, on one device in a step.
struct Exchange {
  std::string collective;
  std::string axes;
  double count = 0;
  double bytes = 0;
};

// What `diff` needs of the JSON of `plan`. A figure that it lacks is 0.
struct SavedPlan {
  struct Finding {
    std::string id;
    std::string severity;
    std::string title;
  };

  std::string device;
  bool fits = false;
  double total_bytes = 0;
  double usable_bytes = 0;
  double step_seconds = 0;
  double step_flops = 0;
  double examples_per_second = 0;
  std::vector<Exchange> exchanges;
  std::vector<Finding> findings;
};

}  // namespace xla_doctor
