"""Each named check uses Hugging Face's libraries as on NVIDIA GPUs, and compares with the CPU."""

import sys
import tempfile

import torch
import transformers as hf


def llama(folder):
    torch.manual_seed(0)
    config = hf.LlamaConfig(
        vocab_size=64,
        hidden_size=128,
        intermediate_size=2048,
        num_hidden_layers=8,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,
    )
    model = hf.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    return model


def generated(model, device):
    prompts = torch.tensor([[0, 0, 5, 9], [3, 1, 4, 1]], device=device)
    options = {"max_new_tokens": 5, "do_sample": False, "pad_token_id": 0}
    return model.generate(prompts, attention_mask=prompts != 0, **options).tolist()


def device_map_auto(folder):
    expected = generated(llama(folder), "cpu")
    model = hf.AutoModelForCausalLM.from_pretrained(folder, device_map="auto")
    assert generated(model, "cuda") == expected
    print("on", *sorted({str(weight.device) for weight in model.parameters()}))


def trainer_bf16(folder):
    torch.manual_seed(0)
    config = hf.GPT2Config(vocab_size=16, n_positions=8, n_embd=32, n_layer=1, n_head=2)
    model, ids, dtypes = hf.GPT2LMHeadModel(config), torch.arange(8), set()
    model.lm_head.register_forward_hook(lambda _m, _i, out: dtypes.add(out.dtype))
    args = hf.TrainingArguments(
        folder, bf16=True, max_steps=20, learning_rate=1e-2, save_steps=10, report_to="none"
    )
    data = [{"input_ids": ids, "labels": ids}] * 16
    trainer = hf.Trainer(model, args, train_dataset=data, eval_dataset=data)
    trainer.train()
    loss = trainer.evaluate()["eval_loss"]
    assert dtypes == {torch.bfloat16} and loss < 1 and args.device.type == "cuda"
    resumed = hf.Trainer(hf.GPT2LMHeadModel(config), args, train_dataset=data, eval_dataset=data)
    resumed.train(resume_from_checkpoint=f"{folder}/checkpoint-10")
    assert abs(resumed.evaluate()["eval_loss"] - loss) < 0.05


def safetensors(folder):
    from safetensors import safe_open
    from safetensors.torch import load_file, save_file

    weight, path = torch.randn(3, 4, device="cuda").bfloat16(), f"{folder}/weights.safetensors"
    save_file({"weight": weight}, path)
    for device in ("cuda", "cuda:0", 0, str(weight.device)):
        assert load_file(path, device=device)["weight"].equal(weight)
        with safe_open(path, framework="pt", device=device) as opened:
            assert opened.get_slice("weight")[1:].equal(weight[1:])


def diffusers(folder):
    import diffusers

    torch.manual_seed(0)
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(32, 32),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
    reference = diffusers.DDIMPipeline(unet, diffusers.DDIMScheduler())
    reference.save_pretrained(folder)

    def draw(pipeline, device="cpu"):
        generator = torch.Generator(device).manual_seed(1)
        return pipeline(generator=generator, num_inference_steps=2, output_type="np").images

    expected = draw(reference)
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder).to("cuda")
    assert pipeline.device.type == "cuda" and abs(draw(pipeline) - expected).max() < 1e-3
    assert (draw(pipeline, "cuda") == draw(pipeline, "cuda")).all()
    halved = diffusers.DiffusionPipeline.from_pretrained(folder, torch_dtype=torch.float16)
    assert 0 <= draw(halved.to("cuda")).mean() <= 1


def accelerate(folder):
    from accelerate import Accelerator, state

    state.AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = Accelerator()
    model = accelerator.prepare(torch.nn.Linear(2, 1))
    assert accelerator.device.type == "cuda" and next(model.parameters()).is_cuda
    ranks = accelerator.gather(torch.tensor([accelerator.process_index], device="cuda"))
    assert ranks.tolist() == list(range(accelerator.num_processes))
    # One string, or the other rank could write between its words.
    accelerator.print(f"{accelerator.distributed_type.value} {accelerator.state.backend}")
    accelerator.end_training()


for name in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as folder:
        globals()[name](folder)
    print("passed", name)
