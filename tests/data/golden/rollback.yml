shown: |2

  NODES  SYSTEM        GPUS               DRIVER                TOOLKIT       DISRUPTION  STEPS
  a      ubuntu 24.04  1 x Hopper (2330)  host 580.126.20 open  preinstalled  reboot      9

  a: the driver's source is host (this collection installed the driver)
    - before the drain, compile the modules for 6.8.0-90-generic
    - cordon the node until it is verified
    - evict all pods but those of DaemonSets (with GPUs now: none)
    - go back to driver 580.126.20, from the files on the node (2 packages)
    - build the open module for 6.8.0-90-generic
    - reload the driver, because the open module 580.178.04 is loaded; reboot only if that fails
    - run nvidia-persistenced
    - add the nvidia handler and CDI to /etc/containerd/config.toml
    - restart containerd

  Using https://cluster.example:6443 as an identity that the server does not name
    The server's certificate is not verified.

  WARNING toolkit_old on a
    nvidia-ctk is missing, so no CDI spec or /dev/char links are kept.
    Fix: Set gpu_toolkit_version to 1.14.6 or later.

  Fingerprint sha256:2919b1f7d83c77539ce1df93e456a386d1b838fc2d92f086b4dda152b27424d8
plan.json: null
files on hosts:
  a:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": true,
          "outcome": {
            "has_returned": true,
            "previous": null
          },
          "transaction": {
            "install": [
              "libnvidia-compute-580=580.126.20-1",
              "nvidia-dkms-580-open=580.126.20-1"
            ],
            "stored": [
              "libnvidia-compute-580=580.126.20-1",
              "nvidia-dkms-580-open=580.126.20-1"
            ],
            "uninstall": []
          },
          "way_back": {
            "fabric": null,
            "found": {},
            "kernel_module": "open",
            "kernels": [
              "6.8.0-90-generic"
            ],
            "options": null,
            "others": {},
            "packages": {
              "libnvidia-compute-580": "580.178.04-1",
              "nvidia-dkms-580-open": "580.178.04-1"
            },
            "prebuilt": false,
            "source": "nvidia",
            "version": "580.178.04"
          }
        },
        "format": 1,
        "has_returned": false,
        "previous": {
          "fabric": null,
          "found": {},
          "kernel_module": "open",
          "kernels": [
            "6.8.0-90-generic"
          ],
          "options": null,
          "others": {},
          "packages": {
            "libnvidia-compute-580": "580.126.20-1",
            "nvidia-dkms-580-open": "580.126.20-1"
          },
          "prebuilt": false,
          "source": "nvidia",
          "version": "580.126.20"
        }
      }
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "libnvidia-compute-580": "580.126.20-1",
          "nvidia-dkms-580-open": "580.126.20-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.126.20"
      }
