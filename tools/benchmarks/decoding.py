"""Decodes with CUDA graphs as its input says, "generate N", and prints ms for 64 tokens."""

import statistics
import sys
import time

import torch
import transformers

TOKENS = 64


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

    def generate_ms() -> float:
        start = time.perf_counter()
        model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            do_sample=False,
            pad_token_id=0,
            cache_implementation="static",
            compile_config=transformers.CompileConfig(mode="reduce-overhead"),
        )
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    for line in sys.stdin:
        count = int(line.split()[1])
        print(statistics.median(generate_ms() for _ in range(count)), flush=True)


main()
