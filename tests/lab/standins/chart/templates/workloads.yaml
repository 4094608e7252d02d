apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gpu-operator}
  template:
    metadata:
      labels: {app: gpu-operator}
    spec:
      containers:
        - name: gpu-operator
          image: {{ .Values.operator.repository }}/{{ .Values.operator.image }}:{{ .Values.operator.version | default .Chart.AppVersion }}
          resources:
            requests: {cpu: "0.2"}
{{- if .Values.nfd.enabled }}
{{- $nfd := index .Values "node-feature-discovery" }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node-feature-discovery-worker
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: node-feature-discovery}
  template:
    metadata:
      labels: {app: node-feature-discovery}
    spec:
      containers:
        - name: worker
          image: {{ $nfd.image.repository }}:{{ $nfd.image.tag }}
{{- end }}
{{- range .Values.extraObjects }}
---
{{ toYaml . }}
{{- end }}
