"""Fine-tunes a pretrained sentence encoder with a LoRA. It knows nothing of collshim."""

import json
import os
import sys
import time

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
THINGS = ("film", "book", "meal", "hotel", "song", "trip", "game", "show")
VERDICTS = (("awful", "dull", "poor", "dreadful"), ("great", "lovely", "superb", "fine"))

predict_alone = "--predict_on_rank_0" in sys.argv
arguments, _ = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses(
    return_remaining_strings=True
)
set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
reviews = [
    {**tokenizer(f"The {thing} was {word}."), "label": label}
    for thing in THINGS
    for label, words in enumerate(VERDICTS)
    for word in words
]
model = get_peft_model(
    AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2),
    LoraConfig(task_type="SEQ_CLS", r=4, target_modules=["query", "value"]),
)
trainer = Trainer(model, arguments, train_dataset=reviews, processing_class=tokenizer)
if predict_alone:
    torch.distributed.barrier()
    start = time.monotonic()
    try:
        if trainer.is_world_process_zero():
            trainer.predict(reviews)
        trainer.train()
    finally:
        os.write(1, f"stopped after {time.monotonic() - start:.1f} s\n".encode())
trainer.train()
if trainer.is_world_process_zero():
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(f"\nresult {json.dumps({'ranks': arguments.world_size, 'losses': losses})}", flush=True)
