#pragma once

#include "diagnosis/remedies/form.h"

// Options that keep the transformers library on paths that suit PyTorch/XLA.
namespace xla_doctor::remedy {

inline constexpr RemedyForm kUnfuseOptimizer{
    .kind = RemedyKind::kSetOption,
    .text =
        "leave fused=True out, since XLA fuses the update anyway; transformers' Trainer sets it unless told otherwise",
    .code = {.any = "TrainingArguments(output_dir, optim='adamw_torch')"}};
inline constexpr RemedyForm kUseEagerAttention{
    .kind = RemedyKind::kSetOption,
    .text = "load the model with eager attention: the default looks at each mask to see whether it can be left out",
    .code = {.any = "AutoModel.from_pretrained(name, attn_implementation='eager')  # or your model's class"}};
inline constexpr RemedyForm kPassAttentionMask{
    .kind = RemedyKind::kSetOption,
    .text = "pass an attention mask: without one, the model searches each batch for padding, only to warn of it",
    .code = {.any = "model(input_ids, attention_mask=input_ids != model.config.pad_token_id)"}};
inline constexpr RemedyForm kMatchImageSize{
    .kind = RemedyKind::kSetOption,
    .text =
        "make the images' size and the configuration's image_size the same: at any other size, the model resizes its "
        "position embeddings in every pass"};
inline constexpr RemedyForm kPadInCollator{
    .kind = RemedyKind::kFixedShapes,
    .text = "pad every batch to one length; the Trainer's collator pads each to its own longest row",
    .code = {.any = "DataCollatorWithPadding(tokenizer, padding='max_length', max_length=max_length)  # as the "
                    "Trainer's data_collator; truncate when tokenising"},
    .needs = kTrainer,
    .rewritten_in = kTorchXla};
inline constexpr RemedyForm kDecodeIntoBuffer{
    .kind = RemedyKind::kFixedShapes,
    .text =
        "generate lengthens its tokens, mask and cache each time, and a static cache does not stop that: write a loop "
        "that puts each token into a buffer of fixed width, with a barrier after each (`xla-doctor explain "
        "recompilation` has one)",
    .needs = kDecoding};
inline constexpr RemedyForm kDecodeWithoutChecks{.kind = RemedyKind::kReplaceOp,
                                                 .text =
                                                     "generate does that to decide when to stop: decode in a loop of "
                                                     "your own, as `xla-doctor explain recompilation` shows"};

}  // namespace xla_doctor::remedy
