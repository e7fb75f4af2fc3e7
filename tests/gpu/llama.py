"""llama.py training PEAK_FILE [leak] | generation dynamic|static | batching eager|graphs LOG"""

import sys
import threading
import time
from pathlib import Path

import torch
from job_loop import obey
from transformers import ContinuousBatchingConfig, GenerationConfig, LlamaConfig, LlamaForCausalLM

LAYERS, WORDS = 6, 32000


def llama():
    config = LlamaConfig(
        vocab_size=WORDS,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=LAYERS,
        num_attention_heads=8,
        num_key_value_heads=4,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config).bfloat16()


def training(peak_file, leak=None):
    """Writes PyTorch's own peak of a step to the file."""
    model = llama()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.0)
    tokens = torch.randint(0, WORDS, (8, 1024), device="cuda")
    kept = []

    def step():
        output = model(tokens, labels=tokens)
        if leak and len(kept) < 2000:
            kept.append(output.logits[0, :64].detach().clone())  # the leak
        output.loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return bool(output.loss.isfinite())

    for _ in range(3):
        torch.cuda.reset_peak_memory_stats()
        step()
    Path(peak_file).write_text(str(torch.cuda.max_memory_allocated()))
    return step


def generation(cache):
    """A static cache makes Transformers compile the decoding step into CUDA graphs."""
    model = llama().eval()
    prompt = torch.randint(0, WORDS, (2, 256), device="cuda")
    options = {"min_new_tokens": 8, "max_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
    if cache == "static":
        options["cache_implementation"] = cache

    def step():
        return model.generate(prompt, **options).shape == (2, 264)

    for _ in range(3):
        step()
    return step


def batching(mode, log):
    """Continuous batching. The log gets the time, requests and tokens of each of its batches."""
    settings = ContinuousBatchingConfig(
        num_blocks=64, max_batch_tokens=512, use_cuda_graph=mode == "graphs"
    )
    model = llama().eval()
    manager = model.init_continuous_batching(GenerationConfig(do_sample=False), settings)
    manager.start()
    threading.Thread(target=lambda: (threading.main_thread().join(), manager.stop())).start()

    def step():
        for length in (400, 300, 100):
            prompt = torch.randint(3, WORDS, (length,)).tolist()
            manager.add_request(prompt, max_new_tokens=length // 40 + 2, eos_token_id=-1)
        results = [manager.get_result(timeout=120) for _ in range(3)]
        time.sleep(0.03)  # no requests
        return all(result and not result.error for result in results)

    def schedule_and_log(*arguments):
        batch = schedule(*arguments)
        with Path(log).open("a") as file:
            print(time.time_ns(), len(batch[0]), batch[2], file=file)
        return batch

    for _ in range(5):
        step()
    schedule = manager.batch_processor.scheduler.schedule_batch
    manager.batch_processor.scheduler.schedule_batch = schedule_and_log
    return step


if __name__ == "__main__":
    obey(globals()[sys.argv[1]](*sys.argv[2:]))
