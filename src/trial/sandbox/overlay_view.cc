#include "trial/sandbox/overlay_view.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>

#include "base/text.h"
#include "process/descriptor.h"
#include "process/event_file.h"
#include "trial/sandbox/devices.h"

namespace xla_doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMemoryStore = "/dev/.trial/memory";
constexpr const char* kDiskStore = "/dev/.trial/store";
// Past these many, the folders beside a mount point are shared through links.
constexpr size_t kMostOverlaysOfAFolder = 500;
constexpr size_t kEntriesToPrepare = 5000;
// How a user namespace shows every other user and group.
constexpr uid_t kUnmappedId = 65534;

struct MountPoint {
  bool is_writable;
  unsigned long flags;  // Those that a remount must keep.
};

std::map<std::string, MountPoint> read_mount_table() {
  std::map<std::string, MountPoint> mounts;
  FILE* table = setmntent("/proc/self/mounts", "re");
  if (table == nullptr) checked(-1, "reading /proc/self/mounts");
  while (const mntent* mount = getmntent(table)) {
    const auto flag = [&](const char* option, unsigned long bit) {
      return hasmntopt(mount, option) != nullptr ? bit : 0;
    };
    mounts[mount->mnt_dir] = {hasmntopt(mount, MNTOPT_RO) == nullptr && !is_one_of(mount->mnt_type, {"autofs", "nsfs"}),
                              flag("nosuid", MS_NOSUID) | flag("nodev", MS_NODEV) | flag("noexec", MS_NOEXEC)};
  }
  endmntent(table);
  return mounts;
}

bool bind_mount(const std::string& source, const fs::path& target) {
  return mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

void mount_new(const char* type, const fs::path& target, unsigned long flags, const char* settings) {
  fs::create_directories(target);
  checked(mount(type, target.c_str(), type, flags, settings), fmt::format("mounting a {}", type));
}

bool takes_attribute(const std::string& folder, const char* name) {
  return setxattr(folder.c_str(), name, "", 0, 0) == 0;
}

bool is_overlay(const fs::path& path) {
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

// An overlay copies each parent of what is changed with its owner and access list, and fails on a user who has
// no id here.
bool is_below_strangers(const fs::path& folder) {
  return chown(folder.c_str(), static_cast<uid_t>(-1), static_cast<gid_t>(-1)) != 0 &&
         (errno == EOVERFLOW || errno == EINVAL);
}

}  // namespace

OverlayView::OverlayView(const fs::path& folder, const TrialOptions& options, bool has_own_pids)
    : DiskView({std::string(kDisk), "", folder}), folder_(folder), project_(fs::current_path()) {
  knows_all_users_ = !trimmed(small_file_text("/proc/self/uid_map")).ends_with(" 1");
  const Descriptor real_folder(checked(open(folder.c_str(), O_PATH | O_CLOEXEC), folder));
  enter_empty_root(has_own_pids);
  choose_store(real_folder.path() + "/store");
  add_devices(options.has_accelerators);
  lay_copy("/", real_mounts_["/"]);
  const char* home = std::getenv("HOME");
  for (const fs::path& place : {fs::path("/tmp"), fs::path(home != nullptr ? home : "/"), project_})
    make_writable(place);
  for (const auto& [path, stand_in] : options.shown_files) {
    if (!fs::exists(path)) {
      fs::create_directories(fs::path(path).parent_path());
      checked(mknod(path.c_str(), S_IFREG | S_IRUSR, 0), "adding " + path);
    }
    checked(bind_mount(copy().source_of(stand_in), path) ? 0 : -1, "showing " + path);
  }
  checked(bind_mount(real_folder.path(), folder) ? 0 : -1, "sharing " + folder.string());
  fs::current_path(project_);
}

void OverlayView::enter_empty_root(bool has_own_pids) {
  const std::map<std::string, MountPoint> table = read_mount_table();
  const fs::path root = folder_ / "root";
  const std::string disk = root.string() + std::string(kDisk);
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "making the mounts private");
  mount_new("tmpfs", root, 0, "mode=755");
  checked(mount(nullptr, root.c_str(), nullptr, MS_UNBINDABLE, nullptr), "hiding the view from itself");
  fs::create_directories(disk);
  checked(bind_mount("/", disk) ? 0 : -1, "mounting the disk");
  checked(mount(nullptr, root.c_str(), nullptr, MS_PRIVATE, nullptr), "making the view private");
  real_mounts_["/"] = true;  // The table lacks it under chroot.
  for (const auto& [path, point] : table) {
    real_mounts_[path] = point.is_writable;
    const unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | point.flags;
    // With any other error, the job cannot reach it either.
    if (mount(nullptr, (disk + path).c_str(), nullptr, flags, nullptr) != 0 && errno == EPERM)
      checked(-1, fmt::format("making {} read-only", path));
  }
  fs::create_directory(root / "sys");
  bind_mount(disk + "/sys", root / "sys");
  if (has_own_pids) {
    mount_new("proc", root / "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
  } else {
    fs::create_directory(root / "proc");
    checked(bind_mount("/proc", root / "proc") ? 0 : -1, "mounting /proc");
  }
  for (const char* setting : {"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus"})
    bind_mount(fs::path(disk) / setting, root / setting);
  fs::current_path(root);
  checked(mount(".", "/", nullptr, MS_MOVE, nullptr), "changing the root");
  checked(chroot("."), "changing the root");
  if (is_private(kDisk)) throw std::system_error(EPERM, std::generic_category(), "making the disk read-only");
}

// An overlay marks a folder that was removed and made again by an attribute, which before Linux 6.6 only root can set
// in memory.
void OverlayView::choose_store(const fs::path& on_disk) {
  store_ = kMemoryStore;
  mount_new("tmpfs", store_, 0, "size=100%,nr_inodes=0");
  is_privileged_ = takes_attribute(store_, "trusted.trial");
  if (is_privileged_ || takes_attribute(store_, "user.trial")) return;
  fs::create_directories(on_disk);
  fs::create_directory(kDiskStore);
  if (!is_overlay(on_disk) && takes_attribute(on_disk, "user.trial") && bind_mount(on_disk, kDiskStore))
    store_ = kDiskStore;
}

void OverlayView::add_devices(bool with_accelerators) const {
  for (const fs::path& device : devices_for_a_job(copy().source_of("/dev"), with_accelerators)) {
    const fs::path node = "/dev" / device.filename();
    checked(fs::is_directory(device) ? mkdir(node.c_str(), 0755) : mknod(node.c_str(), S_IFREG, 0), node);
    checked(bind_mount(device, node) ? 0 : -1, "mounting " + node.string());
  }
  mount_new("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666");
  fs::create_symlink("pts/ptmx", "/dev/ptmx");
  fs::create_symlink("/proc/self/fd", "/dev/fd");
  int number = 0;
  for (const char* stream : {"/dev/stdin", "/dev/stdout", "/dev/stderr"})
    fs::create_symlink(fmt::format("fd/{}", number++), stream);
}

std::vector<std::string> OverlayView::mounts_straight_below(const fs::path& folder) const {
  std::vector<std::string> below;
  const std::string prefix = (folder / "").string();
  for (auto mount = real_mounts_.upper_bound(prefix); mount != real_mounts_.end() && mount->first.starts_with(prefix);
       ++mount) {
    if (std::ranges::none_of(below, [&](const std::string& outer) { return is_within(mount->first, outer); }))
      below.push_back(mount->first);
  }
  return below;
}

// Where the owner has no id here, we own it, with the rights that we really have.
void OverlayView::make_like(const fs::path& real, const fs::path& made) const {
  const std::string source = copy().source_of(real);
  struct stat status {};
  mkdir(made.c_str(), 0700);
  if (stat(source.c_str(), &status) != 0) return;
  if (chown(made.c_str(), status.st_uid, status.st_gid) != 0) {
    // On a read-only mount, EROFS means that nothing else is in the way.
    const auto may = [&](int right) { return access(source.c_str(), right) == 0 || errno == EROFS; };
    status.st_mode = (status.st_mode & ~mode_t{S_IRWXU}) | (may(R_OK) ? S_IRUSR : 0) | (may(W_OK) ? S_IWUSR : 0) |
                     (may(X_OK) ? S_IXUSR : 0);
  }
  chmod(made.c_str(), status.st_mode & 07777);
}

void OverlayView::lay(const fs::path& path, bool is_writable) {
  if (const auto mount = real_mounts_.find(path); mount != real_mounts_.end()) is_writable = mount->second;
  const std::vector<std::string> below = mounts_straight_below(path);
  std::error_code unreachable;
  const bool is_folder = fs::is_directory(copy().source_of(path), unreachable);
  // Without privileges, an overlay cannot lie on a folder that has a mount below it.
  const bool takes_overlay = is_privileged_ || below.empty();
  if (is_folder && is_writable && !takes_overlay && lay_copy(path, true)) return;
  if (!is_folder || !is_writable || !takes_overlay || !lay_overlay(path, project_))
    bind_mount(copy().source_of(path), path);
  for (const std::string& mount : below) lay(mount, true);
}

bool OverlayView::lay_overlay(const fs::path& top, const fs::path& workplace) {
  const fs::path layer = fs::path(is_within(top, "/dev/shm") ? kMemoryStore : store_) / std::to_string(++layer_count_);
  const fs::path upper = layer / "upper";
  fs::create_directories(layer / "work");
  make_like(top, upper);
  // Folders that the upper layer already has are not copied, so their owners do not matter.
  std::deque<fs::path> unprepared;
  if (!knows_all_users_ && is_within(workplace, top)) {
    fs::path parent = top;
    for (const fs::path& part : workplace.lexically_relative(top)) {
      parent /= part;
      make_like(parent, upper / parent.lexically_relative(top));
    }
    unprepared.push_back(workplace);
  } else if (!knows_all_users_ && is_within(top, workplace)) {
    unprepared.push_back(top);
  }
  std::error_code ignored;
  for (size_t count = 0; !unprepared.empty(); unprepared.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(copy().source_of(unprepared.front()), error), end;
         !error && entry != end && ++count < kEntriesToPrepare; entry.increment(error)) {
      if (entry->is_symlink(ignored) || !entry->is_directory(ignored)) continue;
      const fs::path inner = unprepared.front() / entry->path().filename();
      make_like(inner, upper / inner.lexically_relative(top));
      if (!real_mounts_.contains(inner)) unprepared.push_back(inner);
    }
  }
  const Descriptor lower(open(copy().source_of(top).c_str(), O_PATH | O_CLOEXEC));
  // Unless it is volatile, an overlay flushes its store's whole disk when it goes.
  const std::string settings = fmt::format("lowerdir={},upperdir={},workdir={}/work,{}", lower.path(), upper.string(),
                                           layer.string(), is_privileged_ ? "redirect_dir=on" : "userxattr,volatile");
  if (mount("overlay", top.c_str(), "overlay", 0, settings.c_str()) != 0) return false;
  overlays_.insert(top);
  return true;
}

// A folder in memory, whose files are copies or links, and whose subfolders are laid one by one.
bool OverlayView::lay_copy(const fs::path& folder, bool is_writable) {
  std::error_code error;
  fs::directory_iterator entry(copy().source_of(folder), error);
  if (error) return false;
  if (folder != "/") {
    const fs::path layer = fs::path(kMemoryStore) / std::to_string(++layer_count_);
    make_like(folder, layer);
    if (!bind_mount(layer, folder)) return false;
  }
  std::error_code ignored;
  for (size_t count = 0; !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path inner = folder / entry->path().filename();
    if (entry->is_symlink(ignored) || !entry->is_directory(ignored)) continue;
    const bool is_needed = is_within(project_, inner) || is_within(folder_, inner) || real_mounts_.contains(inner);
    if ((is_needed || ++count <= kMostOverlaysOfAFolder) && mkdir(inner.c_str(), 0755) == 0) lay(inner, is_writable);
  }
  copy().fill(folder, folder, 0);
  if (folder == "/" && mkdir("/dev/shm", 01777) == 0) lay("/dev/shm", true);
  return true;
}

// Lustre, for one, takes no overlay.
void OverlayView::make_writable(const fs::path& folder) {
  std::error_code missing;
  const fs::path real = fs::canonical(folder, missing);
  auto mount = real_mounts_.rbegin();
  while (mount != real_mounts_.rend() && !is_within(real, mount->first)) ++mount;
  if (missing || is_private(real) || mount == real_mounts_.rend() || !mount->second) return;
  if (lay_overlay(real, project_)) {
    for (const std::string& below : mounts_straight_below(real)) lay(below, true);
    return;
  }
  const fs::path layer = fs::path(kMemoryStore) / std::to_string(++layer_count_);
  make_like(real, layer);
  // What is made writable next is mounted on a real folder.
  for (const fs::path& inner : {project_, folder_}) {
    if (inner != real && is_within(inner, real)) fs::create_directory(layer / *inner.lexically_relative(real).begin());
  }
  const std::vector<fs::path> made(fs::directory_iterator(layer), {});
  copy().fill(real, layer, real == project_ ? PrivateCopy::kQuickEntries : 0);
  checked(bind_mount(layer, real) ? 0 : -1, "copying " + real.string());
  for (const fs::path& inner : made) bind_mount(copy().source_of(real / inner.filename()), real / inner.filename());
}

// Nothing below the new overlay has been changed, since nothing could be.
void OverlayView::lay_late(const fs::path& folder) {
  const auto covers_an_overlay = [&](const fs::path& top) {
    return std::ranges::any_of(overlays_, [&](const std::string& other) { return is_within(other, top); }) ||
           !mounts_straight_below(top).empty();
  };
  const auto needs_overlay = [&](const fs::path& top) {
    return access(top.c_str(), W_OK) == 0 && is_below_strangers(top) && !covers_an_overlay(top);
  };
  if (!needs_overlay(folder)) return;
  fs::path top = folder;
  while (needs_overlay(top.parent_path())) top = top.parent_path();
  lay_overlay(top, folder);
}

bool OverlayView::is_private(const fs::path& path) const {
  struct statvfs status {};
  const bool is_known = statvfs(path.c_str(), &status) == 0 || statvfs(path.parent_path().c_str(), &status) == 0;
  return !is_known || (status.f_flag & ST_RDONLY) == 0;
}

bool OverlayView::claim(const fs::path& path, bool opens_file) {
  struct stat status {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (S_ISCHR(status.st_mode)) return true;
  if (!is_private(opens_file && exists && !S_ISLNK(status.st_mode) ? path : path.parent_path())) return false;
  if (knows_all_users_) return true;
  lay_late(opens_file && S_ISDIR(status.st_mode) ? path : path.parent_path());
  // Nor can an overlay copy a stranger's file, so a link takes its place, which the caller opens up.
  const fs::path draft = path.parent_path() / ".xla-doctor-link";
  const bool is_strangers = status.st_uid == kUnmappedId || status.st_gid == kUnmappedId ||
                            lgetxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
  if (opens_file && is_strangers && access(path.c_str(), W_OK) == 0 && share_unchanged(path, draft))
    fs::rename(draft, path);
  return true;
}

size_t OverlayView::entries_to_copy(const fs::path& link) const {
  return is_within(link, project_) ? PrivateCopy::kAllEntries : PrivateCopy::kQuickEntries;
}

bool OverlayView::share_unchanged(const fs::path& file, const fs::path& link) const {
  if (is_within(file, folder_)) return false;  // There, the real file is the one that changes.
  const std::string source = copy().source_of(file);
  struct stat seen {};
  struct stat real {};
  return lstat(file.c_str(), &seen) == 0 && S_ISREG(seen.st_mode) && lstat(source.c_str(), &real) == 0 &&
         seen.st_ctim.tv_sec == real.st_ctim.tv_sec && seen.st_ctim.tv_nsec == real.st_ctim.tv_nsec &&
         symlink(source.c_str(), link.c_str()) == 0;
}

double OverlayView::bytes_in_memory() const {
  double bytes = 0;
  for (const char* store : {kMemoryStore, "/"}) {
    struct statvfs status {};
    if (statvfs(store, &status) == 0)
      bytes += static_cast<double>((status.f_blocks - status.f_bfree) * status.f_frsize);
  }
  return bytes;
}

}  // namespace xla_doctor
