"""Decodes with CUDA graphs as its input says, "generate N", and prints ms a token."""

import statistics
import sys
import time
from itertools import pairwise

import torch
import transformers

# Few, so that the tools take short turns.
TOKENS = 16


def main() -> None:
    shape = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=2,
        num_attention_heads=16,
        num_key_value_heads=4,
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(shape).bfloat16().eval()
        prompt = torch.randint(3, shape.vocab_size, (1, 128))

    def time_tokens() -> list[float]:
        moments = []

        def note_token(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            moments.append(time.perf_counter())
            return scores

        model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            do_sample=False,
            pad_token_id=0,
            logits_processor=transformers.LogitsProcessorList([note_token]),
            cache_implementation="static",
            compile_config=transformers.CompileConfig(mode="reduce-overhead"),
        )
        torch.cuda.synchronize()
        return [end - start for start, end in pairwise(moments)]

    for line in sys.stdin:
        count = int(line.split()[1])
        seconds = [each for _ in range(count) for each in time_tokens()]
        print(1e3 * statistics.median(seconds), flush=True)


main()
