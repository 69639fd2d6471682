#include <algorithm>
#include <optional>
#include <vector>

#include "diagnosis/peer_devices.h"
#include "diagnosis/rule.h"

namespace xla_doctor {
namespace {

// Well-sharded jobs leave 5 to 15% of the step exposed.
constexpr double kExposedShare = 0.25;
// CPU devices that share cores wait in collectives for their turn to run.
constexpr double kExposedShareOnCpu = 0.5;

// From the device with layers that waits least.
void name_axis_and_layer(Devices devices, Finding& finding) {
  std::erase_if(devices, [](const Device* one) { return !one->layers || one->layers->exchanges.empty(); });
  if (devices.empty()) return;
  const Device& device = *std::ranges::min(devices, {}, [](const Device* one) { return one->split.exposed_seconds; });
  const LayerFacts facts = device.layers.value_or(LayerFacts{});
  const AxisCost worst = facts.by_axis().front();
  const ExchangeCost& largest = worst.sum;
  const auto share = [&](double seconds) { return format_percent(ratio(seconds, device.split.exposed_seconds)); };
  std::vector<std::string> parts;
  if (largest.group) {
    finding.add_name("axis", worst.axis);
    parts.push_back(fmt::format("{} of it is over {}", share(worst.sum.exposed_seconds), worst.axis));
  }
  if (contains(largest.layer, "/")) {
    finding.add_name("layer", largest.layer);
    parts.push_back(fmt::format("{} {} in the {} of {}", share(worst.largest_seconds),
                                parts.empty() ? "of it is" : "is", largest.op, largest.layer));
  }
  if (!parts.empty()) finding.details.push_back(fmt::format("{}", fmt::join(parts, ", and ")));
  if (largest.group && largest.group->size < largest.group->device_count && facts.mesh.empty())
    finding.next_steps.emplace_back("a profile does not name the mesh's axes; give them, as in --mesh data=16,model=4");
}

void judge_exposure(const Devices& devices, Verdict& verdict) {
  // The device that arrives last waits for nobody, so its time in collectives is that of the transfers.
  const auto share_of = [](const Device* one) { return ratio(one->split.exposed_seconds, one->window_seconds); };
  const Device& device = *std::ranges::min(devices, {}, share_of);
  if (!device.top_collective) return;
  const double share = share_of(&device);
  if (share < (device.is_cpu() ? kExposedShareOnCpu : kExposedShare))
    return verdict.rule_out(format_percent(share) + " of the time");

  const OpTotal& op = *device.top_collective;
  Finding& finding = verdict.report(
      Severity::kWarning, devices.size() > 1 ? Confidence::kCertain : Confidence::kLikely,
      fmt::format("{} of the time goes on collectives that no computation hides", format_percent(share)));
  finding.time_share = share;
  finding.subject = device.capture;
  for (const Device* one : devices) finding.hosts.push_back(one->host);
  finding.add_name("op", op.name);
  finding.add_evidence({device.path, 0, op.first_at_seconds,
                        fmt::format("{} spends {} of {} in collectives, most in {}: {} over {}", device.name,
                                    format_seconds(device.split.exposed_seconds), format_seconds(device.window_seconds),
                                    op.path.empty() ? op.name : op.name + " (" + op.path + ")",
                                    format_seconds(op.self_seconds), counted(op.count, "run"))});
  finding.add_site(op.site);
  name_axis_and_layer(devices, finding);
  finding.details.push_back(speed_up_if_gone(share, "with all of it hidden"));
  std::optional<Gain> gain;
  if (device.steps) {
    finding.add_fact("step_seconds", device.steps->median_seconds);
    gain = saves_at_most(share * device.steps->median_seconds).per_step();
  }
  finding.offer(remedy::kComputeMorePerExchange, {}, gain);
  finding.offer(remedy::kExchangeLess);
  finding.next_steps.emplace_back(
      "check the profiles of all hosts together: a slow device on another host looks the same from here");
}

}  // namespace

void judge_exposed_communication(const Attempt& attempt, Verdict& verdict) {
  for (const auto& entry : peer_devices(attempt)) judge_exposure(entry.second, verdict);
}

}  // namespace xla_doctor
