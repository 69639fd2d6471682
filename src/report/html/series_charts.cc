#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "base/statistics.h"
#include "base/units.h"
#include "report/html/charts.h"
#include "report/search_report.h"

namespace xla_doctor {
namespace {

using AxisText = std::function<std::string(double)>;

// The least of 1, 2, 5, 10 ... times `unit` that is at least `value`.
double round_up(double value, double unit = 1) {
  const double power = unit * std::pow(10, std::floor(std::log10(std::max(value / unit, 1e-12))));
  return power * (value <= power ? 1 : value <= 2 * power ? 2 : value <= 5 * power ? 5 : 10);
}

// A chart's frame, from 0 upwards.
class Plot {
 public:
  static constexpr double kLeft = 70;
  static constexpr double kRight = Canvas::kWidth - 14;
  static constexpr double kTop = 12;
  static constexpr double kBottom = 172;

  Plot(Canvas& canvas, double first, double last, double highest, double unit, const AxisText& y_text)
      : first_(first), last_(last) {
    const double tick = round_up(highest / 4, unit);
    const int ticks =
        std::isnormal(highest / tick) ? static_cast<int>(std::clamp(std::ceil(highest / tick), 1.0, 4.0)) : 1;
    highest_ = ticks * tick;
    canvas.height = kBottom + 24;
    for (int i = 0; i <= ticks; ++i) {
      canvas.lines.push_back({"grid", {{kLeft, y(i * tick)}, {kRight, y(i * tick)}}});
      canvas.labels.push_back({"end", kLeft - 6, y(i * tick) + 4, i == 0 ? "0" : y_text(i * tick)});
    }
  }

  double x(double value) const { return kLeft + ratio(value - first_, last_ - first_) * (kRight - kLeft); }
  double y(double value) const { return kBottom - ratio(value, highest_) * (kBottom - kTop); }

  static void label_ends(Canvas& canvas, std::string first, std::string last) {
    canvas.labels.push_back({"start", kLeft, kBottom + 17, std::move(first)});
    canvas.labels.push_back({"end", kRight, kBottom + 17, std::move(last)});
  }

  void add_level(Canvas& canvas, std::string_view style, double value, std::string meaning) const {
    canvas.lines.push_back({style, {{kLeft, y(value)}, {kRight, y(value)}}});
    canvas.legend.emplace_back(style, std::move(meaning));
  }

 private:
  double first_;
  double last_;
  double highest_ = 0;
};

}  // namespace

Canvas draw(const StepPicture& picture) {
  Canvas canvas{.title = fmt::format("Time of each {}", picture.unit)};
  const std::vector<StepPoint>& points = picture.points;
  double steps = 0;
  for (const StepPoint& point : points) steps += point.steps;
  // One step in a sawtooth can be a hundred times the true time, which would flatten all else.
  const double slowest = std::ranges::max(points, {}, &StepPoint::slowest_seconds).slowest_seconds;
  const double highest = std::min(slowest, 4 * picture.true_seconds);
  const Plot plot(canvas, 0, steps, highest, 1, format_seconds);
  double done = 0;
  bool is_cut = false;
  for (const StepPoint& point : points) {
    const double left = plot.x(done);
    const double width = std::max(1.0, plot.x(done += point.steps) - left);
    const double top = std::clamp(plot.y(point.slowest_seconds), Plot::kTop, Plot::kBottom - 1.5);
    const bool is_off_scale = plot.y(point.slowest_seconds) < Plot::kTop - 1;
    is_cut |= is_off_scale;
    const double gap = width > 4 ? 1 : 0;
    const std::string tip =
        fmt::format("{} {}: {}", picture.unit, format_count(point.step), format_seconds(point.slowest_seconds));
    const bool is_range = point.fastest_seconds < point.slowest_seconds;
    canvas.boxes.push_back({is_off_scale ? "c1" : "c0", left, top, width - gap, Plot::kBottom - top, tip,
                            is_range && !is_off_scale ? 0.45 : 1});
    const double low = std::clamp(plot.y(point.fastest_seconds), top, Plot::kBottom - 1.5);
    if (is_range && !is_off_scale) canvas.boxes.push_back({"c0", left, low, width - gap, Plot::kBottom - low, tip});
  }
  canvas.legend.emplace_back("c0", "as measured");
  if (is_cut) canvas.legend.emplace_back("c1", "off the scale, up to " + format_seconds(slowest));
  plot.add_level(canvas, "level", picture.true_seconds, "true time, " + format_seconds(picture.true_seconds));
  Plot::label_ends(canvas, picture.unit + " " + format_count(points.front().step),
                   picture.unit + " " + format_count(points.back().step));
  return canvas;
}

Canvas draw(const CompilePicture& picture) {
  CompilePoint total;
  for (const CompilePoint& point : picture.points)
    total = {point.at, total.count + point.count, total.seconds + point.seconds};
  Canvas canvas{.title =
                    fmt::format("Compiles of {} so far", picture.function.empty() ? "all graphs" : picture.function)};
  const bool has_times = total.seconds > 0;
  const Plot plot(canvas, 0, total.at * 1.03, has_times ? total.seconds : std::max(total.count, 4.0), 1,
                  has_times ? AxisText(format_seconds) : AxisText(format_count));
  Canvas::Line stairs{"trace", {{Plot::kLeft, Plot::kBottom}}};
  double sum = 0;
  for (const CompilePoint& point : picture.points) {
    stairs.points.emplace_back(plot.x(point.at), plot.y(sum));
    stairs.points.emplace_back(plot.x(point.at), plot.y(sum += has_times ? point.seconds : point.count));
  }
  stairs.points.emplace_back(Plot::kRight, plot.y(sum));
  canvas.lines.push_back(stairs);
  canvas.legend.emplace_back(
      "c0", counted(total.count, "compile") + (has_times ? ", " + format_seconds(total.seconds) + " in all" : ""));
  Plot::label_ends(canvas, "start", picture.is_by_line ? "line " + format_count(total.at) : format_seconds(total.at));
  return canvas;
}

Canvas draw(const LiveBytesPicture& picture) {
  Canvas canvas{.title = fmt::format("Memory in use along {}", picture.function)};
  const double peak = std::ranges::max(picture.bytes);
  const double highest = std::max(peak, picture.capacity_bytes.value_or(0));
  const double unit = highest >= 4 * kGiB ? kGiB : highest >= 4 * kMiB ? kMiB : kKiB;
  const Plot plot(canvas, 0, static_cast<double>(picture.bytes.size()), highest, unit, format_bytes);
  Canvas::Line area{"area c0", {{Plot::kLeft, Plot::kBottom}}};
  double part = 0;
  for (const double bytes : picture.bytes) {
    area.points.emplace_back(plot.x(part), plot.y(bytes));
    area.points.emplace_back(plot.x(++part), plot.y(bytes));
  }
  area.points.emplace_back(Plot::kRight, Plot::kBottom);
  canvas.lines.push_back(area);
  canvas.legend.emplace_back("c0", "by buffer lifetimes, at most " + format_bytes(peak));
  if (picture.capacity_bytes)
    plot.add_level(canvas, "limit", *picture.capacity_bytes, "capacity, " + format_bytes(*picture.capacity_bytes));
  Plot::label_ends(canvas, "first instruction", "last");
  return canvas;
}

Canvas draw(const std::vector<Candidate>& ranked) {
  constexpr double kFullestShown = 1.5;
  constexpr size_t kMostPoints = 1000;
  const Candidate& best = ranked.front();
  // Steps of different batches can only be compared for the same work.
  const bool has_batch = best.batch.rows > 0;
  const auto seconds_of = [&](const Candidate& one) {
    return has_batch ? ratio(1e6, one.items_per_second()) : one.time.seconds;
  };
  const auto fullness_of = [](const Candidate& one) { return one.total_bytes / one.slice.usable_bytes(); };
  const double fullest = std::max(kFullestShown, fullness_of(best));
  std::vector<const Candidate*> shown;
  double slowest = 0;
  for (const Candidate& one : ranked) {
    if (!one.has_figures() || fullness_of(one) > fullest || seconds_of(one) > 4 * seconds_of(best) ||
        shown.size() == kMostPoints)
      continue;
    shown.push_back(&one);
    slowest = std::max(slowest, seconds_of(one));
  }
  Canvas canvas{.title = fmt::format("Time for {}, against memory",
                                     has_batch ? fmt::format("a million {}", best.batch.item_name()) : "a step")};
  const Plot plot(canvas, 0, fullest, slowest, 1, format_seconds);
  std::for_each(shown.rbegin(), shown.rend(), [&](const Candidate* one) {
    const bool is_best = one == &best && best.fits();
    const double side = is_best ? 10 : 6;
    canvas.boxes.push_back(
        {is_best       ? "c2"
         : one->fits() ? "c0"
                       : "c1",
         plot.x(fullness_of(*one)) - side / 2, plot.y(seconds_of(*one)) - side / 2, side, side,
         fmt::format("{}: {}, {}", name_of(*one), format_seconds(seconds_of(*one)), format_bytes(one->total_bytes)),
         one->basis == Candidate::Basis::kRehearsed ? 1 : 0.35});
  });
  canvas.lines.push_back({"limit", {{plot.x(1), Plot::kTop}, {plot.x(1), Plot::kBottom}}});
  canvas.legend = {
      {"c2", "the best"}, {"c0", "fits; pale if interpolated"}, {"c1", "does not fit"}, {"limit", "usable memory"}};
  Plot::label_ends(canvas, "0", format_percent(fullest) + " of usable memory");
  return canvas;
}

}  // namespace xla_doctor
