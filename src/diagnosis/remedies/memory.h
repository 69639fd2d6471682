#pragma once

#include "diagnosis/remedies/form.h"

// Ways to need less memory, or to have more.
namespace xla_doctor::remedy {

inline constexpr RemedyForm kDivideBatch{
    .kind = RemedyKind::kSmallerBatch,
    .text =
        "divide the batch per device by {factor|2} (or the sequence length, if the batch is already 1), and accumulate "
        "gradients to keep the global batch",
    .forward_text = "divide the batch per device, or the longest sequence, by {factor|2}",
    .vllm_text = "divide --max-num-batched-tokens or --max-model-len, which size the temporaries, by {factor|2}",
    .phases = Phases::kAfterStartUp};
inline constexpr RemedyForm kFewerEmbeddingIds{
    .kind = RemedyKind::kSmallerBatch,
    .text = "lower the batch per device or the limits on embedding ids, and check that the tables are sharded"};
inline constexpr RemedyForm kFewerBatchesInFlight{
    .kind = RemedyKind::kSmallerBatch,
    .text = "keep fewer batches in flight: fewer loader workers, and smaller prefetch and shuffle buffers",
    .code = {.torch = "DataLoader(dataset, batch_size, num_workers=2, prefetch_factor=1)"},
    .phases = Phases::kAfterStartUp};

inline constexpr RemedyForm kShardState{
    .kind = RemedyKind::kShardState,
    .text = "shard weights and optimizer state over {factor|2} times as many devices as hold one copy now",
    .code = {.jax = "state = jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P('fsdp') if jnp.ndim(x) > 1 "
                    "and len(x) % mesh.shape['fsdp'] == 0 else P())), state)",
             .nnx =
                 "nnx.update(model, jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P('fsdp') if x.ndim > "
                 "1 and len(x) % mesh.shape['fsdp'] == 0 else P())), nnx.state(model)))  # before making the optimizer",
             .equinox = "state = jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P('fsdp') if x.ndim > 1 "
                        "and len(x) % mesh.shape['fsdp'] == 0 else P())) if eqx.is_array(x) else x, state)",
             .torch_xla = "from torch_xla.distributed import fsdp; model = fsdp.XlaFullyShardedDataParallel(model, "
                          "auto_wrap_policy=partial(fsdp.wrap.transformer_auto_wrap_policy, "
                          "transformer_layer_cls=[Layer]))  # under SPMD, use SpmdFullyShardedDataParallel",
             .tensorflow =
                 "TPUConfig(num_cores_per_replica=2)  # in TPUEstimator, with xla_sharding.split on the weights"},
    .forward_text = "shard the weights over {factor|2} times as many devices as hold one copy now",
    .vllm_text = "spread the model over more chips: multiply --tensor-parallel-size by {factor|2}",
    .phases = Phases::kAfterStartUp,
    .rewritten_in = kJax};
inline constexpr RemedyForm kCreateStateSharded{
    .kind = RemedyKind::kShardState,
    .text = "create or load the weights already sharded, so that no device ever holds all of them",
    .code = {.jax = "params = jax.jit(init, out_shardings=shardings)(key)",
             .equinox = "model = eqx.filter_jit(lambda key: eqx.filter_shard(init(key), shardings))(key)"},
    .phases = Phases::kStartUp};
inline constexpr RemedyForm kShardReplicated{
    .kind = RemedyKind::kShardState,
    .text = "shard them over all {devices}, at the cost of gathering each when it is used",
    .code = {
        .jax = "state = jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P(mesh.axis_names) if jnp.ndim(x) "
               "> 1 and len(x) % mesh.size == 0 else P())), state)",
        .nnx = "nnx.update(model, jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P(mesh.axis_names) if "
               "x.ndim > 1 and len(x) % mesh.size == 0 else P())), nnx.state(model)))  # before making the optimizer",
        .equinox = "state = jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, P(mesh.axis_names) if x.ndim "
                   "> 1 and len(x) % mesh.size == 0 else P())) if eqx.is_array(x) else x, state)",
        .torch_xla = "xs.mark_sharding(weight, mesh, ('fsdp', None))"}};

inline constexpr RemedyForm kLargerDevices{
    .kind = RemedyKind::kMoreMemory,
    .text = "use chips with more memory, or more chips with the model sharded over them"};
inline constexpr RemedyForm kLargerHost{
    .kind = RemedyKind::kMoreMemory,
    .text =
        "give the job more host RAM: raise the container's limit or the scheduler's --mem, or use a larger machine"};
inline constexpr RemedyForm kMoreSharedMemory{
    .kind = RemedyKind::kMoreMemory,
    .text = "give the container more shared memory; on Kubernetes, mount an emptyDir with medium: Memory at /dev/shm",
    .code = {.any = "docker run --shm-size=16g IMAGE"}};

inline constexpr RemedyForm kRematerialize{
    .kind = RemedyKind::kRemat,
    .text = "recompute activations in the backward pass instead of keeping them, at about a third more compute",
    .code = {.jax = "layer = jax.checkpoint(layer, policy=jax.checkpoint_policies.nothing_saveable)",
             .linen = "Layer = nn.remat(Layer)  # give each layer its old name=, or checkpoints will not match",
             .nnx = "x = nnx.remat(lambda layer, x: layer(x))(layer, x)",
             .equinox = "x = eqx.filter_checkpoint(layer)(x)",
             .torch_xla = "from torch_xla.utils.checkpoint import checkpoint; x = checkpoint(layer, x)  # x must "
                          "require grad, or the layer is not trained",
             .tensorflow = "layer = tf.recompute_grad(layer)"},
    .phases = Phases::kTraining,
    .unless = kRematOn,
    .rewritten_in = kJax};
inline constexpr RemedyForm kSaveFewerActivations{
    .kind = RemedyKind::kRemat,
    .text =
        "these hold one slice for each trip of a scanned loop: save fewer activations in the remat policy, or offload "
        "them to the host",
    .phases = Phases::kTraining};

inline constexpr RemedyForm kDonateState{
    .kind = RemedyKind::kDonate,
    .text = "donate the old state to the step, so that the new state reuses its memory",
    .code = {.jax = "jax.jit(train_step, donate_argnums=0)  # the state's position",
             .nnx = "nnx.jit(train_step, donate_argnums=(0, 1))  # the model's and the optimizer's positions",
             .equinox = "eqx.filter_jit(train_step, donate='all')  # the batch too, so do not use it again",
             .torch = "optimizer.step()  # update in place, and keep no reference to the old tensors"},
    .phases = Phases::kTraining,
    .unless = kDonationOn};
// For arguments that were seen not to be donated, whatever else is.
inline constexpr RemedyForm kDonateArguments{
    .kind = RemedyKind::kDonate,
    .text = "unless the old values are read afterwards, donate them, so that the new ones take their place",
    .code = {.jax = "jax.jit({function|step}, {options|donate_argnums=0}){hint}",
             .nnx = "nnx.jit({function|step}, donate_argnums=(0, 1))  # the model's and the optimizer's positions",
             .equinox = "eqx.filter_jit({function|step}, donate='all')  # the batch too, so do not use it again"},
    .rewritten_in = kJax};
inline constexpr RemedyForm kMatchDonatedOutputs{
    .kind = RemedyKind::kDonate,
    .text =
        "return an output of the same shape, type and sharding as each donated argument; if there is none, donation "
        "gains nothing and can go",
    .code = {
        .any = "jax.jit(step, donate_argnums=0, out_shardings=(state_shardings, None))  # if it returns (state, loss)",
        .nnx = "nnx.update(model, jax.lax.with_sharding_constraint(nnx.state(model), shardings))  # last in the step",
        .equinox = "state = eqx.filter_shard(state, state_shardings)  # last in the step"}};

inline constexpr RemedyForm kComputeInBf16{
    .kind = RemedyKind::kLowerPrecision,
    .text = "compute {buffers} in bf16",
    .code = {.jax = "y = x.astype(jnp.bfloat16) @ w.astype(jnp.bfloat16)  # both: one f32 operand makes the result f32",
             .linen = "nn.Dense(features, dtype=jnp.bfloat16)  # in each layer; the weights stay in f32",
             .nnx = "nnx.Linear(in_features, out_features, dtype=jnp.bfloat16, rngs=rngs)  # in each layer; the "
                    "weights stay in f32",
             .equinox = "model, x = jax.tree.map(lambda a: a.astype(jnp.bfloat16) if eqx.is_inexact_array(a) else a, "
                        "(model, x))  # inside the loss",
             .torch_xla = "with torch.autocast('xla', dtype=torch.bfloat16): y = model(x)",
             .tensorflow = "tf.cast(x, tf.bfloat16)"}};
inline constexpr RemedyForm kLoadInBf16{.kind = RemedyKind::kLowerPrecision,
                                        .text = "if the weights are in f32, create or load them in bf16",
                                        .phases = Phases::kStartUp};
inline constexpr RemedyForm kReplaceOptimizer{
    .kind = RemedyKind::kLowerPrecision,
    .text = "replace {optimizer} with an optimizer that keeps less state, such as Adafactor",
    .code = {.jax = "optax.adafactor(learning_rate)",
             .torch = "transformers.Adafactor(model.parameters(), lr=learning_rate, scale_parameter=False, "
                      "relative_step=False)  # torch.optim's waits for the device at each weight"},
    .phases = Phases::kTraining};
inline constexpr RemedyForm kReplaceUnknownOptimizer{
    .kind = RemedyKind::kLowerPrecision,
    .text = "if the optimizer is Adam, switch to one with less state, such as Adafactor",
    .code = {.jax = "optax.adafactor(learning_rate)",
             .torch = "transformers.Adafactor(model.parameters(), lr=learning_rate, scale_parameter=False, "
                      "relative_step=False)  # torch.optim's waits for the device at each weight"},
    .phases = Phases::kTraining};

inline constexpr RemedyForm kChunkLoss{
    .kind = RemedyKind::kChunkComputation,
    .text =
        "if these are logits, compute the loss over 4 chunks of the sequence, recomputing each in the backward pass",
    .forward_text =
        "if these are logits, compute them only for the positions that are needed, or over 4 chunks of the sequence"};
inline constexpr RemedyForm kBlockAttention{
    .kind = RemedyKind::kChunkComputation,
    .text = "if these are attention scores, use a flash or splash attention kernel, which never stores them"};
inline constexpr RemedyForm kHalveBuffer{
    .kind = RemedyKind::kChunkComputation,
    .text = "compute {buffer} in halves, or shard it over 2 times as many devices"};
inline constexpr RemedyForm kSplitBuffer{
    .kind = RemedyKind::kChunkComputation,
    .text =
        "find the line that makes a {buffer}, often a broadcast by accident; compute it in {parts} pieces, or shard "
        "it over as many devices"};
inline constexpr RemedyForm kBreakUpTemporaries{
    .kind = RemedyKind::kChunkComputation,
    .text = "break the largest temporaries into smaller ones, which pack better: chunk the loss, or scan over layers"};
inline constexpr RemedyForm kBuildArrayInPieces{
    .kind = RemedyKind::kChunkComputation,
    .text = "avoid building the {size} array at once: stream it, memory-map it, or make it in pieces"};
inline constexpr RemedyForm kStreamData{
    .kind = RemedyKind::kChunkComputation,
    .text = "stream the dataset and load checkpoints shard by shard, instead of whole in every process"};

inline constexpr RemedyForm kDivideBlocks{
    .kind = RemedyKind::kSmallerTile,
    .text = "divide the kernel's block sizes by {factor}; in attention, the query or key/value block"};
inline constexpr RemedyForm kShrinkScalarOperands{.kind = RemedyKind::kSmallerTile,
                                                  .text =
                                                      "shrink the kernel's scalar-prefetch operands, such as page "
                                                      "tables and index lists: fewer sequences, or larger pages"};
inline constexpr RemedyForm kRaiseVmemLimit{
    .kind = RemedyKind::kSmallerTile,
    .text = "raise the limit, if the chip has that much VMEM; a Pallas kernel can set its own vmem_limit_bytes",
    .code = {.any = "export LIBTPU_INIT_ARGS=\"$LIBTPU_INIT_ARGS --xla_tpu_scoped_vmem_limit_kib={kib}\""}};

inline constexpr RemedyForm kAlignLastDimensions{
    .kind = RemedyKind::kAlignShapes,
    .text = "make the last dimension of large tensors a multiple of 128, and the one before it of 8"};
inline constexpr RemedyForm kMoveSmallDimension{
    .kind = RemedyKind::kAlignShapes,
    .text =
        "keep dimension {axis} (size {size}) of {buffer} out of the tiled position: merge it into a neighbour, move it "
        "to the front, or use separate arrays"};
inline constexpr RemedyForm kAlignDimension{.kind = RemedyKind::kAlignShapes,
                                            .text =
                                                "make dimension {axis} (size {size}) of {buffer} a multiple of {tile}, "
                                                "or merge it with a neighbour so that the product is"};

inline constexpr RemedyForm kReleaseArrays{
    .kind = RemedyKind::kFreeReferences,
    .text =
        "release device arrays that are no longer needed: earlier states, a second copy of the weights after loading, "
        "results kept in lists",
    .code = {.jax = "sorted((a.nbytes, a.shape) for a in jax.live_arrays())[-10:]  # what is alive",
             .torch = "losses.append(loss.detach().cpu())  # not the device tensor; after the step's barrier"},
    .unless = kVllm};
inline constexpr RemedyForm kKeepHostCopies{
    .kind = RemedyKind::kFreeReferences,
    .text =
        "find the list or dict that keeps each step's device arrays, and keep only what you need of them: running "
        "totals, or host copies",
    .code = {.jax = "history.append(jax.device_get(metrics))", .torch = "total += loss.detach()"}};
inline constexpr RemedyForm kBoundHostGrowth{
    .kind = RemedyKind::kFreeReferences,
    .text = "find the list, cache or shuffle buffer that grows with every step, and bound it",
    .code = {.any =
                 "tracemalloc.start(); run_some_steps(); print(tracemalloc.take_snapshot().statistics('lineno')[:5])"}};
inline constexpr RemedyForm kRunLargestFirst{
    .kind = RemedyKind::kFreeReferences,
    .text = "run the largest program first, before other arrays are scattered over the memory"};

inline constexpr RemedyForm kReserveLessForCache{
    .kind = RemedyKind::kAllocatorSetting,
    .text = "reserve less for the KV cache: lower --gpu-memory-utilization by {amount|0.1 or so}",
    .needs = kVllm};
inline constexpr RemedyForm kUseMoreOfGpu{
    .kind = RemedyKind::kAllocatorSetting,
    .text = "let JAX use more than its default 75% of the GPU, and keep TensorFlow's input pipeline off it",
    .code = {.any = "unset XLA_PYTHON_CLIENT_MEM_FRACTION; export XLA_CLIENT_MEM_FRACTION=0.9  # old releases read "
                    "only the first"},
    .needs = kGpu | kJax,
    .unless = kVllm};

inline constexpr RemedyForm kOffloadFewer{
    .kind = RemedyKind::kOffload,
    .text = "offload fewer tensors: keep them in HBM by sharding them, or recompute them"};

}  // namespace xla_doctor::remedy
