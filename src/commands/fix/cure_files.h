#pragma once

#include <filesystem>

#include "diagnosis/patch_verdict.h"

namespace xla_doctor {

// fix.patch and proof.md: all that fix leaves behind.
class CureFiles {
 public:
  // Throws UsageError if the folder cannot be written, or has files of those names that are not ours.
  CureFiles(std::filesystem::path folder, bool writes_patch);

  // In the place of the earlier ones, so that a patch never stands beside another's proof. Sets the cure's path.
  void save(Cure& cure) const;
  // Only the proof, which names the change that it is of.
  void save(const PatchVerdict& verdict) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace xla_doctor
