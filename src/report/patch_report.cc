#include "report/patch_report.h"

#include <fmt/format.h>
#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/comparison_report.h"
#include "report/proof_report.h"

namespace xla_doctor {
namespace {

std::string patch_headline(const PatchVerdict& verdict) {
  if (!verdict.passes()) return fmt::format("{} fails: {}", verdict.change, verdict.objections.front());
  if (verdict.memory || !verdict.proof)
    return fmt::format("{} passes: it fits, and should be no slower{}", verdict.change,
                       verdict.proof ? ", with the same results" : "");
  const Spread& before = verdict.proof->before.seconds;
  const Spread& after = verdict.proof->after.seconds;
  const bool is_faster = after.mean + after.noise + before.noise < (1 - kLeastGain) * before.mean;
  return fmt::format("{} passes: the results agree, and {}", verdict.change,
                     is_faster ? gain_phrase(*verdict.proof)
                               : fmt::format("its time is the same within {} and noise", format_percent(kLeastGain)));
}

Summary summary_of(const PatchVerdict& verdict) {
  Summary summary{.flags = {{"patched", false}, {"out_of_time", false}, {"passed", verdict.passes()}},
                  .tables = {{.key = "rewrites"}},
                  .lines = {patch_headline(verdict)}};
  for (size_t index = 1; index < verdict.objections.size(); ++index)
    summary.lines.push_back("also, " + verdict.objections[index]);
  if (verdict.memory)
    summary.lines.push_back(fmt::format("where the script needed {}, it needs {}",
                                        format_bytes(verdict.memory->before_bytes), memory_phrase(*verdict.memory)));
  if (verdict.proof) {
    const Agreement& agreement = verdict.proof->agreement;
    const bool differs = agreement.verdict == Agreement::Verdict::kDiffers;
    add_proof(*verdict.proof, {.is_timed = !verdict.memory && !differs}, summary);
    if (!agreement.set_aside.empty() && !differs)
      summary.lines.push_back("not compared, since they are gone, reshaped or only on the host: " +
                              listed({agreement.set_aside.begin(), agreement.set_aside.end()}, 8));
  }
  add_basis(verdict.proof, verdict.memory, true, summary);
  if (verdict.comparison.changes.empty()) return summary;
  Comparison comparison = verdict.comparison;
  // The trials have timed it better than one watched run does.
  std::erase_if(comparison.changes, [&](const Change& change) {
    return (!verdict.memory && change.unit == Change::Unit::kSeconds) || change.before.value + change.after.value == 0;
  });
  const Summary differences = summarise(comparison);
  summary.tables.insert(summary.tables.end(), differences.tables.begin(), differences.tables.end());
  summary.lines.insert(summary.lines.end(), differences.lines.begin(), differences.lines.end());
  return summary;
}

}  // namespace

std::string to_text(const PatchVerdict& verdict, TerminalStyle style) { return to_text(summary_of(verdict), style); }
std::string to_markdown(const PatchVerdict& verdict) { return as_proof_page(summary_of(verdict)); }
std::string to_html(const PatchVerdict& verdict) { return to_html(summary_of(verdict)); }
std::string to_json(const PatchVerdict& verdict) { return to_json(summary_of(verdict)); }

}  // namespace xla_doctor
