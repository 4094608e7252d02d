shown: |2

  NODES  SYSTEM        GPUS               DRIVER                TOOLKIT  DISRUPTION  STEPS
  a      ubuntu 24.04  1 x Hopper (2330)  host 580.178.04 open  host     none        9

  a: the driver's source is host (no driver is installed)
    - block nouveau
    - add the repository https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64
    - install linux-headers-6.8.0-90-generic
    - install and hold driver 580.178.04 (2 packages)
    - build the open module for 6.8.0-90-generic
    - load the driver at boot
    - set the modules' options
    - load the driver
    - run nvidia-persistenced
plan.json: null
files on hosts:
  a:
    /var/lib/gpufleet/driver-progress.json: |
      {
        "change": {
          "is_returning": false,
          "outcome": {
            "has_returned": false,
            "previous": null
          },
          "transaction": {
            "install": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1",
              "linux-headers-6.8.0-90-generic"
            ],
            "stored": [
              "libnvidia-compute-580=580.178.04-1",
              "nvidia-dkms-580-open=580.178.04-1"
            ],
            "uninstall": []
          },
          "way_back": null
        },
        "format": 1,
        "has_returned": false,
        "previous": null
      }
    /etc/modprobe.d/gpufleet-nouveau.conf: |
      # Managed by gpufleet.nvidia.
      blacklist nouveau
      blacklist nova_core
      options nouveau modeset=0
    /etc/apt/keyrings/gpufleet-nvidia-driver.asc: example key
    /etc/apt/sources.list.d/gpufleet-nvidia-driver.list: |
      deb [signed-by=/etc/apt/keyrings/gpufleet-nvidia-driver.asc] https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64 ./
    /var/lib/gpufleet/driver.json: |
      {
        "fabric": null,
        "format": 1,
        "found": {},
        "kernel_module": "open",
        "packages": {
          "libnvidia-compute-580": "580.178.04-1",
          "nvidia-dkms-580-open": "580.178.04-1"
        },
        "prebuilt": false,
        "source": "nvidia",
        "version": "580.178.04"
      }
    /etc/modules-load.d/gpufleet-nvidia.conf: |
      # Managed by gpufleet.nvidia.
      nvidia
      nvidia-uvm
    /etc/modprobe.d/gpufleet-nvidia-options.conf: |
      # Managed by gpufleet.nvidia.
      options nvidia NVreg_EnableGpuFirmware=0
