---
ancestor:
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        Plans, provisions and verifies GPU nodes on the common Linux distributions and container runtimes.
        Predicts and checks every image first, also from saved Nodes.
  1.0.0:
    release_date: "2026-12-25"
    changes:
      major_changes:
        - Talos and OKD nodes get their drivers from site.yml, through the roles gpu_talos and gpu_okd.
        - Talos before 1.13 gets the standalone device plugin, and OpenShift can get the operator by OLM.
        - site.yml drains nodes and changes them in turns, where GPU pods used to block it.
          gpu_drain_enabled=false keeps the blocker.
        - GPU nodes that are already out of service count against gpu_max_unavailable.
        - Runs at the same time share that limit and take turns at the release, through Leases in kube-system.
          Credentials that change nodes or the release need the rights in awx/rbac/provision.yml.
        - New playbooks rollback and remove, GPU sharing, and moves between the operator's driver and the host's.
        - New playbook mirror, for disconnected sites. With gpu_mirror_lock_file, site.yml uses the mirror alone.
        - New playbook doctor, which finds the root causes of GPU trouble in any cluster.
        - The folder awx has job templates, an approval workflow, credential types and an execution environment.
        - New inventory plugin nodes, which builds gpu_nodes from the cluster.
      minor_changes:
        - A plan has a fingerprint, and gpu_plan_approved holds provisioning or a rollback to it.
        - The plan names the cluster and the identity. Credentials that can only read are enough to plan.
        - Results are published as stats, and any setting can be given as text.
        - A converged host runs one module.
        - New filters talos_schematic, talos_schematic_id and diagnose. The last also explains a failed run.
        - gpu_network_proxy, gpu_network_no_proxy and gpu_network_ca_files apply to packages, runtimes and driver pods.
          The controller needs netaddr for a proxy.
        - helm_release has the option chart_checksum.
        - image_info reads a small file from an image's last layers.
      bugfixes:
        - A host whose connection breaks in its turn is a failure (exit code 2), and the run still ends with its summary.
        - A run repairs an unloaded nvidia_uvm, files that others can write, an emptied CDI spec and a redirected unit.
        - On OpenShift, the Driver Toolkit's ref in plan.json is the one that its pod names; pulled_from has the mirror's.
        - OpenShift without an NFD of its own is a blocker, as the chart's cannot run there.
        - driver.repoConfig or driver.certConfig on a system that the operator has no folder for is a blocker.
  1.1.0:
    release_date: "2027-01-01"
    changes:
      release_summary: |-
        Keeps a busy fleet up to date, with patching, reboots, repairs, health checks and audits. Adds GitOps, DRA,
        RDMA and managed clouds. The inventories, approvals, bundles and cluster roles of 1.0 keep working, and the
        first run on a converged fleet disturbs no pod.

        To upgrade from 1.0:

        - Install ``requirements.txt`` again, or rebuild AWX's image. The controller now needs msgspec.
        - A run or plan that passes a node by exits with 4. Where that must count as success, set
          ``gpu_rollout_partial_ok=true``.
        - If Argo CD, Flux or another controller owns the operator's release, set ``gpu_operator_mode=external``.
          Otherwise the plan is blocked.
        - Talos, OKD and some other nodes have their GPUs read by a privileged pod of ``gpu_verify_image``.
          ``gpu_health_check=skip`` turns that off, along with the health checks.
        - An upgrade now reloads the driver, and reboots only where that cannot work or has failed. If you rely on the
          reboot, set ``gpu_driver_activation=reboot``.
        - One node compiles the driver for all that are alike. If they must not trust each other, set
          ``gpu_driver_build=local``.
        - Drop ``--tags`` from the playbooks' command lines. It ran nothing, and is now refused.
        - Only their owner can read ``plan.json`` and ``doctor.json``. In the first, the driver's source of a host
          that was not read is now null.
        - For the new features, run ``awx/load.yml`` again, and apply ``watch.yml``, ``dra.yml``, ``rdma.yml`` or
          ``platforms.yml`` from ``awx/rbac``.
      major_changes:
        - A driver is compiled before the drain, once for each kind of node. One that does not compile drains no node.
        - New setting gpu_driver_activation. A changed driver is reloaded without a reboot where that is safe, and
          gpu_driver_units names your own services that hold the GPUs.
        - New playbook maintain, which patches or reboots nodes, takes them out and brings them back. AWX has templates for it.
        - A node that is busy, broken, unreachable or taken out is passed by, and the others go on. The summary's
          outcome is then partial. Idle nodes go first.
        - With gpu_operator_mode=external, Argo CD, Flux or another owner applies the operator. The plan judges the running
          values, and writes values.yaml and manifests.
        - GKE, EKS, AKS, RKE2, k3s, MicroK8s, k0s, Flatcar, Jetson and WSL2 are recognised from their Nodes, and get the values
          that they need. Nodes of managed clouds need no SSH.
        - gpu_allocation=dra deploys the operator's GPUCluster, and guides a move in either direction.
        - New playbook audit, which reports each GPU's health and each node's security fixes and drift.
        - Each GPU's health is read before and after a node's change, and a fault that the change has brought rolls it back.
        - maintain also repairs nodes with faulty GPUs, and gives nodes a burn-in, which gpu_burn_in_required can demand.
        - New role gpu_rdma, and gpu_rdma_enabled for site.yml. They set up GPUDirect RDMA by DMA-BUF, or with DOCA-OFED and
          nvidia-peermem, and IMEX for GB200 and GB300.
        - With gpu_rdma_enabled, a burn-in measures the bandwidth between nodes, and Talos gets the kernel modules for RDMA.
        - The audit and the doctor list RDMA ports and say why jobs would not use them, and diagnose explains NCCL's lines.
      minor_changes:
        - With gpu_rdma_enabled, the Network Operator offers RDMA adapters to pods.
        - The mirror playbook exports the chart of every Helm release.
        - New setting gpu_toolkit_source. Chart values that turn the operator's driver, toolkit or device plugin on or off
          are followed where that works, and operator.runtimeClass may name any handler that the hosts have.
        - New filter gpu_health, which judges the output of nvidia-smi -q -x. The doctor reports the same findings.
        - The plan writes adopt.yml for a release that was installed by hand.
        - The plan knows releases of the operator that do not work with certain values or nodes.
        - The doctor reads kubectl cluster-info dump and NVIDIA's must-gather folder, knows those platforms and DRA, and says
          what it could not see. diagnose knows more messages, and names each cause of one that has several.
        - A first install on GH200, GB200 or GB300 sets NVreg_CoherentGPUMemoryMode=driver. Other such nodes get a warning.
        - The plan warns of a GPU, driver branch or runtime that is newer than the collection, of a runtime that cannot
          read the toolkit's CDI specs, and of SELinux's container_use_devices.
        - Each node's GPUs are recorded. One that loses a GPU fails verification until gpu_verify_count confirms the new count.
          The first run on a 1.0 fleet writes the records, and those of the GPUs' links, with no disruption.
        - The plan and the summary name a kernel change that a reboot causes.
        - The plan names a CUDA sample that is too new for a node's driver.
        - New settings gpu_hooks, gpu_rollout_window, gpu_rollout_max_waiting, gpu_rollout_partial_ok and gpu_plan_fail_on_drift.
        - A node's maintenance has a task for each stage, prints a line for each step, and says how long the rest will take.
        - site.yml reports a pending reboot, prints no empty play, and keeps keys and its own records out of diffs.
        - Talos upgrades by site.yml have canaries.
        - An approval goes by each step's kind and parameters, and covers every setting that can change a node or the
          cluster. Its format is now 2. Approvals by 1.0 are still compared.
        - plan.json has each step as data too, and the key releases.
        - node_facts has the options files and health.
        - A node is no longer kept cordoned for the validator's grace period or for monitoring pods. Those are checked after
          a canary's uncordon, and at the end of the run.
        - A slot that frees is filled at once. The batches in plan.json still give the order.
        - A node's waits follow watch streams, given the rights in awx/rbac/watch.yml. Without them they poll.
        - A converged site.yml needs less time, and in a large cluster a node's turn no longer reads every Node each time.
        - ansible-doc no longer lists the private modules.
      bugfixes:
        - Opt-outs from the operator's driver and toolkit hold when NFD is late or its label goes. A node that has them
          gets one more label at the next run, with no disruption.
        - A stray toolkit pod of the operator's no longer makes it the owner of a toolkit that the collection set up.
        - Under CRI-O, the plan stops where the operator's pods would get no GPU, and the CUDA sample asks only for a
          handler that exists.
        - The plan names chart values and settings that would do nothing, and values that a take-over would change.
        - The plan stops at an object that Helm would not adopt, a namespace that is being deleted, and missing rights
          for the chart's hooks or the CUDA sample.
        - A host is disturbed only if its boot id proves that it is the drained Node. A Node that is back in use is drained again.
        - The plan warns before a host that has joined a cluster is rebooted undrained, and of pods that a finalizer holds.
        - gpu_driver on its own changes hosts in batches of gpu_max_unavailable, and starts none after a failure.
        - A run does not reboot the node that it runs on, or evict its own pod.
        - cluster-autoscaler, Karpenter and NVSentinel are told to leave a node alone while it is out of service.
        - The plan finds half-installed packages, unreadable records, files that cannot be written and a full /boot,
          which used to fail a node after its drain. It names the process that holds the package manager's lock.
        - Hosts with NVSwitches get Fabric Manager from branch 620, where it has version numbers of its own.
        - With apt, the compiler that the kernel was built with is installed along with the driver.
        - Installing cuda-keyring no longer stops apt. An entry of 1.0 is rewritten with the node's next install.
        - The advice for Secure Boot works before DKMS 3.1, and a signed module of an old kernel is no longer
          reported as a conflict.
        - A MIG config that the chart makes (migManager.config.create with data) no longer blocks the plan.
        - A driver change no longer fails while the GPUs are in MIG mode without instances.
        - containerd 2.4 is supported, and on containerd 2 the handler leaves the removed runc.v1 shim.
        - A branch that is older than the GPU, and the data-centre driver on a vGPU, are refused in the plan.
        - Persistence mode is turned on with Ubuntu's own packages.
        - nouveau that is bound to no GPU no longer takes a reboot.
        - Several files in KUBECONFIG are merged as kubectl does, and Helm no longer gets a proxy that NO_PROXY exempts.
        - Refused credentials end any wait at once.
        - More secrets in chart values are hidden.
        - A saved Node outside the inventory gets the variables of the group gpu_nodes, not those of its first host.
        - The output of kubectl cluster-info dump is read as saved Nodes, and by the doctor.
        - The summary counts the cluster's changes, and names hosts that were unreachable or outside --limit.
          An unreachable host makes gpufleet_summary.ok false.
        - A host that was not read is no longer taken to have a preinstalled driver.
        - A run that ends with a node out of service names it.
        - talosctl 1.13 and later no longer lifts a cordon.
        - Your own build of an RHCOS layer needs no package that UBI 8 lacks.
        - A run that only verifies a driver again reports no change.
        - The doctor tells a partial file from a missing operator, and a refused connection from missing rights.
