{{- if and .Values.cdi.nriPluginEnabled (not .Values.toolkit.enabled) }}
{{- fail "NRI needs the operator's own toolkit" }}
{{- end }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
spec:
  validator: {{ merge .Values.validator (dict "version" .Chart.AppVersion) | toJson }}
  {{- range list "driver" "toolkit" "devicePlugin" "dcgmExporter" "cdi" "daemonsets" }}
  {{ . }}: {{ index $.Values . | toJson }}
  {{- end }}
