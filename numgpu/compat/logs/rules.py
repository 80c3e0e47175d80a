"""The table of messages, and the causes that each points to.

A pattern is a regular expression over squeezed text (see `squeezing`). Its spaces are for the reader only,
its quotes are optional, and it starts with plain letters, by which it is looked for. It must also match
with every digit turned into 1. Its named groups are facts:

    ptx, ceiling       the PTX version that was refused, and the highest that the refusing linker takes
    arch, oldest_arch  a GPU's compute capability, and the lowest that a package was built for
    driver_cuda        the newest CUDA release that the driver runs
    toolkit            the release of nvcc or ptxas
    numpy, removed     the newest NumPy that Numba takes, or a key of LAST_NUMPY_WITH
"""

from __future__ import annotations

ARCH = r"(?P<arch>1\d\d|[1-9]\d)"
TARGET = r"'(?:sm|compute|lto)(?P<arch>[1-9]\d\d(?=[af]?\')|1\d\d|[1-9]\d)[af]?'"
CAPABILITY = r"(?P<arch>[1-9]\d?\.\d)"
DRIVER_CUDA = r"(?P<driver_cuda>\d\d?\.\d)"
SHARED = r"\.so[.\d]{0,12}"
NOT_THERE = r"' (?:cannot open shared object|not found|no such file)"
LIBRARY = r"(?:nvvm|nvrtc(?:-builtins)?|nvjitlink|cudart|cublas(?:lt)?|cufft|curand|cusparse|cusolver)"
DRIVER_CALL = r"cu(?:init|ctx|device|mem|module|launch|array|stream)[a-z]{0,20}"
NEWER_INTRINSIC = r"(?:shfl(?:down|up|xor)?|ballot|any|all|match(?:any|all)) sync|activemask|syncwarp"

# Where a message leaves several causes open, they are joined by " or ". A "?" marks a lone suspect.
REFUSED_PTX = "ptx-too-new or nvjitlink-too-old or compiler-too-old"
UNNAMED_LINKER = "ptx-too-new?"
REFUSED_ARCH = "gpu-too-new or gpu-dropped"
INSUFFICIENT_DRIVER = "driver-too-old or driver-missing"
BAD_IMAGE = "no-kernel-image or driver-too-old"

MESSAGES: dict[str, tuple[str, ...]] = {
    REFUSED_PTX: (r"unsupported \.?version '(?P<ptx>\d\d?\.\d)' current version is '(?P<ceiling>\d\d?\.\d)",),
    "ptx-too-new": (
        r"cuda error unsupported ptx version",
        r"ptx was compiled with an unsupported toolchain",
    ),
    "nvjitlink-too-old": (
        r"newer version of nvjitlink",
        r"in nvvm add nvvm container to program",
        r"error outdated library",
        r"undefined symbol 'nvjitlink",
        r"symbol nvjitlink[a-z]{1,24}\d{3} version libnvjitlink",
        r"undefined reference to 'nvjitlink[a-z]{1,24}\d{3}",
    ),
    "compiler-too-old": (
        rf"identifier '(?:{NEWER_INTRINSIC})' is undefined",
        rf"undeclared identifier '(?:{NEWER_INTRINSIC})",
        r"you are using ptxas \d[\d.x]{1,10} (?:which is older|but)",
        r"ptxas too old",
        r"newer than toolkit \(?\d",
        r"requires ptx isa \.version \d",
    ),
    REFUSED_ARCH: (
        rf"value {TARGET} is not defined for option",
        rf"unsupported gpu architecture {TARGET}",
        rf"unsupported \.target {TARGET}",
        rf"unknown cuda arch \({CAPABILITY}",
        rf"arch=compute{ARCH}[af]?' is an unsupported option",
        rf"unrecognized option '-arch=sm{ARCH}",
        rf"sm{ARCH}[af]?' is not a recognized processor",
        rf"ptxas does not support cc {CAPABILITY}",
        r"invalid value for -{1,2}gpu-architecture",
        rf"capability sm{ARCH} is not compatible with the current pytorch"
        r"(?:.{0,80}?supports cuda capabilities sm(?P<oldest_arch>1\d\d|[1-9]\d))?",
        rf"which is of cuda capability {CAPABILITY}\.? minimum and maximum .{{0,80}}?"
        r"\((?P<oldest_arch>\d\d?\.\d)\)",
    ),
    "gpu-too-new": (
        rf"does not support \.target 'sm{ARCH}",
        rf"not built with cuda kernel binaries compatible with compute capability {CAPABILITY}",
    ),
    "gpu-dropped": (
        rf"which is of cuda capability {CAPABILITY}\.? pytorch no longer supports",
        r"no longer supports this gpu because it is too old",
        rf"gpu compute capability {CAPABILITY} is not supported \(requires",
        rf"with cuda compute capability {CAPABILITY}\.? the minimum required",
    ),
    "no-kernel-image": (
        r"cuda error no binary for gpu",
        r"cuda error no kernel image",
        r"no kernel image is available",
        r"failed no binary for gpu",
        r"specified by \.target is higher than default sm version",
    ),
    "no-kernel-image?": (r"invalid device function",),
    BAD_IMAGE: (r"device kernel image is invalid", r"cuda error invalid (?:kernel)? image"),
    "numba-toolkit-mismatch": (
        r"ir version \d\.\d{1,2} incompatible with current version",
        r"incompatible ir detected",
        r"error ir version mismatch",
        r"no supported gpu compute capabilities found",
        r"is unsupported by numba",
    ),
    "toolkit-missing": (
        r"libnvvm cannot be found",
        r"libdevice (?:is)? not found",
        r"find libdevice (?:directory|file)",
        r"missing libdevice file",
        r"nvrtc cannot be loaded",
        r"nvrtc error failed to (?:open|load) (?:lib)?(?:nvrtc-)?builtins",
        rf"lib{LIBRARY}(?:{SHARED})? {NOT_THERE}",
        rf"failure finding '(?:lib)?{LIBRARY}",
        rf"cupy failed to load (?:lib)?{LIBRARY}",
        rf"could not find module '{LIBRARY}",
        r"nvcc' (?:command not found|not found|is not recognized)",
        r"no such file or directory '[\w/.-]{0,80}?(?:nvcc|ptxas)\'",
        r"error invoking 'nvcc --version",
        r"find (?:a suitable version of)? ptxas",
        r"failed to launch ptxas",
        r"cuda home environment variable is not set",
        r"failed to auto-detect cuda root",
        rf"unable to load {LIBRARY}\.? is it installed",
        rf"the {LIBRARY} library was not found",
    ),
    INSUFFICIENT_DRIVER: (
        r"cuda error insufficient driver",
        r"driver version is insufficient for cuda runtime",
    ),
    "driver-too-old": (
        r"driver on your system is too old(?: \(found version (?P<driver_cuda>\d{4,5})\))?",
        rf"cuda version is {DRIVER_CUDA} which is older than the ptx",
        r"cuda error call requires newer driver",
        r"requires a newer cuda driver",
        r"unsatisfied condition cuda>?=",
    ),
    "driver-missing": (
        r"cuda driver library cannot be found",
        rf"libcuda{SHARED} {NOT_THERE}",
        r"failed to dlopen libcuda\.so",
        r"found no nvidia driver",
        r"communicate with the nvidia driver",
        r"nvml error (?:driver not loaded|library not found)",
        r"nvidia driver was not detected",
    ),
    "forward-compat": (
        r"forward compatibility was attempted",
        r"cuda error compat not supported on device",
    ),
    "driver-mismatch": (
        r"unsupported display driver / cuda driver combination",
        r"cuda error system driver mismatch",
        r"driver/library version mismatch",
        r"nvml error lib rm version mismatch",
        r"does not match dso version",
        r"nvrm api mismatch",
    ),
    "fabric-manager": (
        r"cuda error system not (?:ready|yet initialized)",
        r"system not yet initialized",
        r"fabric manager .{0,60}?match with driver version",
    ),
    "stub-driver": (r"cuda error stub library", r"driver is a stub library"),
    "stub-driver?": (r"stubs/libcuda\.so\.1",),
    "no-device": (
        r"cuda error no device",
        r"no cuda-?capable device",
        r"no cuda gpus are available",
        r"cuinit failed no device",
        r"no visible gpu devices",
    ),
    "no-device?": (r"no devices were found",),
    "fork-after-init": (r"cuda initialized before forking", r"initialize cuda in forked subprocess"),
    "fork-after-init?": (
        r"cuda error (?:initialization error|not initialized)",
        rf"{DRIVER_CALL} failed initialization error",
    ),
    "conda-virtual-cuda": (
        r"nothing provides cuda(?:[>=<][\d.=<>a*]{1,24})? needed by",
        r"cuda[\d.=<>a*]{0,24} which is missing on the system",
        r"feature/(?:linux|win)-\w{1,8}?cuda==",
        r"virtual package 'cuda",
        r"has constraint cuda[\d.=<>a*]{1,24} conflicting with cuda",
        r"cuda>=[\d.a*<]{1,24} which conflicts with any installable",
    ),
    "numpy-too-new": (
        r"numba needs numpy (?P<numpy>\d\.\d\d?) or less",
        r"numpy' has no attribute '(?P<removed>rowstack|trapz|in1d|machar|long(?=\'))",
        r"cannot import name '(?P<removed>rowstack|trapz|in1d)' from 'numpy",
        r"compiled using numpy (?P<removed>1\.x) cannot be run in numpy",
    ),
    "out-of-memory": (
        r"cuda (?:error|runtime error \(\d\)|failure)? 'out of memory",
        r"cuda error memory allocation",
        r"cuda\.(?:memory\.)?out of memory error",
        r"out of memory allocating [\d.]{1,20} bytes \(allocated so far",
        r"out of memory while trying to allocate",
        r"cudamalloc(?:async|managed|pitch)?(?:\(\))? failed (?:with)? out of memory",
        rf"{DRIVER_CALL} failed out of memory",
        r"oom when allocating tensor",
        r"cublas status alloc failed",
        r"cufft alloc failed",
    ),
    "launch-resources": (
        r"launch out of resources",
        r"too many resources requested for launch",
        r"uses too much shared data",
    ),
    "illegal-address": (
        r"cuda error (?:illegal|misaligned) address",
        r"illegal memory access was encountered",
        r"invalid global (?:read|write) of size",
    ),
}

# The driver's and the runtime's error numbers, for programs that print no name or UNKNOWN_CUDA_ERROR.
CODES = {
    2: "out-of-memory",
    34: "stub-driver",
    35: INSUFFICIENT_DRIVER,
    36: "driver-too-old",
    100: "no-device",
    200: BAD_IMAGE,
    209: "no-kernel-image",
    222: "ptx-too-new",
    700: "illegal-address",
    701: "launch-resources",
    716: "illegal-address",
    802: "fabric-manager",
    803: "driver-mismatch",
    804: "forward-compat",
}
CODE_FORMS = (
    r"cuda api error \[(?P<code>\d{1,3})\]",
    r"linker error \[(?P<code>\d{1,3})\] call to cu",
    r"at driver init \[(?P<code>\d{1,3})\]",
    r"unknown cuda error \((?P<code>\d{1,3})\)",
    r"cuda (?:runtime|driver)? (?:error|failure) (?:code)? [(=]?(?P<code>[1-9]\d\d?)(?![\d.-])",
    r"cuda get device count(?:\(\))? (?:returned|failed with) (?:error)? (?:code)? (?P<code>\d{2,3})(?!\d)",
    r"cuinit(?:\(\d?\))? (?:returned|failed)? (?:with)? (?:error)? (?:code)? (?P<code>\d{2,3})(?!\d)",
)

LAST_NUMPY_WITH = {
    "rowstack": (2, 4),
    "trapz": (2, 3),
    "in1d": (2, 3),
    "1.x": (1, 26),
    "machar": (1, 23),
    "long": (1, 23),
}

# Lines that are no error, but tell of the machine.
BACKGROUND = (
    rf"driver version \d{{3}}[\d.]{{2,8}} cuda version {DRIVER_CUDA}",
    r"cuda compilation tools release (?P<toolkit>\d\d?\.\d)",
    rf"compute capability {CAPABILITY}",
    rf"arch(?:itecture)?=(?:sm|compute){ARCH}",
)

# A message on the left says nothing more once a cause on the right is established.
EXPLAINED_BY = {
    "no-kernel-image": ("ptx-too-new", "gpu-too-new", "gpu-dropped"),
    "no-kernel-image?": ("ptx-too-new", "gpu-too-new", "gpu-dropped"),
    BAD_IMAGE: ("ptx-too-new", "gpu-too-new", "gpu-dropped"),
    UNNAMED_LINKER: ("nvjitlink-too-old",),
    INSUFFICIENT_DRIVER: ("stub-driver", "driver-mismatch"),
    "fork-after-init?": ("driver-mismatch", "driver-missing", "fabric-manager", "no-device", "stub-driver"),
}
