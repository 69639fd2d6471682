#include "commands/fix/cure_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "process/event_file.h"
#include "report/cure_report.h"
#include "report/patch_report.h"

namespace xla_doctor {
namespace {

namespace fs = std::filesystem;

void write_whole(const fs::path& path, const std::string& text) {
  const fs::path draft = path.parent_path() / fmt::format(".{}.{}", path.filename().string(), getpid());
  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw UsageError("cannot write " + path.string());
  fs::rename(draft, path);
}

// The last line of a proof, by which we know that it and the patch beside it are still as we wrote them.
std::string seal_of(std::string_view proof, uint64_t patch_hash) {
  return fmt::format("<!-- {:016x} {:016x} -->\n", hash_text(proof), patch_hash);
}

// The proof's last line, if the rest is as we wrote it.
std::string intact_seal_in(const fs::path& folder) {
  const std::string proof = whole_file_text(folder / "proof.md");
  const size_t end = std::min(proof.rfind("<!-- "), proof.size());
  const std::string wanted = seal_of(std::string_view(proof).substr(0, end), 0);
  const std::string seal = proof.substr(end);
  return seal.size() == wanted.size() && seal.starts_with(wanted.substr(0, wanted.find(' ', wanted.find(' ') + 1)))
             ? seal
             : "";
}

bool is_sealed(const fs::path& folder) {
  return intact_seal_in(folder).ends_with(
      fmt::format(" {:016x} -->\n", hash_text(whole_file_text(folder / "fix.patch"))));
}

void require_only_ours(const fs::path& folder, bool with_patch) {
  const auto is_there = [&](const char* name) { return fs::exists(fs::symlink_status(folder / name)); };
  // Our patch may have been removed once it was applied.
  if ((is_there("proof.md") && intact_seal_in(folder).empty()) ||
      (with_patch && is_there("fix.patch") && !is_sealed(folder))) {
    throw UsageError(fmt::format(
        "{} has a fix.patch or a proof.md that is not ours, or was changed; move it, or name another folder with --out",
        folder.string()));
  }
}

}  // namespace

CureFiles::CureFiles(fs::path folder, bool writes_patch) : folder_(std::move(folder)) {
  fs::path existing = fs::absolute(folder_);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK) != 0)
    throw UsageError(fmt::format("cannot write into {}; name another folder with --out", folder_.string()));
  require_only_ours(folder_, writes_patch);
}

void CureFiles::save(const PatchVerdict& verdict) const {
  require_only_ours(folder_, false);
  // A fix.patch stays whose it was: the user may be judging their own edit of ours.
  const uint64_t patch_hash = is_sealed(folder_) ? hash_text(whole_file_text(folder_ / "fix.patch")) : 0;
  fs::create_directories(folder_);
  const std::string proof = to_markdown(verdict) + "\n";
  write_whole(folder_ / "proof.md", proof + seal_of(proof, patch_hash));
}

void CureFiles::save(Cure& cure) const {
  require_only_ours(folder_, true);
  fs::remove(folder_ / "fix.patch");
  if (cure.findings.empty() && !fs::exists(folder_ / "proof.md")) return;
  fs::create_directories(folder_);
  const std::string proof = to_markdown(cure) + "\n";
  write_whole(folder_ / "proof.md", proof + seal_of(proof, hash_text(cure.patch)));
  if (cure.patch.empty()) return;
  cure.patch_path = folder_ / "fix.patch";
  write_whole(cure.patch_path, cure.patch);
}

}  // namespace xla_doctor
