"""nvidia-smi, and NVML wherever it is used."""

from __future__ import annotations

from ..reasons import NOT_ALLOWED, NOT_THERE
from ..signature import Depth, Signature, codes, failure_of
from . import dkms, kernel

NO_MODULE = (*codes(kernel.LOADING), *codes(dkms.BUILD_CAUSES), "module_missing", "no_supported_gpu")

SIGNATURES = (
    Signature(
        "driver_library_mismatch",
        "The loaded kernel module and the NVIDIA libraries have different versions.",
        "Compare /proc/driver/nvidia/version with the installed packages. If they differ, drain and reboot the "
        "node. With gpu_allow_reboot: true, site.yml reloads the driver or reboots, and holds the packages at one "
        "version. If nvidia-smi works on the host, restart the container, and keep driver libraries out of its image. "
        "On a managed cloud, update the node image.",
        (
            r"api mismatch: the client",
            r"(lib_?rm_?version_?mismatch|rm has detected an nvml/rm version mismatch)",
            r"nvidia.*version mismatch.*kernel module",
            r"nvidia-modeset: (error: )?version mismatch",
            r"driver \S+ \(\w+\) is loaded, but \S+ \(\w+\) is installed",
            r"kernel module has the version \d+",
            r"nvidia kernel module has version .*but this nvidia driver component",
            r"nvml version mismatch",
            r"driver.{1,3}library (version )?mismatch",
        ),
        known_causes=(
            "the driver's packages were upgraded, perhaps unattended, without a reboot",
            "two driver installations are mixed",
            "the container has libraries of its own, or of an earlier driver",
        ),
    ),
    Signature(
        "gpu_access_lost",
        "NVML cannot use the GPUs.",
        "Run nvidia-smi on the host, and read dmesg if it fails. Otherwise restart the pod. To prevent it, use CDI as "
        "site.yml sets it up, or run nvidia-ctk system create-dev-char-symlinks.",
        (
            r"(initialize|initializing|init) nvml.{0,12}(unknown error|error_unknown)",
            r"nvml_?init\S* failed.{0,12}unknown error",
            r"failed to get device context 800(?!\d)",
            r"nvml\.init: (unknown error|error_unknown)",
        ),
        explained_by=("gpu_off_bus",),
        known_causes=(
            "if the container had them and lost them, a systemd daemon-reload or an update of its resources dropped "
            "the device rules that the NVIDIA hook added",
            "if it never had them, no-cgroups is set in the toolkit",
            "if nvidia-smi fails on the host too, the GPU or the driver",
        ),
    ),
    Signature(
        "gpu_permission_denied",
        "The process is denied access to the GPU, or to this operation on it.",
        "Check ls -l /dev/nvidia*, the user in the toolkit's config.toml, and the audit log. With MIG on, changes "
        "need privileges, and reading the whole GPU needs NVIDIA_MIG_MONITOR_DEVICES=all.",
        (
            r"nvml.{0,40}insufficient permissions",
            r"error_no_?permission",
            r"/dev/nvidia\S* \(?(permission denied|operation not permitted)",
            r"/dev/nvidia\S* o_\S+ = -1 (eperm|eacces)",
            r"(nvidia|mig|gpu).{0,60}insufficient permissions",
            r"err_nvgpuctrperm",
            r"(instances?|clocks?|mode|limit)\S* (for gpu \S+ )?insufficient permissions",
            r"error getting (device|gpu|mig) [\w ]{1,30}: insufficient permissions",
            r"mount: /run/nvidia/driver: permission denied",
            r"the operating system has blocked the request",
            rf"/dev/nvidia.*{NOT_ALLOWED}",
            r"host engine is running as non-root",
        ),
        explained_by=("selinux_denied",),
        known_causes=(
            "the mode or group of its device files",
            "a cgroup rule or SELinux",
            "the operation needs root or SYS_ADMIN",
        ),
    ),
    Signature(
        "driver_too_old_for_tool",
        "The driver's library lacks a function that this program needs: the driver is too old for it, or a stray "
        "library of another version is found first.",
        "Choose a newer gpu_driver_branch or an older release of the program, and remove stray copies of the library.",
        (
            r"undefined symbol: (nvml|cu[a-z]+_v\d)",
            r"nvml.{0,40}function[ _]not[ _]found",
            r"error_(function_?not_?found|argument_version_mismatch)",
            r"installed driver version is insufficient for this api",
            r"nvml\w+ undefined symbol",
        ),
    ),
    Signature(
        "driver_not_loaded",
        "The NVIDIA kernel driver is not loaded, or cannot be reached from here.",
        "Run modprobe nvidia, and read dmesg and dkms status. site.yml installs it with gpu_driver_source: host.",
        (
            r"couldnt communicate with the nvidia driver",
            r"nvml.{0,60}driver[ _]not[ _]loaded",
            r"(error_driver_?not_?loaded|nvidia (kernel )?(driver|module) is not loaded)",
            r"failed to query nvidia devices",
            r"kernel driver does not appear to be running on this host",
            r"/proc/driver/nvidia(/version|/gpus/?|/params)?:? (no such file|does not exist)",
            r"make sure that the latest nvidia driver is installed and running",
            r"nvidia driver is not (running|installed)",
            r"nvidia (kernel module|driver modules?) (are |is )?not (yet )?loaded",
            r"(nvidia-smi has failed because|(^|: )driver not loaded)",
        ),
        Depth.EFFECT,
        explained_by=NO_MODULE,
        known_causes=(
            "it is not installed, or the machine has no GPU",
            "it was not built for this kernel",
            "it failed to load, as under Secure Boot",
            "if nvidia-smi works on the host, the container was given no /dev/nvidia* files",
        ),
    ),
    Signature(
        "device_nodes_missing",
        "A device file such as /dev/nvidia-uvm is missing.",
        "Run nvidia-modprobe -u -c=0 and enable nvidia-persistenced. "
        "If the GPUs have changed, generate the CDI spec again.",
        (
            r"/dev/nvidia[\w/-]*:? \(?no such file or directory",
            r"failed to stat cdi host device",
            r"(failed to|error|could not) creat\w+ (nvidia |control |the )*device nodes?",
            r"/dev/nvidia\S* (does not exist|not found|is missing)",
            r"/dev/nvidia.{0,50} enoent",
        ),
        Depth.EFFECT,
        explained_by=NO_MODULE,
        unless=r"could not locate",
        known_causes=(
            "its module is not loaded",
            "nothing has created the file",
            "a CDI spec names a device that is gone, or the wrong root",
        ),
    ),
    Signature(
        "no_devices_found",
        "The driver answers, but sees no GPU or cannot open one of them.",
        "Run nvidia-smi on the host. If it fails there too, read the NVRM lines in dmesg: Xid 79 is a GPU off the "
        "bus, which needs a drain and a power cycle. A Blackwell GPU needs gpu_driver_kernel_module: open.",
        (
            r"no devices were found",
            r"unable to determine the device handle for gpu",
            r"(error getting|failed to get|unable to get) (the )?device handle",
            r"no (nvidia |cuda )?gpus? (was |were )?(found|detected)\b(?! nodes?)",
        ),
        Depth.EFFECT,
        explained_by=(
            *NO_MODULE,
            "gpu_off_bus",
            "gpu_init_failed",
            "pci_bar_unassigned",
            "gsp_failed",
            "toolkit_unknown_device",
        ),
        known_causes=(
            "the GPU has fallen off the bus, or its firmware has crashed",
            "the driver could not initialise it",
            "it was not passed to this machine or container",
        ),
    ),
    Signature(
        "nvml_library_missing",
        "The driver's libraries (libnvidia-ml.so, libcuda.so) cannot be found.",
        "Check nvidia-smi on the host. If it works, give the pod runtimeClassName: nvidia and a GPU request, or set "
        "gpu_runtime_default: true; on GKE, the libraries are in /home/kubernetes/bin/nvidia. If not, the node has no "
        "GPU or no driver, as with EKS's standard image. A Jetson needs a current device plugin. Bottlerocket gives "
        "the libraries only to pods that request a GPU.",
        (
            r"lib(nvidia-ml|cuda)\.so[.\d]*:? (cannot open shared object|not found|no such file)",
            r"(couldnt find|could not (find|load)( dynamic library)?|(cannot|failed to"
            r"|unable to) load) lib(nvidia-ml|cuda)\.so",
            r"(could not load nvml library|nvml shared library not found|error_library_?not_?found)",
            r"(incompatible (platform|strategy) detected|invalid device discovery strategy)",
            r"if this is a gpu node, did you (set|configure)",
            r"(nvidia driver was not detected|found no nvidia driver on your system)",
            r"(failed to locate libcuda.so|pattern libcuda.so\S* not found)",
            r"(no valid resources detected|nvml not detected)",
            r"(nvml|nvidia-ml|libcuda).{0,30}(library )?(could not be (found|loaded)|was not found|couldnt be found)",
            r"(unable|failed) to load (the )?nvml",
            r"cuda driver is a stub library",
            r"libnvidia-(encode|ml|ptxjitcompiler|nvvm)\.so\S* (file too short|cannot open)",
            r"(cannot|could not|unable to|failed to) load libnv(idia-(encode|opticalflow)|cuvid)",
            r"nvml doesnt exist on this system",
            r"ld: cannot find -lcuda$",
            r"failed to infer device type",
            rf"(libnvidia-ml|libcuda)\.so\S* \(?{NOT_THERE}",
            r"(cuda_error_stub_library|ptx jit compiler library not found)",
            r"failed to (find|open) (libnvidia-ml|libcuda)\.so",
            r"(failed to locate versioned driver libraries|only supported on nvml-based systems)",
            r"resource manager: unsupported strategy auto",
            r"cannot (find|open) (cuda )?library libcuda\.so",
        ),
        Depth.EFFECT,
        explained_by=(
            "host_libraries_missing",
            "driver_library_mismatch",
            "driver_not_loaded",
            "toolkit_driver_unusable",
        ),
        unless=r"could not locate \S+ pattern",
        known_causes=(
            "the container was not started by the NVIDIA runtime",
            "its NVIDIA_DRIVER_CAPABILITIES leaves the library out",
            "the driver is not installed, or the node has no GPU",
            "the library is not where it is looked for",
        ),
    ),
    Signature(
        "nvidia_smi_missing",
        "nvidia-smi cannot be found.",
        "Give the pod runtimeClassName: nvidia and a GPU request, or set gpu_runtime_default: true. "
        "On a host, run site.yml.",
        (
            r"nvidia-smi:? (command not found|executable file not found|not found|no such file|is not installed)",
            r"(command not found: |no such file or directory: b?|failed to locate )nvidia-smi",
            r"failed to find (an executable )?nvidia-smi(?! in mounts)",
        ),
        Depth.EFFECT,
        unless=r"no pre-installed driver detected|chroot: ",
        known_causes=(
            "the container was started without the NVIDIA runtime, or without the capability utility",
            "the toolkit is set to ignore NVIDIA_VISIBLE_DEVICES from unprivileged pods",
            "the host lacks the driver's utilities",
            "it is not on PATH, as on GKE",
        ),
    ),
    Signature(
        "nvml_failed",
        "NVML or nvidia-smi failed.",
        "Run nvidia-smi on the host. If that works, check that the container runs under the NVIDIA runtime.",
        (
            r"(failed to|unable to|error) (initialize|initializing|init) nvml",
            r"nvml init failed",
            r"failed to start nvml",
        ),
        Depth.VAGUE,
        hints=failure_of(r"\b(py)?nvml|nvidia-smi|libnvidia-ml"),
        explained_by=("mig_failed",),
    ),
)
