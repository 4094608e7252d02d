"""containerd, CRI-O and the distributions that bundle them."""

from __future__ import annotations

from ..reasons import NOT_THERE
from ..signature import Depth, Signature, codes, failure_of

CONFIG = (
    Signature(
        "runtime_dropin_version",
        "A drop-in file has a newer config version than containerd's main file, so containerd does not start. "
        "The toolkit took the version from containerd's migrated dump.",
        "Delete the drop-in or give it the main file's version. "
        "For the operator's toolkit, set RUNTIME_CONFIG_SOURCE=file.",
        (r"drop-in config version \d+ higher than root config version",),
    ),
    Signature(
        "runtime_type_missing",
        "A handler in containerd's configuration is incomplete: it has no runtime_type, as some toolkit releases "
        "leave it. Or its runtime_type names a shim that is not installed, as Kata's may be.",
        "Add runtime_type = io.containerd.runc.v2 to it, or use a gpu_toolkit_version from 1.20.0 on.",
        (
            r"container.runtime.name must be set",
            r"invalid runtime name , correct runtime name",
            r"runtime \S+ binary not installed",
        ),
    ),
    Signature(
        "runtime_template_as_toml",
        "A Go template (the config.toml.tmpl of k3s or RKE2) was parsed as TOML.",
        "Point CONTAINERD_CONFIG at the generated config.toml, or let site.yml set the runtime up (gpu_runtime_kind).",
        (r"keys cannot contain \{ character", r"\.toml\.tmpl.*(unexpected token|parsing error|unable to (load|parse))"),
    ),
    Signature(
        "runtime_config_invalid",
        "The container runtime's configuration is invalid, or of a version that its reader does not support.",
        "Check it with containerd config dump or crio config, and restore the last good file. containerd 2 needs "
        "a recent gpu_toolkit_version.",
        (
            r"failed to load toml",
            r"unsupported config version",
            r"invalid (plugin config|disabled plugin uri|plugin key uri|cri image config)",
            r"no corresponding runtime configured in",
            r"(unable to|failed to) (load|decode|parse) (containerd |crio )?config.*toml",
            r"validating runtime config",
            r"containerd.*toml: (line \d+|table|key)",
            r"unable to configure the docker daemon with file",
            r"cannot be set when config_path is provided",
            r"(failed to unmarshal toml|expected containerd config version)",
            r"unsupported containerd configuration version",
            r"(invalid required plugin uri|default_runtime_name is empty|bin_dirs cannot be set at the same time)",
            r"(unable to load (containerd|crio|docker) config|invalid cri-o config|failed to parse config version)",
            r"toml: (line \d+|table \S+ already|key \S+ (is already|should be))|duplicated tables",
        ),
        explained_by=("runtime_template_as_toml", "runtime_dropin_version", "conmon_missing", "toolkit_missing"),
    ),
    Signature(
        "conmon_missing",
        "CRI-O cannot find conmon for a handler, as when the added nvidia handler has no monitor_path.",
        "Give that handler the monitor_path of the default one. site.yml carries it over.",
        (r"conmon:? (executable file not found|no such file)", r"invalid conmon path"),
    ),
    Signature(
        "cgroup_driver_mismatch",
        "The kubelet and the runtime's handler use different cgroup drivers.",
        "Set SystemdCgroup in every handler, nvidia included, to match the kubelet's cgroupDriver.",
        (r"expected cgroupspath to be of format", r"cgroup driver.*is different from"),
    ),
)

SIGNATURES = (
    *CONFIG,
    Signature(
        "runtime_handler_missing",
        "The container runtime has no handler configured under the pod's name for it, such as nvidia.",
        "Let site.yml add the handler (gpu_runtime_kind). With the operator's toolkit, get the driver pod ready "
        "first, and on k3s, RKE2, k0s or MicroK8s set CONTAINERD_CONFIG and CONTAINERD_SOCKET. k3s and RKE2 find a "
        "host's toolkit only when they start. On AKS the handler is named nvidia-container-runtime.",
        (
            r"no runtime for \S+ is configured",
            r"failed to find runtime handler",
            r"(unknown or invalid runtime name:|unknown runtime specified) ?nvidia",
            r"runtimehandler \S+ not supported",
            r"(runtime handler \S+ (not found|is not)|no such runtime|runtime nvidia not found)",
            r"unknown runtime type: nvidia",
            r"nvidia runtime (is )?not (configured|found|registered)",
            r"failed to get sandbox runtime",
        ),
        Depth.EFFECT,
        known_causes=(
            "the toolkit is not ready yet",
            "it edited a file that this runtime does not read",
            "its edit was overwritten",
            "the RuntimeClass names another handler",
        ),
    ),
    Signature(
        "runtime_class_missing",
        "The pod names a RuntimeClass that does not exist in the cluster.",
        "Run site.yml, which creates the RuntimeClass nvidia, or correct runtimeClassName.",
        (r"runtimeclass(es)?(.node.k8s.io)? \S+ not found",),
    ),
    Signature(
        "runtime_program_missing",
        "The operator's toolkit asks the host's containerd or crio for its configuration, and the host has no such "
        "program on its path, as on k3s, RKE2, k0s and MicroK8s. Toolkit 1.17.0, of operator v24.9.0, stops there.",
        "Use a gpu_operator_version from v24.9.1 on. Newer toolkits fall back to the file that CONTAINERD_CONFIG "
        "names; RUNTIME_CONFIG_SOURCE=file makes them start with it.",
        (r"failed to run command chroot \[/host (containerd|crio)",),
        sharpens=("runtime_config_invalid", "plugin_config_invalid"),
        unless=r"level=warn|falling back",
    ),
    Signature(
        "runtime_socket_wrong",
        "The operator's toolkit cannot reach or restart the container runtime.",
        "Set CONTAINERD_SOCKET and CONTAINERD_CONFIG under toolkit.env in gpu_operator_values, or use "
        "gpu_driver_source: host. The socket is /run/k3s/containerd/containerd.sock on k3s and RKE2, "
        "/run/k0s/containerd.sock on k0s, and under /var/snap/microk8s/common/run on MicroK8s. Operator v25.3.3 "
        "ignores these settings.",
        (
            r"(unable) to (signal|restart) (containerd|crio|docker)",
            r"(unable) to dial: dial unix",
            r"error signaling containerd",
            r"unable to (send sighup to|readmsgunix|writemsgunix)",
            r"(error restarting \w+ using systemd|failed to find valid nri socket)",
            rf"/runtime/sock-dir/\S+ (connect: )?({NOT_THERE}|connection refused)",
        ),
        known_causes=(
            "its socket or program is elsewhere, as on k3s, RKE2, k0s and MicroK8s",
            "the runtime is down, as after a bad change to its configuration",
            "the toolkit is set up for another runtime than the node's",
        ),
    ),
    Signature(
        "runtime_cri_disabled",
        "containerd does not serve this version of the CRI.",
        "Take cri out of disabled_plugins, look for a failed plugin in containerd's log, and restart it.",
        (
            r"unknown service runtime\.v1\w*\.(runtime|image)service",
            r"failed to load plugin io.containerd.grpc.v1.cri",
            r"cri v1\w* (runtime|image) api is not implemented",
        ),
        Depth.EFFECT,
        explained_by=(*codes(CONFIG), "inotify_exhausted"),
        known_causes=(
            "its CRI plugin is disabled",
            "the plugin failed, as on a bad configuration",
            "containerd is too old for this kubelet, or too new for this client",
        ),
    ),
    Signature(
        "runtime_down",
        "The container runtime failed, or does not answer.",
        "Read its journal: after a change to its configuration, restore the last good file. Check gpu_runtime_kind.",
        (
            r"(containerd|crio|dockershim|cri-dockerd)\.sock.{0,40}(connection (refused|reset)|no such file"
            r"|timeout|deadline)",
            r"container runtime is (down|not running)",
            r"(job for|failed to start|unable to (re)?start service) (containerd|crio|cri-o)\b(.service| container|:)",
            r"(containerd|crio).service: failed with result",
            r"cannot connect to the docker daemon",
            r"(containerd|cri-?o)\S* (is not running|exited: exit status)",
            r"failed to (connect to|dial) (containerd|cri-?o)",
            r"failed to start docker application container engine",
            r"(get remote runtime typed version failed|validate service connection"
            r"|from runtime service failed.{0,60}unavailable)",
            r"service\[(cri|containerd)\]\S* health check failed",
            r"container runtime sanity check failed",
            r"(get runtime version|runtime status).{0,40}code = unavailable",
            r"job for docker.service failed",
            r"failed to connect: failed to connect: context deadline",
        ),
        Depth.EFFECT,
        explained_by=(*codes(CONFIG), "runtime_socket_wrong", "runtime_cri_disabled"),
        hints=failure_of(
            r"(start|restart|connect\w*( to)?|run|dial\w*) (the )?(containerd|cri-?o|container runtime)\b"
        ),
        known_causes=(
            "it is restarting, as when the toolkit sets it up",
            "its configuration is bad",
            "it listens on another socket",
        ),
    ),
    Signature(
        "sandbox_restarting",
        "A pod's sandbox was recreated.",
        "If the event's count grows, restore the configuration or move the overwritten config.toml.tmpl aside, and "
        "restart. site.yml extends it instead.",
        (r"pod sandbox (has )?changed",),
        Depth.EFFECT,
        known_causes=(
            "a reboot or a restart of the runtime, which is harmless",
            "if it keeps happening, the runtime's configuration has lost settings such as SystemdCgroup, as when "
            "the toolkit overwrites RKE2's containerd template",
            "the sandbox was killed for its memory",
        ),
    ),
    Signature(
        "sandbox_gone",
        "The pod's sandbox died before its container could join it.",
        "If only pods under the nvidia handler fail, update the toolkit (gpu_toolkit_version), and compare that "
        "handler's options with runc's. Otherwise look in dmesg for an OOM kill.",
        (r"lstat /proc/\d+/ns/\w+: no such file",),
        Depth.EFFECT,
        known_causes=(
            "with the NVIDIA runtime, a container toolkit older than 1.6.0",
            "a handler whose SystemdCgroup differs from the kubelet's",
            "the sandbox was killed for its memory",
        ),
    ),
    Signature(
        "runtime_slow",
        "An earlier attempt to create the container still holds its name, so the kubelet's retries collide.",
        "Look at the node's disk load. Without nvidia-persistenced, each start also initialises the GPUs.",
        (
            r"failed to reserve (container|sandbox) name",
            r"error reserving (ctr|pod) name",
        ),
        Depth.EFFECT,
        known_causes=(
            "the runtime is slow, as under disk load",
            "it restarted in the middle",
        ),
    ),
    Signature(
        "cni_through_proxy",
        "The CNI plugin has inherited the runtime's proxy, and its calls to the API server end there.",
        "Add the Services' range to the runtime's NO_PROXY: gpu_network_no_proxy.",
        (r"clusterinformations/default: (service unavailable|forbidden|bad gateway|tunnel connection|proxyconnect)",),
    ),
    Signature(
        "cni_not_ready",
        "The pod network (CNI) cannot set a pod up on this node.",
        "Check the CNI's pods, and bin_dir and conf_dir in the running runtime's configuration. If it began with the "
        "operator's toolkit, set RUNTIME_CONFIG_SOURCE=file under toolkit.env.",
        (
            r"(networkpluginnotready|network plugin (is )?not ready|cni config uninitialized)",
            r"failed to (setup network for|create pod network) sandbox",
            r"failed to find plugin \S+ in path",
            r"(cni request failed|error (while )?adding (pod|container) .{0,60}(cni )?network)",
            r"plugin type=\S+ .{0,40}failed \(add\)",
            r"no ip addresses available in range",
        ),
        Depth.EFFECT,
        hints=failure_of(r"cni (add|del|network)\b|sandbox network|network for sandbox"),
        explained_by=("disk_full",),
        known_causes=(
            "the CNI's own pod is not ready",
            "it has no addresses left",
            "an edit of the runtime's configuration has lost its CNI paths",
        ),
    ),
    Signature(
        "command_missing",
        "A command cannot be found.",
        "Use the image version that the chart names, or correct the command.",
        (r"exec: \S+ (executable file not found in|stat \S+ no such file)",),
        explained_by=(
            "nvidia_smi_missing",
            "toolkit_missing",
            "toolkit_no_runc",
            "conmon_missing",
            "cluster_denied",
        ),
        unless=r"exec: (containerd|crio|helm|kubectl|git|xfs_quota|zfs|docker-runc)",
        known_causes=(
            "the image lacks it, as when the chart and the image are of different versions",
            "it is misspelt, or not on PATH",
            "a volume hides it",
        ),
    ),
    Signature(
        "sandbox_runtime_failed",
        "A sandboxed runtime could not start with the GPU. gVisor needs nvproxy and a driver version that it knows, "
        "and fails on nvidia-persistenced's socket. A Kata VM can be too slow to boot with a GPU, or fail to.",
        "Try the pod under the nvidia handler, to rule the node out. Then read runsc's debug log, or the Kata guest's "
        "console in containerd's log.",
        (
            r"(cannot read client sync file|waiting for sandbox to start: eof)",
            r"timed out connecting to vsock",
            r"nvproxy.{0,60}unsupported (nvidia )?driver version",
        ),
        Depth.EFFECT,
    ),
    Signature(
        "container_start_failed",
        "The container runtime could not create or start the container.",
        "The end of the message has the reason. Read the runtime's journal, and check its nvidia handler.",
        (
            r"oci runtime \w+ failed",
            r"failed to create (containerd|shim) task",
            r"failed (to )?create pod sandbox",
            r"(container create failed|starting container process caused|unable to start container process"
            r"|oci runtime error)",
            r"(createcontainererror|runcontainererror|starterror)\b",
            r"(failed to start shim|ttrpc: closed)",
            r"/sys/fs/cgroup/\S+ no space left on device",
            r"(failedcreatepodsandbox|failedcreatepodcontainer|failed to resolve runtime path)",
        ),
        Depth.VAGUE,
        hints=failure_of(
            r"(start|creat)\w* (containerd? )?(container|sandbox|task)\b|startcontainer|runpodsandbox|createcontainer"
        ),
        unless=r"crashloopbackoff",
    ),
    Signature(
        "flag_unknown",
        "A program was given an option that it does not know.",
        "Use the image version that the chart names: take the version override out of gpu_operator_values.",
        (r"flag provided but not defined: -",),
        Depth.EFFECT,
        explained_by=("toolkit_version_skew",),
        known_causes=(
            "the chart and the image are of different versions",
            "the option is misspelt",
        ),
    ),
    Signature(
        "library_missing",
        "A program cannot load a shared library.",
        "Look for the library that the message names. If it is there, run ldconfig; otherwise install it, or take a "
        "build of the program for this system.",
        (r"error while loading shared libraries: ",),
        Depth.EFFECT,
        explained_by=(
            "nvml_library_missing",
            "host_libraries_missing",
            "cuda_runtime_missing",
            "toolkit_version_skew",
            "dcgm_unreachable",
        ),
        known_causes=(
            "it is not installed",
            "it is not on the library path, or ldconfig has not run since it was installed",
        ),
    ),
    Signature(
        "port_in_use",
        "Another program already listens on that port, often a second copy of this one.",
        "Find it with ss -lp. Stop the host's own DCGM or exporter, or change the port in gpu_operator_values.",
        (r"bind: address already in use",),
    ),
    Signature(
        "program_crashed",
        "A program crashed.",
        "The stack trace names it. Try its newest release, as by gpu_operator_version.",
        (
            r"panic: runtime error: ",
            r"invalid memory address or nil pointer dereference",
            r"sigsegv: segmentation violation",
        ),
        Depth.VAGUE,
    ),
)
