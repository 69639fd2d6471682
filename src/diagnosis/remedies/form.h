#pragma once

#include <cstdint>
#include <string_view>

#include "diagnosis/remedies/kind.h"
#include "model/software.h"

namespace xla_doctor {

// The same change, as each framework and library spells it. The most specific one that a job uses is shown.
struct Snippets {
  std::string_view any;
  std::string_view jax;
  std::string_view linen;
  std::string_view nnx;
  std::string_view equinox;
  std::string_view torch;  // With nothing of PyTorch/XLA's own, so it suits TorchTPU too.
  std::string_view torch_xla;
  std::string_view old_torch_xla;
  std::string_view tensorflow;
  std::string_view vllm;
};

// A job whose phase is unknown is taken to be training.
enum class Phases : uint8_t { kAll, kTraining, kAfterStartUp, kStartUp };

// One way to apply a kind of remedy: its words, and the jobs that it suits. In texts and snippets, "{name}" stands for
// a parameter, and "{name|other}" gives the words to use without it.
struct RemedyForm {
  RemedyKind kind;
  std::string_view text;
  Snippets code;
  std::string_view forward_text;  // For a job that computes no gradients, where that changes the words.
  std::string_view vllm_text;
  Phases phases = Phases::kAll;
  SoftwareSet needs = 0;         // All of these.
  SoftwareSet unless = 0;        // Any of these, such as the remedy itself.
  SoftwareSet rewritten_in = 0;  // The frameworks for which `fix` can make it.
};

}  // namespace xla_doctor
