"""Jobs of many ranks in a run without computing."""

import json

import pytest

from support import ROOT, forked, succeeded, uncuda, write
from uncuda._base import notes, settings
from uncuda._base.job import Job

RANKS = ROOT / "tests" / "ranks"
WAYS = (
    *("ddp", "ddp_with_unused", "zero_redundancy", "fsdp", "fully_shard", "tensor_parallel"),
    *("zero:1", "zero:2", "zero:3"),
)


def peaks(**options):
    output = succeeded(forked(None, RANKS / "peaks.py", *WAYS, **options))
    return dict(json.loads(line[6:]) for line in output.splitlines() if line.startswith("peaks "))


def test_peaks_equal_the_computed_ones_on_real_ranks_and_on_one_that_stands_in():
    computed = peaks(ranks=2)
    assert computed[0] != computed[1]
    assert peaks(ranks=2, UNCUDA_NO_COMPUTE=1) == computed
    assert peaks(UNCUDA_NO_COMPUTE=1, **Job(2, 1, 0).variables()) == {1: computed[1]}


def test_real_ranks_agree_on_what_moves_and_what_is_known(tmp_path):
    program = """
        import resource, torch, torch.distributed as dist, uncuda
        from uncuda._torch.values import is_unknown
        uncuda.activate(gpus=2, gpu="h100", no_compute=True)
        dist.init_process_group("nccl")
        rank = dist.get_rank()
        for device in ("cuda", "cpu"):
            huge = torch.empty(1 << 30, device=device)
            dist.all_reduce(huge)
            dist.all_gather_into_tensor(whole := huge.new_empty(1 << 31), huge)
            dist.recv(whole, 0) if rank else dist.send(whole, 1)
            assert is_unknown(huge) and is_unknown(whole)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1 << 20

        # Only the first rank can tell that this one is large.
        splits = [1 << 20, 1] if rank == 0 else [1, 1]
        uneven = torch.empty(sum(splits))
        dist.all_to_all_single(uneven, torch.ones_like(uneven), splits, splits)
        assert is_unknown(uneven)

        dist.all_reduce(count := torch.tensor([rank + 1.0]).cuda())
        assert count.item() == 3 and not is_unknown(count)
        dist.all_reduce(loss := huge.mean() if rank else torch.tensor(2.0))
        assert loss.item() == 3 and is_unknown(loss)
        dist.all_gather_object(names := [None, None], f"rank {rank}")
        assert names == ["rank 0", "rank 1"]
    """
    succeeded(forked(None, write(tmp_path / "agree.py", program), ranks=2))


@pytest.mark.parametrize("rank", [0, 1029])
def test_one_process_acts_as_though_every_rank_held_the_same(rank):
    variables = Job(2048, rank, 0).variables()
    assert succeeded(forked(None, RANKS / "one_of_many.py", UNCUDA_NO_COMPUTE=1, **variables))


def test_each_launcher_starts_one_worker(tmp_path):
    worker = """
        import os, sys
        print("worker", os.environ["RANK"], os.environ["LOCAL_RANK"], sys.argv[1:])
    """
    program = """
        import torch, uncuda
        uncuda.activate()
        from deepspeed.launcher import runner
        from torch.distributed import run

        def spawned(index):
            print("spawned", index, flush=True)

        run.main(["--nnodes=16", "--nproc-per-node=4", "worker.py", "elastic"])
        runner.main(["--num_nodes=8", "--num_gpus=8", "worker.py"])
        torch.multiprocessing.start_processes(spawned, nprocs=8, start_method="fork")
        run.main(["--no-python", "false"])
    """
    write(tmp_path / "worker.py", worker)
    variables = {"UNCUDA_NO_COMPUTE": 1, **Job(64, 13, 0).variables()}
    result = forked(None, write(tmp_path / "launch.py", program), cwd=tmp_path, **variables)
    started = [
        line for line in result.stdout.splitlines() if line.startswith(("worker", "spawned"))
    ]
    assert started == ["worker 13 1 ['elastic']", "worker 13 5 ['--local_rank=5']", "spawned 5"]
    assert result.returncode == 1 and "asked for 1 rank(s), but --ranks" in result.stderr


@pytest.mark.parametrize(
    ("call", "variables", "advice"),
    [
        ("torch.multiprocessing.spawn(print, nprocs=100_000)", {}, "--ranks 100000"),
        (
            "torch.distributed.init_process_group(rank=0, world_size=8)",
            Job(64, 0, 0).variables(),
            "--ranks 8",
        ),
    ],
)
def test_a_job_that_cannot_start_says_what_to_type(call, variables, advice, tmp_path):
    program = write(tmp_path / "job.py", f"import torch, uncuda; uncuda.activate(); {call}")
    result = forked(None, program, UNCUDA_NO_COMPUTE=1, **variables)
    assert result.returncode and advice in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ranks 8", "--ranks needs --no-compute"),
        ("--no-compute --rank 1", "--rank needs --ranks"),
        ("--no-compute --ranks 8 --rank 8", "from 0 to 7"),
        ("--no-compute --ranks 99999999999", "goes up to"),
    ],
)
def test_bad_ranks_are_refused(flags, message):
    result = uncuda("run", *flags.split(), "-c", "pass")
    assert result.returncode == 2 and message in result.stderr


def test_the_program_gets_torchruns_variables():
    names = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "UNCUDA_GPUS"]
    result = uncuda("run", "--no-compute", "--ranks", 12, "--rank", 7, "printenv", *names)
    assert succeeded(result).split() == ["7", "12", "1", "6", "1", "6"]


@pytest.mark.parametrize("waits_at_barrier", [False, True])
def test_ranks_end_together_when_the_last_is_steady(waits_at_barrier, tmp_path):
    program = f"""
        import itertools, torch, torch.distributed as dist, uncuda
        uncuda.activate(gpus=2, no_compute=True)
        dist.init_process_group("nccl")
        rank, kept = dist.get_rank(), []
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(300, 300).cuda())
        optimizer = torch.optim.SGD(model.parameters())
        batch = torch.ones(4, 300).cuda()
        try:
            for step in itertools.count(1):
                if rank == 1 and step <= 5:
                    kept.append(torch.empty(1 << 20).cuda())
                model(batch).sum().backward()
                optimizer.step()
                if {waits_at_barrier}:
                    rank or model.module(batch)
                    dist.barrier()
        finally:
            dist.barrier()
    """
    variables = {settings.STEPS: "steady", settings.REPORT_FOLDER: tmp_path}
    succeeded(forked(None, write(tmp_path / "late.py", program), ranks=2, **variables))
    steps = [note["steps"] for note in notes.read(tmp_path) if note["kind"] == "ended"]
    # The second rank's peak varies until step 5, and is then watched for 30 more.
    assert steps == [35, 35]


def test_a_stage_that_waits_for_its_input_ends_with_the_one_before(tmp_path):
    program = """
        import torch, torch.distributed as dist, uncuda
        uncuda.activate(gpus=2, no_compute=True)
        dist.init_process_group("nccl")
        stage, batch = torch.nn.Linear(300, 300).cuda(), torch.ones(4, 300).cuda()
        optimizer = torch.optim.SGD(stage.parameters())
        while True:
            if dist.get_rank() == 1:
                dist.recv(batch, 0)
            (output := stage(batch)).sum().backward()
            if dist.get_rank() == 0:
                dist.send(output.detach(), 1)
            optimizer.step()
    """
    variables = {settings.STEPS: 3, settings.REPORT_FOLDER: tmp_path}
    succeeded(forked(None, write(tmp_path / "stages.py", program), ranks=2, **variables))
    assert [note["steps"] for note in notes.read(tmp_path) if note["kind"] == "ended"] == [3, 3]
