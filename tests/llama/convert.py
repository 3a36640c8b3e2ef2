"""Converts a small Llama-architecture model with a SmolLM tokenizer to GGUF, for llama-check.

Usage: convert.py REPOSITORY OUTPUT. llama.cpp's own converter would need PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

repository, output = sys.argv[1], Path(sys.argv[2])
wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
source = Path(snapshot_download(repository, local_dir=output.parent / "source", allow_patterns=wanted))
config = json.loads((source / "config.json").read_text())
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(output, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(heads)
writer.add_head_count_kv(kv_heads)
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokenizer = json.loads((source / "tokenizer.json").read_text())
tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in sorted(safetensors.deserialize((source / "model.safetensors").read_bytes())):
    # A bfloat16, which numpy lacks, is the upper half of a float32.
    assert tensor["dtype"] == "BF16"
    weights = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
    # llama.cpp rotates neighbouring rows together, where these weights pair the halves of a head.
    count = {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2])
    if count:
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    stored = weights.astype(np.float16) if weights.ndim == 2 else weights
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
