{{- with include "meanwhile.temporalSecrets" . | fromJson }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "meanwhile.metadata" (list $ "temporal") | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $key, $parameter := . }}
    - parameter: {{ $parameter }}
      name: {{ quote $.Values.secretName }}
      key: {{ $key }}
    {{- end }}
{{- end }}
