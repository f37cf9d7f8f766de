"""`OnnxModel` beside ONNX Runtime alone, on Xenova/all-MiniLM-L6-v2's ONNX file."""

import argparse
import asyncio
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

import asyncgraph as ag
from asyncgraph.backends.onnx import engine
from benchmarks.cases import CASES, check_close
from benchmarks.processes import EXPORTER
from benchmarks.rounds import ROUNDS, SECONDS_PER_TURN, call_times, ratio, take_turns
from benchmarks.tables import duration, header, row, verdict

GOAL = 1.1
DOWNLOAD = """
from huggingface_hub import hf_hub_download
print(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
"""


def downloaded():
    command = [EXPORTER, "-c", DOWNLOAD]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def embedding(states, mask):
    """What the SavedModel does after the encoder."""
    total = (states * np.float32(mask)[:, :, None]).sum(1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


async def median_time(call):
    return np.median(await call_times(call, SECONDS_PER_TURN))


async def times_of(model, alone, feeds):
    async def theirs():
        return alone.run(None, feeds)

    return await take_turns(
        {"ours": lambda: model.run(feeds), "theirs": theirs}, median_time, ROUNDS
    )


async def onnx_models(cache):
    path, export, all_met = downloaded(), CASES["minilm_1x12"].export(cache), True
    alone = engine.library().InferenceSession(path, providers=[engine.CPU_PROVIDER])
    header("ONNX file", "ONNX Runtime", "asyncgraph", "Time", "Goal")
    async with ag.OnnxModel(path) as model, ag.SavedModel(export.saved_model) as saved:
        for case in (each for each in CASES.values() if each.model == "minilm"):
            inputs = case.inputs(export)
            feeds = {key: np.int64(value) for key, value in inputs.items()}
            feeds["token_type_ids"] = np.zeros_like(feeds["input_ids"])
            states = (await model.run(feeds))["last_hidden_state"]
            expected = (await saved.run(inputs))["embedding"]
            check_close(embedding(states, feeds["attention_mask"]), expected, 1e-4, case.title)
            times = await times_of(model, alone, feeds)
            over = ratio(times["ours"], times["theirs"])
            all_met &= over <= GOAL
            medians = (duration(statistics.median(times[way])) for way in ("theirs", "ours"))
            row(case.title, *medians, f"{over:.2f}x", verdict(f"at most {GOAL}x", over <= GOAL))
    return all_met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="the folder for the exported SavedModel")
    sys.exit(0 if asyncio.run(onnx_models(parser.parse_args().cache)) else 1)
