"""The table of causes: what each means, how to be sure of it, and what cures it."""

from __future__ import annotations

from typing import NamedTuple


class Cause(NamedTuple):
    """The words for one cause. `pinned` says whether installing another toolkit is a cure."""

    summary: str
    check: str
    fixes: tuple[str, ...]
    pinned: bool = False


_RUN = "A Numba program needs no new install: numgpu run script.py"
# Where the log gives enough for a pin, the pin takes the place of this fix.
ASK_FOR_PIN = "For the newest toolkit that fits, run on the GPU's machine: numgpu pin"
_GPU = "nvidia-smi --query-gpu=name,compute_cap --format=csv"
_PREBUILT = (
    "PyTorch, JAX and CuPy wheels bring or expect their own CUDA: install their build for that release."
)

CAUSES = {
    "ptx-too-new": Cause(
        "The CUDA toolkit is newer than the driver, which cannot read the PTX that it writes.",
        'The driver is the one that refused if the "CUDA Version" in nvidia-smi is older than the toolkit.',
        (_RUN, ASK_FOR_PIN, "Or have the administrator update the driver."),
        pinned=True,
    ),
    "nvjitlink-too-old": Cause(
        "The nvJitLink library that was loaded is older than the compiler or library that calls it.",
        "numgpu doctor shows which nvJitLink and libnvvm Python loads; nvJitLink must be no older.",
        (
            "Update it: pip install --upgrade nvidia-nvjitlink (CUDA 13) or nvidia-nvjitlink-cu12 (CUDA 12), "
            "or conda update libnvjitlink",
            "If an older one shadows it, unload that CUDA module or take its folder out of LD_LIBRARY_PATH.",
            _RUN,
        ),
    ),
    "compiler-too-old": Cause(
        "The nvcc or ptxas that was run, usually the first on PATH, is too old for this code.",
        "which -a nvcc ptxas lists the compilers on PATH, and ptxas --version gives the first one's release.",
        (
            "Put a newer toolkit's bin folder first on PATH, for instance by loading a newer CUDA module.",
            "Or install one beside the program: conda install -c conda-forge cuda-nvcc",
        ),
    ),
    "gpu-too-new": Cause(
        "The GPU is newer than the toolkit or package that compiled the code. A downgrade will not help.",
        f"It is this if the GPU is recent (sm_75 or later): {_GPU}",
        (ASK_FOR_PIN, _PREBUILT, _RUN),
        pinned=True,
    ),
    "gpu-dropped": Cause(
        "The toolkit or package no longer compiles for a GPU this old.",
        f"It is this if the GPU is before sm_75 with CUDA 13, or before sm_50 with CUDA 12: {_GPU}",
        (
            "If a build script names an architecture that you do not have, take it out of the script's list.",
            ASK_FOR_PIN,
            _PREBUILT,
        ),
        pinned=True,
    ),
    "no-kernel-image": Cause(
        "The program holds no code for this GPU. Mostly its toolkit is too old for the GPU, or it was built "
        "for other GPUs.",
        f"Compare the GPU ({_GPU}) with what the code was built for: cuobjdump --list-elf LIBRARY, or "
        "torch.cuda.get_arch_list().",
        (
            "Run numgpu doctor on the GPU's machine first: a downgrade is seldom the cure.",
            "Install a build for this GPU, or rebuild for it (nvcc -arch=native, TORCH_CUDA_ARCH_LIST).",
            "Delete kernel caches that were filled on another kind of GPU.",
        ),
    ),
    "numba-toolkit-mismatch": Cause(
        "This Numba does not work with the CUDA toolkit that it found.",
        "numgpu doctor shows the Numba version and the libnvvm that it loads.",
        (
            "Update Numba: pip install --upgrade numba. With CUDA 12 or 13, add numba-cuda.",
            "If the toolkit is the old one, or not the one you meant, activate the environment and check "
            "CUDA_HOME.",
            ASK_FOR_PIN,
        ),
        pinned=True,
    ),
    "toolkit-missing": Cause(
        "A part of the CUDA toolkit is not installed, or is not where the program looks. The driver does not "
        "include it.",
        "numgpu doctor shows which of the toolkit's libraries Python finds.",
        (
            "If it is installed, activate its environment, load its module, or set CUDA_HOME. JAX and "
            "TensorFlow read XLA_FLAGS=--xla_gpu_cuda_data_dir=FOLDER instead.",
            "A name such as libnvrtc.so.12 asks for that major release and no other.",
            ASK_FOR_PIN,
        ),
        pinned=True,
    ),
    "driver-too-old": Cause(
        "The driver is older than the CUDA release that the program was built with.",
        'It is this if nvidia-smi works, and its "CUDA Version" is older than the program\'s.',
        (ASK_FOR_PIN, _PREBUILT, "Or have the administrator update the driver."),
        pinned=True,
    ),
    "driver-missing": Cause(
        "The process sees no NVIDIA driver. Neither pip nor conda can install one.",
        "It is this if nvidia-smi fails or is missing in the same shell, job or container.",
        (
            "On a cluster, run on a GPU node, not on the login node: srun --gpus=1 ...",
            "In a container, pass the GPU in: docker run --gpus all, or apptainer exec --nv",
            "Otherwise install the NVIDIA driver. Under WSL2, install it in Windows and not in Linux.",
        ),
    ),
    "forward-compat": Cause(
        "A forward-compatibility libcuda (cuda-compat) was loaded, on a GPU that does not support it.",
        "ldconfig -p | grep libcuda, and LD_LIBRARY_PATH, show whether a compat folder comes first.",
        (
            "Take the compat folder, such as /usr/local/cuda/compat, off the library path, or remove the "
            "cuda-compat package.",
            "In a container, choose an image whose CUDA is no newer than the one that nvidia-smi shows.",
            "If the driver was updated since the machine started, reboot.",
        ),
    ),
    "driver-mismatch": Cause(
        "The driver's libraries and its kernel module are of different versions, mostly after an update.",
        "Compare cat /proc/driver/nvidia/version with the number that ends the file name of libcuda.so.",
        (
            "Reboot, or report the node to the administrator and use another.",
            "In a container, remove any libcuda or cuda-compat that the image brings.",
        ),
    ),
    "fabric-manager": Cause(
        "The GPUs are joined by NVSwitch, and the Fabric Manager service is down or does not match the "
        "driver.",
        "systemctl status nvidia-fabricmanager",
        (
            "The administrator installs the Fabric Manager of exactly the driver's version, then runs: "
            "systemctl enable --now nvidia-fabricmanager",
            "Meanwhile, use another node.",
        ),
    ),
    "stub-driver": Cause(
        "The toolkit's stub libcuda, which is meant only for linking, was loaded in place of the driver.",
        "numgpu doctor shows which libcuda is loaded; a stub lies in a folder named stubs.",
        (
            "Take every folder that ends in /stubs out of LD_LIBRARY_PATH.",
            "If the driver is then not found, the machine or container has none: run on a GPU node.",
        ),
    ),
    "no-device": Cause(
        "The driver is there, but the process may see no GPU.",
        "Run nvidia-smi -L and echo $CUDA_VISIBLE_DEVICES in the same job.",
        (
            "Unset CUDA_VISIBLE_DEVICES if it is empty, or names a GPU that the job does not have.",
            "Ask Slurm for a GPU (srun --gpus=1), or give the container one (docker run --gpus all).",
        ),
    ),
    "fork-after-init": Cause(
        "The process was forked after CUDA had been started, and a forked child cannot use it.",
        "It is this if the error comes from a multiprocessing or DataLoader worker, and not from the parent.",
        (
            'Start workers afresh: multiprocessing.get_context("spawn")',
            "Or leave the GPU alone until after the fork; cuda.is_available() already starts CUDA.",
        ),
    ),
    "conda-virtual-cuda": Cause(
        "conda sees no driver on this machine, or an older one than the package asks for.",
        "conda info lists the driver's CUDA level as the virtual package __cuda.",
        (
            'On a login node or in a container build, state the "CUDA Version" that nvidia-smi shows on the '
            "GPU nodes: CONDA_OVERRIDE_CUDA=X.Y conda install ...",
            "Where the driver really is older, ask for a build of the package for that CUDA level.",
        ),
    ),
    "numpy-too-new": Cause(
        "NumPy is newer than Numba, or another package that uses it, can work with.",
        "pip list shows the versions of numpy, numba and numba-cuda.",
        ("Or update the package named last in the traceback, such as: pip install --upgrade numba",),
    ),
    "out-of-memory": Cause(
        "The GPU's memory is full. This is no version problem.",
        "nvidia-smi shows which processes hold the memory.",
        (
            "Use fewer particles or smaller batches, float32, or more GPUs.",
            "Make sure that each MPI rank takes its own GPU, and that no other process fills this one.",
            "Free what a pool holds back: cupy.get_default_memory_pool().free_all_blocks(), "
            "torch.cuda.empty_cache(), or XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX.",
        ),
    ),
    "launch-resources": Cause(
        "A block needs more registers or shared memory than the GPU has. This is no version problem.",
        "Registers per thread times threads per block must not pass 65,536.",
        (
            "Launch with fewer threads per block, such as 128 or 256, and more blocks.",
            "Or cap the registers, as in @cuda.jit(max_registers=64), or use smaller shared arrays.",
        ),
    ),
    "illegal-address": Cause(
        "A kernel touched memory that is not its own. This is no version problem. The line that "
        "reports it is often a later, innocent one.",
        "compute-sanitizer python script.py names the kernel.",
        (
            "Find the kernel: compute-sanitizer python script.py, or set CUDA_LAUNCH_BLOCKING=1.",
            "Look for a missing bounds check, an index made from NaN, or an array on another device.",
            "Restart the process: every later CUDA call in it fails too.",
        ),
    ),
}
