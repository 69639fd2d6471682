#include "analysis/plan/mesh_use.h"

#include <algorithm>
#include <functional>
#include <string>

#include "analysis/cost/kernels.h"
#include "base/text.h"

namespace xla_doctor {
namespace {

std::string name_of(const std::vector<std::string>& axes) {
  return axes.empty() ? "all devices" : listed(axes, axes.size());
}

void add_to_axes(const std::vector<std::string>& axes, double bytes, std::vector<NamedBytes>& sums) {
  const std::string name = name_of(axes);
  auto sum = std::ranges::find(sums, name, &NamedBytes::name);
  if (sum == sums.end()) sum = sums.insert(sum, {name});
  sum->bytes += bytes;
  std::ranges::stable_sort(sums, std::greater<>(), &NamedBytes::bytes);
}

}  // namespace

std::vector<NamedBytes> replicated_state(const Rehearsal::Program& step, const ModelState& state) {
  const Computation& entry = step.graph.computations[step.graph.entry];
  std::vector<NamedBytes> sums;
  for (size_t number = 0; number < step.arguments.size(); ++number) {
    const Rehearsal::Argument& argument = step.arguments[number];
    if (state.holds_argument(number) && state.shards_of(argument) < step.device_count && !argument.dimensions.empty())
      add_to_axes(argument.copied_over, step.graph.type(entry.instructions[entry.parameters[number]]).bytes, sums);
  }
  return sums;
}

std::vector<Exchange> exchanges_of(const Graph& graph, const Mesh& mesh) {
  std::vector<Exchange> sums;
  for_each_kernel(graph, Branch::kCostliest, [&](const Kernel& kernel) {
    const DeviceGroup& group = graph.device_groups[kernel.group.value_or(0)];
    const double bytes = kernel.runs * kernel.exchanged_bytes;
    if (bytes == 0 || group.size == 1) return;
    const std::string axes = name_of(axes_spanned(mesh, group));
    auto sum = std::ranges::find_if(
        sums, [&](const Exchange& one) { return one.collective == kernel.collective && one.axes == axes; });
    if (sum == sums.end()) sum = sums.insert(sum, {std::string(kernel.collective), axes});
    sum->count += kernel.runs;
    sum->bytes += bytes;
  });
  std::ranges::stable_sort(sums, std::greater<>(), &Exchange::bytes);
  return sums;
}

}  // namespace xla_doctor
