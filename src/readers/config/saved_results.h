#pragma once

#include <string_view>
#include <vector>

#include "io/stream.h"
#include "model/bench_times.h"
#include "model/saved_plan.h"

namespace xla_doctor {

// What `bench --format json` prints.
bool is_bench_result(std::string_view head);
std::vector<BenchTimes> read_bench_result(Stream& content);

// The JSON of `plan`, likewise.
bool is_saved_plan(std::string_view head);
SavedPlan read_saved_plan(Stream& content);

}  // namespace xla_doctor
