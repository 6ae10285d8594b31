"""Fine-tune an 8B Llama with LoRA, on made-up tokens. It downloads nothing.

uncuda run --no-compute --gpu rtx4090 --report fit.html examples/finetune.py
"""

import argparse

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=1)
parser.add_argument("--tokens", type=int, default=2048)
args = parser.parse_args()

config = LlamaConfig(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
    use_cache=False,
)
model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).cuda()
model.gradient_checkpointing_enable()
model = get_peft_model(model, LoraConfig(r=32, target_modules="all-linear", task_type="CAUSAL_LM"))

texts = torch.randint(config.vocab_size, (1000, args.tokens))
trainer = Trainer(
    model,
    TrainingArguments("llama-lora", per_device_train_batch_size=args.batch_size, bf16=True),
    train_dataset=[{"input_ids": tokens, "labels": tokens} for tokens in texts],
)
trainer.train()
trainer.save_model()
