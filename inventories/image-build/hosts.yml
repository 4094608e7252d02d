---
# A container in which a node image is prepared. The driver is built for the kernels installed in it, and not loaded.
#   ansible-playbook -i inventories/image-build site.yml
gpu_nodes:
  hosts:
    builder.example.com:
  vars:
    gpu_cluster_enabled: false
    # The builder has no GPU, so name the ones that the image will run on. This is an H100.
    gpu_driver_device_ids: ["2330"]
