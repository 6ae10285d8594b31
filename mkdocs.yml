site_name: uncuda
site_dir: build/site
# So that the pages can be opened from the disk, with no server.
use_directory_urls: false

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  # The theme would fetch it from another site. It brings its fonts and other scripts with it.
  highlightjs: false
extra_css: [site.css]

nav:
  - Home: index.md
  - tutorial.md
  - troubleshooting.md
  - Guides:
      - guides/install.md
      - guides/run-a-repository.md
      - guides/size-a-model.md
      - guides/test-in-ci.md
      - guides/debug-a-kernel.md
      - guides/ascend.md
      - guides/mac.md
      - guides/windows.md
  - "Reference: basics":
      - reference/glossary.md
      - reference/commands.md
      - reference/api.md
      - reference/platforms.md
      - reference/compiling.md
      - reference/performance.md
  - "Reference: devices":
      - reference/backends.md
      - reference/virtual-gpu.md
      - reference/gpus.md
      - reference/memory.md
      - reference/ascend.md
      - reference/apple.md
  - "Reference: PyTorch and libraries":
      - reference/translation.md
      - torch.cuda, name by name: reference/compatibility.md
      - reference/operators.md
      - reference/attention.md
      - reference/distributed.md
      - reference/libraries.md
      - reference/packages.md
      - reference/flash-attn.md
      - reference/vllm.md
  - "Reference: sizing":
      - reference/no-compute.md
      - reference/no-compute-files.md
      - reference/reports.md
      - reference/accuracy.md
  - "Reference: checking code":
      - reference/check.md
      - reference/port.md
      - reference/strict.md
      - reference/sanitize.md
  - "Reference: kernels":
      - reference/kernels.md
      - reference/extensions.md
      - reference/building.md
      - reference/runtime.md
      - reference/cooperation.md
      - reference/ptx.md
      - reference/cccl.md
      - reference/cuda-libraries.md
      - reference/cuda-programs.md
      - reference/triton.md
      - reference/cupy.md
  - "Reference: the doctor":
      - reference/doctor.md
      - reference/doctor-devices.md
      - reference/doctor-full.md
      - reference/cards.md
      - reference/cublas.md
      - reference/mpi.md
      - reference/error-codes.md
  - "Reference: tasks":
      - reference/tasks.md
      - reference/tasks-chip.md
      - reference/tasks-host.md
  - How it works:
      - how-it-works/overview.md
      - how-it-works/redirect.md
      - how-it-works/virtual-gpu.md
      - how-it-works/kernels.md
      - how-it-works/checks.md
      - how-it-works/doctor.md
      - how-it-works/tasks.md
