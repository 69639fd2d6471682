#pragma once

#include "diagnosis/remedies/form.h"

// Ways to keep the host from holding the device up.
namespace xla_doctor::remedy {

inline constexpr RemedyForm kPrefetchBatches{
    .kind = RemedyKind::kPrefetch,
    .text = "{condition}prepare batches in parallel and ahead of the step",
    .code = {.jax = "grain.MapDataset.source(rows).map(f).batch(batch_size).to_iter_dataset("
                    "grain.ReadOptions(num_threads=16, prefetch_buffer_size=16))  # in tf.data, num_parallel_calls and "
                    "prefetch",
             .torch_xla = "MpDeviceLoader(DataLoader(dataset, batch_size, num_workers=max(1, "
                          "len(os.sched_getaffinity(0)) // processes_per_host)), device)",
             .tensorflow = "dataset.map(f, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)"},
    .rewritten_in = kJax | kTorchXla};
inline constexpr RemedyForm kKeepDataInNumpy{.kind = RemedyKind::kPrefetch,
                                             .text = "keep the data in NumPy, and take the batches from that",
                                             .code = {.jax = "data = jax.device_get(data)  # once, before the loop"}};
inline constexpr RemedyForm kPreprocessAhead{
    .kind = RemedyKind::kPrefetch,
    .text = "decode, resize and tokenise once, ahead of training, and keep the result in large files near the machine"};
inline constexpr RemedyForm kUploadAhead{
    .kind = RemedyKind::kPrefetch,
    .text = "upload the next batch while this one runs",
    .code = {.jax = "next_batch = jax.device_put(next(loader), sharding)  # before waiting on this step",
             .torch_xla = "MpDeviceLoader(loader, device)  # more than one transfer thread would reorder the batches"}};
inline constexpr RemedyForm kOpenShardAhead{
    .kind = RemedyKind::kPrefetch,
    .text = "open the next shard or epoch in a background thread, while the current one is in use"};
inline constexpr RemedyForm kPrefetchMore{
    .kind = RemedyKind::kPrefetch,
    .text = "time the wait for each batch; if the pauses are there, prefetch more and read from nearer storage"};
inline constexpr RemedyForm kMatchPeriodToData{
    .kind = RemedyKind::kPrefetch,
    .text =
        "find what takes {period}: if an epoch or a shard does, the loader falls behind in each, so read further "
        "ahead and keep its workers alive between them; if the data is sorted by length, the swings are no loss"};
inline constexpr RemedyForm kWarmInputCache{
    .kind = RemedyKind::kPrefetch,
    .text =
        "if that is the first pass over the data, it is read from slow storage: copy it to a local disk first, or "
        "read more files at once"};

inline constexpr RemedyForm kAddWorkers{
    .kind = RemedyKind::kMoreWorkers,
    .text = "give the loader more workers, up to the number of CPUs",
    .code = {
        .torch =
            "DataLoader(dataset, batch_size, num_workers=max(1, len(os.sched_getaffinity(0)) // processes_per_host))"}};
inline constexpr RemedyForm kRefillBuffer{
    .kind = RemedyKind::kMoreWorkers,
    .text =
        "the slow steps are uneven, as when a prefetch buffer has run dry: time the wait for each batch, then add "
        "loader workers or move the data nearer"};

inline constexpr RemedyForm kMoreCpus{
    .kind = RemedyKind::kMoreCpus,
    .text =
        "give the job more CPUs: raise the container's limit or --cpus-per-task, drop taskset, or use a larger host"};

inline constexpr RemedyForm kReadMetricsRarely{
    .kind = RemedyKind::kReadLessOften,
    .text = "keep the loss and metrics on the device, and read them every 50 or so steps, after the step has been sent",
    .code = {.jax = "if step % 50 == 0: print(float(loss))",
             .torch_xla = "if step % 50 == 0: xm.add_step_closure(lambda l: print(l.item()), args=(loss,))"},
    .rewritten_in = kJax};
inline constexpr RemedyForm kCheckRarely{
    .kind = RemedyKind::kReadLessOften,
    .text = "if it only decides when to stop or warn, keep the flag on the device and read it every 50 or so steps"};
inline constexpr RemedyForm kReadAfterBackward{.kind = RemedyKind::kReadLessOften,
                                               .text =
                                                   "do not call loss.item() or print a tensor before the backward "
                                                   "pass: it splits the graph, and the forward part is compiled twice",
                                               .phases = Phases::kTraining};

inline constexpr RemedyForm kEvaluateLess{.kind = RemedyKind::kCheaperPause,
                                          .text = "evaluate half as often, or on half the data"};
inline constexpr RemedyForm kEvaluateElsewhere{.kind = RemedyKind::kCheaperPause,
                                               .text = "evaluate checkpoints in a separate job"};
inline constexpr RemedyForm kSaveInBackground{
    .kind = RemedyKind::kCheaperPause,
    .text = "save checkpoints in the background, and wait for the write only before the job exits",
    .code = {.jax = "checkpoint_manager.save(step, args=ocp.args.StandardSave(state))  # Orbax's default, unless "
                    "wait_until_finished() follows",
             .nnx = "checkpoint_manager.save(step, args=ocp.args.StandardSave(nnx.state((model, optimizer))))  # "
                    "Orbax's default, unless wait_until_finished() follows",
             .equinox = "checkpoint_manager.save(step, args=ocp.args.StandardSave(eqx.filter(state, eqx.is_array)))  # "
                        "Orbax's default, unless wait_until_finished() follows",
             .torch_xla =
                 "checkpoint_manager.save_async(step, model.state_dict())  # under SPMD; call join() before exiting"},
    .unless = kAsyncSavesOn};
inline constexpr RemedyForm kSaveLessOften{.kind = RemedyKind::kCheaperPause, .text = "save checkpoints half as often"};
inline constexpr RemedyForm kMoveLineToBackground{
    .kind = RemedyKind::kCheaperPause, .text = "run what that line does in a background thread, or less often"};
inline constexpr RemedyForm kMoveCodeOutOfLoop{
    .kind = RemedyKind::kCheaperPause,
    .text = "take that code out of the loop, run it less often, or move it to a background thread or into the step"};
inline constexpr RemedyForm kFindPeriodicWork{.kind = RemedyKind::kCheaperPause,
                                              .text =
                                                  "find what runs every {period} (a checkpoint, an evaluation, a new "
                                                  "epoch or input shard), and run it in the background or less often"};

inline constexpr RemedyForm kUploadLess{.kind = RemedyKind::kTransferLess,
                                        .text =
                                            "send less: upload images as uint8 and convert on the device, and move "
                                            "constant tensors there once, before the loop"};
inline constexpr RemedyForm kExchangeLess{
    .kind = RemedyKind::kTransferLess,
    .text = "send less: reduce in bf16, and keep tensor parallelism within the fastest links"};

}  // namespace xla_doctor::remedy
