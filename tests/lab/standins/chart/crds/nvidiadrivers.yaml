---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nvidiadrivers.nvidia.com
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: NVIDIADriver, plural: nvidiadrivers, singular: nvidiadriver}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [driverType, image]
              properties:
                default: {type: boolean}
                driverType: {type: string, enum: [gpu, vgpu, vgpu-host-manager]}
                usePrecompiled: {type: boolean}
                kernelModuleType: {type: string, enum: [auto, open, proprietary]}
                repository: {type: string}
                image: {type: string}
                version: {type: string}
                imagePullSecrets: {type: array, items: {type: string}}
                nodeSelector: {type: object, additionalProperties: {type: string}}
                manager: &any {type: object, x-kubernetes-preserve-unknown-fields: true}
                tolerations: {type: array, items: *any}
