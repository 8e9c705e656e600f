// The JSON fields of each part of a verdict, in the order in which they are written. The reader
// and the writer of json.cc both go through these lists as `io`, so they cannot disagree.
//
//   Required   It is always written, and a file that lacks it is refused.
//   Always     It is always written, but a file may lack it. A field that is added is this or
//              Optional, as stored verdicts must still open.
//   Optional   It is left out while it is empty, zero or false.
#pragma once

#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

// `T&` for the reader, and `const T&` for the writer.
template <class Io, class T>
using Part = Io::template Reference<T>;

template <class Io>
void Fields(Io& io, Part<Io, Location> location) {
  io.Optional("file", location.file);
  if (!location.file.empty()) io.Always("line", location.line);
  io.Optional("function", location.function);
}

template <class Io>
void Fields(Io& io, Part<Io, LoopSite> loop) {
  io.Required("offset", loop.offset);
  io.Optional("file", loop.file);
  if (!loop.file.empty()) io.Always("line", loop.line);
}

template <class Io>
void Fields(Io& io, Part<Io, Party> party) {
  io.Required("role", party.role);
  io.Required("kind", party.kind);
  io.Optional("kernel", party.kernel);
  io.Optional("stream", party.stream);
  io.Optional("thread", party.thread);
  io.Required("in_graph", party.in_graph);
  io.Optional("nvtx_range", party.nvtx_range);
  io.Optional("location", party.location);
  io.Optional("wait_loop", party.wait_loop);
  io.Optional("called_us", party.called);
  io.Optional("started_us", party.started);
  io.Optional("ended_us", party.ended);
}

template <class Io>
void Fields(Io& io, Part<Io, Allocation> allocation) {
  io.Required("size", allocation.size);
  io.Optional("symbol", allocation.symbol);
  io.Optional("share", allocation.share);
  io.Optional("location", allocation.location);
}

template <class Io>
void Fields(Io& io, Part<Io, Memory> memory) {
  io.Required("kind", memory.kind);
  io.Required("address", memory.address);
  io.Optional("size", memory.size);
  io.Optional("offset", memory.offset);
  io.Optional("allocation", memory.allocation);
}

template <class Io>
void Fields(Io& io, Part<Io, Peer> peer) {
  io.Required("kernel", peer.kernel);
  io.Required("ranks", peer.ranks);
}

template <class Io>
void Fields(Io& io, Part<Io, Finding> finding) {
  io.Required("rule", finding.rule);
  io.Required("confidence", finding.confidence);
  io.Required("count", finding.count);
  io.Required("message", finding.message);
  io.Required("outcomes", finding.outcomes);
  io.Required("parties", finding.parties);
  io.Optional("memory", finding.memory);
  io.Optional("call", finding.call);
  io.Optional("cause", finding.cause);
  io.Optional("ranks", finding.ranks);
  io.Optional("peers", finding.peers);
  io.Optional("suppressed", finding.suppressed);
  io.Optional("folded", finding.folded);
}

template <class Io>
void Fields(Io& io, Part<Io, Gap> gap) {
  io.Required("reason", gap.reason);
  io.Required("count", gap.count);
  io.Required("message", gap.message);
  io.Required("outcomes", gap.outcomes);
  io.Optional("party", gap.party);
  io.Optional("other", gap.other);
}

template <class Io>
void Fields(Io& io, Part<Io, Dependency> dependency) {
  io.Required("kind", dependency.kind);
  io.Required("from_stream", dependency.from_stream);
  io.Required("to_stream", dependency.to_stream);
  io.Required("count", dependency.count);
  io.Required("harmless", dependency.harmless);
  io.Optional("from_kernel", dependency.from_kernel);
  io.Optional("to_kernel", dependency.to_kernel);
}

template <class Io>
void Fields(Io& io, Part<Io, Kernel> kernel) {
  io.Required("name", kernel.name);
  io.Required("symbol", kernel.symbol);
  io.Required("launches", kernel.launches);
  io.Required("held", kernel.held);
  io.Required("can_wait", kernel.can_wait);
  io.Required("outcomes", kernel.outcomes);
  io.Optional("code_not_followed", kernel.code_not_followed);
  io.Optional("timed_launches", kernel.timed_launches);
  if (kernel.timed_launches != 0) {
    io.Always("gpu_time_us", kernel.gpu_time_us);
    io.Always("median_us", kernel.median_us);
  }
  io.Optional("grid", kernel.grid);
  io.Optional("block", kernel.block);
  io.Optional("shape_varies", kernel.shape_varies);
  io.Optional("in_graph", kernel.in_graph);
  io.Optional("location", kernel.location);
}

template <class Io>
void Fields(Io& io, Part<Io, UiSetting> setting) {
  io.Required("field", setting.field);
  io.Required("value", setting.value);
}

template <class Io>
void Fields(Io& io, Part<Io, Step> step) {
  io.Required("argv", step.argv);
  io.Required("command", step.command);
  io.Required("mode", step.mode);
  io.Required("needs_markers", step.needs_markers);
  io.Required("description", step.description);
  io.Always("covers", step.covers);
  io.Always("timing_notes", step.timing_notes);
  io.Optional("program_runs", step.program_runs);
  io.Optional("ui_settings", step.ui_settings);
  io.Optional("ranges", step.ranges);
  io.Optional("seconds", step.seconds);
  io.Optional("caveat", step.caveat);
  io.Optional("one_rank", step.one_rank);
}

template <class Io>
void Fields(Io& io, Part<Io, Recommendation> recommendation) {
  io.Required("argv", recommendation.argv);
  io.Required("command", recommendation.command);
  io.Required("description", recommendation.description);
}

template <class Io>
void Fields(Io& io, Part<Io, Cost> cost) {
  io.Required("set", cost.set);
  io.Required("seconds", cost.seconds);
  io.Required("low", cost.low);
  io.Required("high", cost.high);
  io.Optional("note", cost.note);
}

template <class Io>
void Fields(Io& io, Part<Io, CheckFailed> check) {
  io.Required("id", check.id);
  io.Required("message", check.message);
  io.Required("fix", check.fix);
}

template <class Io>
void Fields(Io& io, Part<Io, NvtxCoverage> nvtx) {
  io.Required("reach", nvtx.reach);
  io.Required("ranges", nvtx.ranges);
  io.Optional("note", nvtx.note);
}

template <class Io>
void Fields(Io& io, Part<Io, ProbeCoverage> probe) {
  io.Required("enabled", probe.enabled);
  io.Required("held", probe.held);
  io.Required("held_ms", probe.held_ms);
  io.Required("waiters_not_held", probe.waiters_not_held);
}

template <class Io>
void Fields(Io& io, Part<Io, Window> window) {
  io.Optional("opened_by", window.opened_by);
  io.Optional("launches_before", window.launches_before);
  io.Optional("closed_by", window.closed_by);
}

template <class Io>
void Fields(Io& io, Part<Io, Coverage> coverage) {
  io.Required("complete", coverage.complete);
  io.Required("events", coverage.events);
  io.Required("launches", coverage.launches);
  io.Required("graph_launches", coverage.graph_launches);
  io.Required("transfers", coverage.transfers);
  io.Required("refused_calls", coverage.refused_calls);
  io.Required("streams", coverage.streams);
  io.Required("allocations", coverage.allocations);
  io.Required("profiler_ranges", coverage.profiler_ranges);
  io.Required("nvtx", coverage.nvtx);
  io.Required("probe", coverage.probe);
  io.Optional("obligations", coverage.obligations);
  io.Required("not_judged", coverage.not_judged);
  io.Required("in_flight", coverage.in_flight);
  io.Required("timing_paused", coverage.timing_paused);
  io.Required("lost", coverage.lost);
  io.Optional("window", coverage.window);
}

template <class Io>
void Fields(Io& io, Part<Io, Context> context) {
  io.Required("device", context.device);
  io.Required("name", context.name);
  io.Required("sm", context.sm);
  io.Always("memory", context.memory);
  io.Always("watchdog", context.watchdog);
  io.Always("driver_model", context.driver_model);
  io.Optional("watchdog_ms", context.watchdog_ms);
}

template <class Io>
void Fields(Io& io, Part<Io, LibrarySeen> library) {
  io.Required("kind", library.kind);
  io.Required("path", library.path);
  io.Required("version", library.version);
  io.Required("origin", library.origin);
  io.Required("for_replaycheck", library.for_replaycheck);
}

template <class Io>
void Fields(Io& io, Part<Io, Membership> membership) {
  io.Required("id", membership.id);
  io.Required("unique", membership.unique);
  io.Required("rank", membership.rank);
  io.Required("size", membership.size);
  io.Required("host", membership.host);
}

template <class Io>
void Fields(Io& io, Part<Io, Run> run) {
  io.Required("replaycheck", run.replaycheck);
  io.Required("command", run.command);
  io.Required("pid", run.pid);
  io.Always("system", run.system);
  io.Required("driver", run.driver);
  io.Required("cupti", run.cupti);
  io.Always("source", run.source);
  io.Always("inside_ncu", run.inside_ncu);
  io.Required("contexts", run.contexts);
  io.Always("libraries", run.libraries);
  io.Always("began_ms", run.began_ms);
  io.Optional("ended_ms", run.ended_ms);
  io.Optional("last_seen_ms", run.last_seen_ms);
  io.Optional("exit_status", run.exit_status);
  io.Optional("command_status", run.command_status);
  io.Optional("job", run.job);
}

template <class Io>
void Fields(Io& io, Part<Io, NcuCommand> ncu) {
  io.Required("argv", ncu.argv);
  io.Required("mode", ncu.mode);
  io.Required("outcome", ncu.outcome);
  io.Required("selected", ncu.selected);
  io.Required("not_modelled", ncu.not_modelled);
  io.Optional("asked", ncu.asked);
  io.Optional("gpu_time_percent", ncu.gpu_time_percent);
  io.Optional("missed", ncu.missed);
}

template <class Io>
void Fields(Io& io, Part<Io, TraceCommand> trace) {
  io.Required("argv", trace.argv);
  io.Required("command", trace.command);
}

template <class Io>
void Fields(Io& io, Part<Io, SharedWriter> writer) {
  io.Required("share", writer.share);
  io.Always("kernel", writer.kernel);
}

template <class Io>
void Fields(Io& io, Part<Io, Job> job) {
  io.Required("id", job.id);
  io.Required("size", job.size);
  io.Required("missing", job.missing);
  io.Required("incomplete", job.incomplete);
  io.Required("stale", job.stale);
}

template <class Io>
void Fields(Io& io, Part<Io, Suppression> suppression) {
  io.Required("line", suppression.line);
  io.Required("rule", suppression.rule);
  io.Required("pattern", suppression.pattern);
  io.Required("hits", suppression.hits);
}

template <class Io>
void Fields(Io& io, Part<Io, Verdict> verdict) {
  io.Required("summary", verdict.summary);
  io.Modes("modes", verdict.modes);
  io.Required("findings", verdict.findings);
  io.Required("dependencies", verdict.dependencies);
  io.Required("kernels", verdict.kernels);
  io.Optional("recommended", verdict.recommended);
  io.Required("plan", verdict.plan);
  io.Always("uncovered", verdict.uncovered);
  io.Always("cost", verdict.cost);
  io.Always("failed_checks", verdict.failed_checks);
  io.Required("coverage", verdict.coverage);
  io.Required("run", verdict.run);
  io.Optional("ncu", verdict.ncu);
  io.Optional("trace", verdict.trace);
  io.Optional("shared_writers", verdict.shared_writers);
  io.Optional("job", verdict.job);
  io.Optional("suppressions", verdict.suppressions);
  io.Optional("processes", verdict.processes);
}

}  // namespace replaycheck::verdict
