"""Turn a Llama-style safetensors checkpoint into a 4-bit GGUF file, without torch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, in which checkpoints are stored)
import numpy as np
from safetensors import safe_open

from archetypes.errors import InputError
from archetypes.files.data_files import read_json
from archetypes.models.hub import progress_bar
from archetypes.models.q4k import BLOCK, quantize_q4k

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
# llama.cpp knows a pre-tokenizer by name. These are told apart by the steps in tokenizer.json.
_PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    ("Digits", "ByteLevel"): "smollm",
    ("Split", "ByteLevel"): "smaug-bpe",
}


def check_convertible(folder: Path) -> None:
    """Raise `InputError` unless the folder's JSON files describe a model that we can convert."""
    config = read_json(folder / "config.json")
    plain = not any(config.get(key) for key in ("rope_scaling", "quantization_config"))
    steps = _pre_tokenizer_steps(read_json(folder / "tokenizer.json"))
    if config.get("model_type") not in _ARCHITECTURES or not plain or steps not in _PRE_TOKENIZERS:
        raise InputError(
            f"cannot convert this {config.get('model_type')!r} checkpoint: only SmolLM2, SmolLM3 "
            "and models built like them are converted; name a GGUF repository or a .gguf file"
        )


def convert(folder: Path, target: Path) -> None:
    """Write the checkpoint in `folder` to `target`."""
    config = read_json(folder / "config.json")
    architecture = _ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _add_dimensions(writer, config)
    _add_tokenizer(writer, folder, config)
    for source_name, weights in _tensors(folder):
        name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise InputError(f"cannot convert {folder}: llama.cpp has no tensor {source_name!r}")
        if ".attn_q." in name:
            weights = _interleave_rope(weights, config["num_attention_heads"])
        elif ".attn_k." in name:
            weights = _interleave_rope(weights, config["num_key_value_heads"])
        kind = _storage_type(name, weights)
        writer.add_tensor(name, _quantize(weights, kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_S)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[_pre_tokenizer_steps(tokenizer)])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _pre_tokenizer_steps(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return tuple(step["type"] for step in steps)


def _tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Shows how far the caller has got with them."""
    shards = sorted(folder.glob("*.safetensors"))
    with progress_bar() as bar:
        whole = bar.add_task("", total=sum(shard.stat().st_size for shard in shards))
        for shard in shards:
            with safe_open(shard, framework="numpy") as tensors:
                for name in tensors.keys():  # noqa: SIM118  (not a dict)
                    yield name, (weights := tensors.get_tensor(name))
                    bar.advance(whole, weights.nbytes)


def _interleave_rope(weights: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates the two halves of a head, and llama.cpp rotates adjacent pairs."""
    halves = weights.reshape(heads, 2, -1, *weights.shape[1:])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _storage_type(name: str, weights: np.ndarray) -> gguf.GGMLQuantizationType:
    if weights.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    if name in ("token_embd.weight", "output.weight"):
        return gguf.GGMLQuantizationType.Q8_0  # rounding here lands directly on the logits
    if weights.shape[1] % BLOCK:
        return gguf.GGMLQuantizationType.Q4_0
    return gguf.GGMLQuantizationType.Q4_K


def _quantize(weights: np.ndarray, kind: gguf.GGMLQuantizationType) -> np.ndarray:
    is_q4k = kind == gguf.GGMLQuantizationType.Q4_K
    quantize = quantize_q4k if is_q4k else partial(gguf.quantize, qtype=kind)
    # In slices that fit the CPU's cache; the whole embedding table would be a gigabyte as float32.
    slices = np.array_split(weights, weights.size // 2**17 + 1)
    return np.concatenate([quantize(rows.astype(np.float32)) for rows in slices])
