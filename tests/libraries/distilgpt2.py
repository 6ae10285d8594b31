"""Prints the tokens that pretrained distilgpt2 generates, then fine-tunes it if on the GPU."""

import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

folder, device = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(device)
prompt = tokenizer("The wrong hardware is", return_tensors="pt").to(device)
print(model.generate(**prompt, max_new_tokens=24, do_sample=False).tolist())

if device == "cuda":
    ids = tokenizer(
        "Seven green teapots sing in the harbour.", return_tensors="pt"
    ).input_ids.cuda()
    before = model(ids, labels=ids).loss.item()
    with tempfile.TemporaryDirectory() as output:
        args = TrainingArguments(
            output, fp16=True, max_steps=6, learning_rate=3e-4, save_strategy="no", report_to="none"
        )
        example = {"input_ids": ids[0].cpu(), "labels": ids[0].cpu()}
        Trainer(model, args, train_dataset=[example]).train()
    after = model.eval()(ids, labels=ids).loss.item()
    assert after < 0.7 * before, (before, after)
