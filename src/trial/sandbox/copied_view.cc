#include "trial/sandbox/copied_view.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "base/text.h"
#include "process/scratch_folder.h"
#include "trial/sandbox/devices.h"
#include "trial/sandbox/landlock.h"

namespace xla_doctor {
namespace {

namespace fs = std::filesystem;

// A TPU's runtime only locks it, and will not start without.
constexpr std::string_view kTpuLock = "libtpu_lockfile";

bool is_within_any(const fs::path& path, const std::vector<fs::path>& folders) {
  return std::ranges::any_of(folders, [&](const fs::path& folder) { return is_within(path, folder); });
}

// As opposed to the rest of a URL, or a pattern.
bool names_a_place_on_disk(std::string_view text) {
  const std::string_view top = between(text, "/", "/");
  std::error_code missing;
  return text.starts_with('/') && !is_one_of(top, {"", "dev", "proc", "sys"}) &&
         fs::is_directory(fs::path("/") / top, missing);
}

}  // namespace

// A link to "/./usr" leads where one to "/usr" does, and is known as ours.
CopiedView::CopiedView(const fs::path& folder, const TrialOptions& options, std::vector<std::string>& command)
    : DiskView({"/.", root_in(folder), folder}),
      folder_(folder),
      root_(root_in(folder)),
      project_(fs::current_path()),
      devices_(devices_for_a_job("/dev", options.has_accelerators)) {
  devices_.insert(devices_.end(), {"/dev/ptmx", "/dev/pts"});
  std::error_code missing;
  for (const char* common : {"/tmp", "/dev/shm"}) {
    if (fs::exists(common, missing)) common_folders_.push_back(fs::canonical(common));
  }
  std::vector<fs::path> writable = {folder_, "/proc"};
  writable.insert(writable.end(), devices_.begin(), devices_.end());
  writable.insert(writable.end(), common_folders_.begin(), common_folders_.end());
  rules_ = landlock_rules(writable);

  fs::create_directories(root_ + project_.string());
  copy().fill(project_, root_ + project_.string(), PrivateCopy::kQuickEntries);
  for (fs::path inner = project_; inner.has_relative_path(); inner = inner.parent_path())
    copy().share_entries(inner.parent_path(), root_ + inner.parent_path().string());
  for (const auto& [path, stand_in] : options.shown_files) show(path, stand_in);
  fs::current_path(root_ + project_.string());

  // An installed program finds its libraries by its own path.
  const bool is_installed = !is_within(command.front(), project_);
  for (std::string& word : std::span(command).subspan(is_installed ? 1 : 0)) word = pointed_at_copy(word);
  point_environment_at_copy();
}

CopiedView::~CopiedView() {
  for (const fs::path& temporary : temporaries_) remove_tree(temporary);
}

void CopiedView::show(const fs::path& real, const fs::path& stand_in) const {
  fs::path shown = root_;
  std::error_code not_a_link;
  for (const fs::path& part : real.relative_path()) {
    shown /= part;
    if (copy().is_shared(fs::read_symlink(shown, not_a_link))) copy().open_up(shown, false, entries_to_copy(shown));
  }
  const fs::perms rights = fs::status(fs::exists(real) ? real : stand_in).permissions();
  fs::create_directories(shown.parent_path());
  fs::remove(shown);
  fs::copy_file(stand_in, shown);
  fs::permissions(shown, rights);
}

// Paths stand alone, after "=" or in a list.
std::string CopiedView::pointed_at_copy(const std::string& word) const {
  std::string pointed;
  for (size_t start = 0; start <= word.size();) {
    const size_t end = std::min(word.find_first_of("=:,", start), word.size());
    const std::string part = word.substr(start, end - start);
    if (names_a_place_on_disk(part) && !is_within(part, folder_)) pointed += root_;
    pointed += word.substr(start, end + 1 - start);
    start = end + 1;
  }
  return pointed;
}

void CopiedView::point_environment_at_copy() const {
  std::vector<std::string> settings;
  for (const char* const* setting = environ; *setting != nullptr; ++setting) settings.emplace_back(*setting);
  for (const std::string& setting : settings) {
    const std::string name(before(setting, "="));
    if (!is_one_of(name, {"PATH", "LD_LIBRARY_PATH"}))
      setenv(name.c_str(), pointed_at_copy(std::string(after(setting, "="))).c_str(), 1);
  }
  fs::create_directories(folder_ / "tmp");
  setenv("TMPDIR", (folder_ / "tmp").c_str(), 0);
  setenv("TPU_LOG_DIR", (folder_ / "tmp").c_str(), 1);
  setenv("PYTHONDONTWRITEBYTECODE", "1", 1);  // Or each import would open up its folder.
}

bool CopiedView::is_private(const fs::path& path) const {
  if (is_within(path, folder_) || is_within_any(path, devices_)) return true;
  // Threads are named through /proc.
  if (const std::string_view rest = after(path.native(), "/proc/"); is_within(path, "/proc"))
    return !rest.empty() && is_digit(rest.front());
  for (fs::path top = path; top.has_relative_path(); top = top.parent_path()) {
    if (temporaries_.contains(top)) return true;
  }
  return false;
}

bool CopiedView::claim(const fs::path& path, bool opens_file) {
  if (is_private(path)) return opens_file || !is_within_any(path, devices_);
  if (std::ranges::find(common_folders_, path.parent_path()) == common_folders_.end()) return false;
  if (fs::exists(fs::symlink_status(path))) return opens_file && path.filename() == kTpuLock;
  temporaries_.insert(path);
  return true;
}

// `rm -r` holds the real folder open once it has come to it through a link.
fs::path CopiedView::meant_by(const fs::path& folder) const {
  return is_private(folder) ? folder : fs::path(root_ + folder.string());
}

size_t CopiedView::entries_to_copy(const fs::path& link) const {
  const bool is_projects = project_.has_relative_path() && is_within(link, root_ + project_.string()) &&
                           !contains(link.native().substr(root_.size() + project_.native().size()), "/.") &&
                           !fs::exists(link / "pyvenv.cfg");
  return is_projects ? PrivateCopy::kAllEntries : PrivateCopy::kQuickEntries;
}

void CopiedView::confine() const { enforce_landlock(rules_); }

}  // namespace xla_doctor
