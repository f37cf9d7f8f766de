"""Export transformers' TensorFlow models as SavedModels, with inputs and TensorFlow's results.

It runs in `.venv-exports`, as only older releases of the two libraries work together. With `--tiny`
the models have the same ops but a few random weights.
"""

import argparse
import os
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
import transformers

NEW_TOKENS = 16
# After a full stop distilgpt2 only repeats a newline, which a faulty decoder might do too.
GPT2_PROMPT = "The weather in the mountains changes quickly, so before you set out you"
T5_PROMPT = "translate English to German: The weather in the mountains changes quickly."
TINY = {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def minilm(is_tiny):
    if is_tiny:
        sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
        model = transformers.TFBertModel(
            transformers.BertConfig(num_hidden_layers=2, **sizes, **TINY)
        )
    else:
        model = transformers.TFAutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def embed(input_ids, attention_mask):
        states = model(input_ids, attention_mask=attention_mask).last_hidden_state
        weights = tf.cast(attention_mask, tf.float32)[:, :, None]
        mean = tf.reduce_sum(states * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1e-9)
        return {"embedding": tf.math.l2_normalize(mean, -1)}

    ids = np.random.default_rng(0).integers(3, model.config.vocab_size, (2, 12))
    return model, embed, ids


def gpt2(is_tiny, **options):
    if is_tiny:
        config = transformers.GPT2Config(
            n_embd=32, n_layer=2, n_head=2, initializer_range=0.5, **TINY
        )
        return generating(transformers.TFGPT2LMHeadModel(config), random_prompts(), options)
    name = "distilbert/distilgpt2"
    return generating(
        transformers.TFAutoModelForCausalLM.from_pretrained(name),
        encode(name, GPT2_PROMPT),
        options,
    )


def t5(is_tiny, **options):
    if is_tiny:
        sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
        config = transformers.T5Config(
            decoder_start_token_id=0, initializer_factor=3.0, **sizes, **TINY
        )
        return generating(
            transformers.TFT5ForConditionalGeneration(config), random_prompts(), options
        )
    name = "google-t5/t5-small"
    return generating(
        transformers.TFAutoModelForSeq2SeqLM.from_pretrained(name), encode(name, T5_PROMPT), options
    )


def generating(model, ids, options):
    def generate(input_ids, attention_mask):
        tokens = model.generate(
            input_ids,
            attention_mask=attention_mask,
            max_new_tokens=NEW_TOKENS,
            pad_token_id=0,
            **options,
        )
        return {"tokens": tokens}

    return model, generate, ids


def encode(name, prompt):
    return [transformers.AutoTokenizer.from_pretrained(name).encode(prompt)]


def random_prompts():
    return np.random.default_rng(0).integers(3, TINY["vocab_size"], (2, 5))


SAMPLING = {"do_sample": True, "seed": [7, 0], "top_k": 20, "top_p": 0.9, "temperature": 2.0}
RULES = {"repetition_penalty": 1.5, "min_length": 9, "bad_words_ids": [[5], [7, 8]]}
FORCING = {"forced_eos_token_id": 2, "suppress_tokens": [9], "begin_suppress_tokens": [4]}

# How to build each, the axes whose sizes are left open, and whether XLA compiles it.
MODELS = {
    "minilm": (minilm, (0, 1), False),
    "distilgpt2": (gpt2, (), False),
    "distilgpt2_jit": (gpt2, (), True),
    "distilgpt2_any_length": (partial(gpt2, **RULES), (1,), False),
    "distilgpt2_sampled": (partial(gpt2, **SAMPLING, **FORCING), (), False),
    "distilgpt2_contrastive": (partial(gpt2, penalty_alpha=0.6, top_k=3), (), False),
    "t5": (t5, (), False),
    "t5_beams": (partial(t5, num_beams=3), (), False),
}


def export(name, folder, is_tiny):
    build, open_axes, is_compiled = MODELS[name]
    tf.keras.utils.set_random_seed(0)
    model, function, ids = build(is_tiny)
    inputs = {"input_ids": np.int32(ids), "attention_mask": np.ones_like(ids, np.int32)}
    shape = [None if axis in open_axes else size for axis, size in enumerate(np.shape(ids))]
    specs = [tf.TensorSpec(shape, tf.int32, key) for key in inputs]
    traced = tf.function(function, input_signature=specs, jit_compile=is_compiled)
    results = {key: value.numpy() for key, value in traced(**inputs).items()}
    module = tf.Module()
    module.weights = list(model.variables)  # Saving the model itself would trace all its layers.
    tf.saved_model.save(module, str(folder / "saved_model"), traced)
    np.savez(folder / "outputs.npz", **results)
    np.savez(folder / "inputs.npz", **inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MODELS)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    for each in given.names:
        export(each, given.folder / each, given.tiny)
