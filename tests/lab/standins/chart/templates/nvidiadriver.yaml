{{- $driver := .Values.driver }}
{{- if and $driver.enabled $driver.nvidiaDriverCRD.enabled $driver.nvidiaDriverCRD.deployDefaultCR }}
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata:
  name: default
spec:
  {{- if semverCompare ">=26.7.0-0" .Chart.Version }}
  default: true
  {{- else if $driver.nvidiaDriverCRD.nodeSelector }}
  nodeSelector: {{ toJson $driver.nvidiaDriverCRD.nodeSelector }}
  {{- end }}
  driverType: {{ $driver.nvidiaDriverCRD.driverType }}
  tolerations: {{ toJson .Values.daemonsets.tolerations }}
  {{- pick $driver "repository" "image" "version" "usePrecompiled" "kernelModuleType" "imagePullSecrets" "manager" | toYaml | nindent 2 }}
{{- end }}
