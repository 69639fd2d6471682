#include "diagnosis/remedies/prescribe.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"

namespace xla_doctor {
namespace {

std::string_view first_given(std::initializer_list<std::string_view> choices) {
  const auto* const given = std::ranges::find_if_not(choices, &std::string_view::empty);
  return given == choices.end() ? std::string_view() : *given;
}

std::string_view text_for(const RemedyForm& form, const Situation& situation) {
  return first_given(
      {situation.uses(kVllm) ? form.vllm_text : "", situation.may_be_training() ? "" : form.forward_text, form.text});
}

// PyTorch/XLA imports JAX for its kernels, and both import TensorFlow for its input pipeline. So the order matters.
std::string_view snippet_for(const Snippets& code, const Situation& situation) {
  const auto with = [&](Software software, std::string_view snippet) {
    return situation.uses(software) ? snippet : "";
  };
  if (situation.uses(kVllm)) return first_given({code.vllm, code.any});
  if (situation.uses(kTorchXla | kOldTorchXla))
    return first_given({with(kOldTorchXla, code.old_torch_xla), code.torch_xla, code.torch, code.any});
  if (situation.uses(kTorchTpu)) return first_given({code.torch, code.any});
  if (situation.uses(kJax))
    return first_given(
        {with(kNnx, code.nnx), with(kEquinox, code.equinox), with(kLinen, code.linen), code.jax, code.any});
  return first_given({with(kTensorFlow, code.tensorflow), code.any});
}

bool has_rewrite(const RemedyForm& form, const Situation& situation) {
  if (situation.uses(kVllm | kTorchTpu)) return false;
  if (situation.uses(kTorchXla | kOldTorchXla)) return (form.rewritten_in & kTorchXla) != 0;
  return situation.uses(kJax) && (form.rewritten_in & kJax) != 0;
}

}  // namespace

bool suits(const RemedyForm& form, const Situation& situation) {
  const bool is_starting = situation.phase == Situation::Phase::kStartUp;
  const bool is_in_phase = form.phases == Phases::kTraining
                               ? situation.may_be_training()
                               : form.phases == Phases::kAll || (form.phases == Phases::kStartUp) == is_starting;
  return is_in_phase && (situation.software & form.needs) == form.needs && !situation.uses(form.unless);
}

std::vector<Fix> prescribe(const std::vector<Remedy>& remedies, const Situation& situation) {
  std::vector<Fix> fixes;
  for (const Remedy& remedy : remedies) {
    if (!suits(*remedy.form, situation)) continue;
    fixes.push_back({remedy, filled(text_for(*remedy.form, situation), remedy.parameters),
                     filled(snippet_for(remedy.form->code, situation), remedy.parameters),
                     has_rewrite(*remedy.form, situation)});
  }
  std::stable_partition(fixes.begin(), fixes.end(), [](const Fix& fix) { return fix.outlook != Outlook::kNotEnough; });
  return fixes;
}

}  // namespace xla_doctor
